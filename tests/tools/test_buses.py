"""The verbs that take several buses."""

import json
import signal

import pytest

from harness import values
from recordings import exported, start_recording
from web import Site

BOTH = "--bus", "test", "--bus", "other"


@pytest.fixture
def other(bus):
    other = bus.sibling("other").serve()
    for each, number in (bus, 1), (other, 2):
        each.run("put", "pose", number, "--type", "u8")
    return other


def test_several_buses_share_one_file_and_one_clock(bus, path):
    other = bus.sibling("other").serve()
    recorder = start_recording(bus, path, "--bus", "test", "--bus", "other")
    recorder.err.expect("recording bus")
    recorder.send_signal(signal.SIGSTOP)
    key = "k" * 255
    for number in range(4):
        (bus, other)[number % 2].run("put", key, number)
    recorder.send_signal(signal.SIGCONT)
    assert recorder.stop() == 0
    assert [(slot["key"], slot["value"]) for (slot,) in exported(bus, path)] == [
        (f"{('test', 'other')[number % 2]}/{key}", str(number)) for number in range(4)
    ]
    third = bus.sibling("third").serve()
    third.run("replay", path, "other/*", "--strip", "other/", "--speed", "max")
    assert values(third.state()) == {key: ("text", "3")}


@pytest.mark.parametrize("words", [["status", "--bus", "b"], ["put", "k", "v", "--bus=b"]])
def test_other_verbs_take_one_bus(bus, words):
    assert "one --bus" in bus.fails(2, "--bus", "test", *words)


@pytest.mark.parametrize(
    "patterns, keys",
    [([], {"test/pose", "other/pose"}), (["other/pose"], {"other/pose"}), (["t*"], {"test/pose"})],
)
def test_keys_and_patterns_start_with_their_bus(bus, other, path, patterns, keys):
    assert {*bus.state(*BOTH, *patterns)} == keys
    for verb in ["log"], ["watch", "--count", len(keys)]:
        frames = map(json.loads, bus.run(*verb, *BOTH, *patterns, "--json").splitlines())
        assert {slot["key"] for frame in frames for slot in frame["slots"]} == keys
    bus.run("record", path, *BOTH, *patterns, "--duration", 0)
    assert {*bus.state(path)} == keys


@pytest.mark.parametrize(
    "verb", [["dump"], ["watch"], ["log"], ["top"], ["serve"], ["record", "file"]]
)
def test_a_pattern_without_a_bus_is_refused(bus, verb):
    assert "'test/pose'" in bus.fails(2, *verb, *BOTH, "pose")


def test_the_log_of_several_buses_is_in_the_order_of_time_and_loads(bus, other):
    bus.run("put", "pose", 3)
    lines = bus.run("log", *BOTH, "--json")
    frames = [json.loads(line) for line in lines.splitlines()]
    assert [(frame["bus"], frame["slots"][0]["value"]) for frame in frames] == [
        ("test", 1),
        ("other", 2),
        ("test", 3),
    ]
    third = bus.sibling("third").serve()
    third.run("load", stdin=lines.encode())
    assert values(third.state()) == values(bus.state(*BOTH))


def test_a_watch_goes_on_while_one_of_its_buses_is_away(bus):
    watch = bus.start("snapbus", "watch", *BOTH)
    bus.run("put", "a", 1)
    watch.out.expect("test/a")
    bus.sibling("other").serve().run("put", "b", 1)
    watch.out.expect("other/b")


def test_the_server_shows_several_buses(bus, other):
    site = Site(bus, *BOTH)
    assert json.loads(site.get("/api/keys")) == ["other/pose", "test/pose"]
    assert [
        slot["value"] for slot in json.loads(site.get("/api/dump?pattern=other/*"))["slots"]
    ] == [2]
    assert [slot["key"] for slot in json.loads(site.get("/api/history?key=other/pose"))] == [
        "other/pose"
    ]
    metrics = site.get("/metrics")
    assert 'snapbus_value{bus="other",key="other/pose"} 2' in metrics
    assert metrics.count("# HELP snapbus_slots ") == 1
    assert metrics.count("\nsnapbus_slots{") == 2


@pytest.mark.parametrize("buses", [BOTH, ("--bus", "other")])
def test_a_replay_sends_each_key_back_to_its_bus(bus, other, path, buses):
    bus.run("record", path, *buses, "--duration", 0)
    for each in bus, other:
        each.run("del", "pose")
    bus.run("replay", path, "--to-buses")
    assert values(other.state()) == {"pose": ("u8", 2)}
    assert values(bus.state()) == ({"pose": ("u8", 1)} if buses == BOTH else {})
