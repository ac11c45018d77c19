"""`snapbus log`: every commit in order, and what it says of a loss."""

import json
import re
import signal
import subprocess

import pytest

from harness import FLIGHT, PATIENCE, apply, until, values


def frames(bus, *patterns):
    return [json.loads(line) for line in bus.run("log", "--json", *patterns).splitlines()]


def changes(bus, *patterns):
    """Each line of text, as its generation and what follows the time, without its writer."""
    lines = re.sub(r" by snapbus \w+ \(\S+\)", "", bus.run("log", *patterns)).splitlines()
    rows = (line.split("  ", 2) for line in lines)
    return [(int(generation), change) for generation, _, change in rows]


def follow(bus, *arguments):
    follower = bus.start("snapbus", "log", "--follow", *arguments)
    until(lambda: bus.status()["watches"])
    return follower


def next_frame(follower):
    return json.loads(follower.out.next())


@pytest.fixture
def eventful(bus):
    bus.load(
        {"key": "a", "type": "u8", "value": 1, "depth": 8},
        {"slots": [{"key": "a", "value": 2}, {"key": "b", "type": "text", "value": "x"}]},
        {"key": "a", "type": "f64", "value": 0.1},
        {"key": "b", "deleted": True},
    )
    return bus


def test_the_flight_log_arrives_whole_beside_its_load(bus, flight):
    follower = follow(bus, "--json")
    bus.run("load", FLIGHT)
    assert follower.stop() == 0
    printed = [json.loads(line) for line in follower.out.rest().splitlines()]
    loaded = [json.loads(line) for line in FLIGHT.read_text().splitlines()]
    assert len(printed) == len(loaded) == 15584
    versions = {}
    for frame, given in zip(printed, loaded, strict=True):
        key = given["key"]
        versions[key] = versions.get(key, 0) + 1
        (slot,) = frame["slots"]
        assert "gaps" not in frame
        assert (slot["key"], slot["version"], slot["value"]) == (key, versions[key], given["value"])
        assert slot["type"] == flight[key]["type"]


def test_deletions_and_changes_of_type_are_at_their_place_after_a_crash(eventful):
    eventful.daemon.crash()
    assert changes(eventful) == [
        (1, "a  v1  1"),
        (2, "a  v2  2"),
        (2, "b  v1  x"),
        (3, "a  v3 (new type f64)  0.1"),
        (4, "b  deleted"),
    ]


def test_a_pattern_picks_the_keys(eventful):
    assert changes(eventful, "b*") == [(2, "b  v1  x"), (4, "b  deleted")]


def test_a_slot_is_as_the_other_verbs_print_it(eventful):
    (slot,) = frames(eventful)[2]["slots"]
    other = eventful.get("a")
    assert slot.pop("time_ns") == pytest.approx(other.pop("time_ns"), abs=10**7)
    assert slot == other | {"retyped": True}


def test_load_reads_the_frames(eventful, mirror):
    mirror.run("load", stdin=eventful.run("log", "--json").encode())
    assert changes(mirror) == changes(eventful)


def test_users_text_stays_text(bus):
    key, value = 'k"\x1b[2J', "one\n\x1b]0;two\x07\x9b"
    bus.load({"key": key, "type": "text", "value": value})
    for flags in ([], ["--json"]):
        assert bus.run("log", *flags).removesuffix("\n").isprintable()
    assert values(apply({}, frames(bus)[0])) == {key: ("text", value)}


def test_a_long_value_is_not_cut(bus):
    bus.run("put", "k", "x" * 9000)
    assert changes(bus) == [(1, "k  v1  " + "x" * 9000)]


def test_a_lost_version_is_named_at_its_place(idle, mirror):
    bus = idle.serve("--log-size", "64K")
    large = [{"key": "large", "type": "text", "value": str(n) * 2000} for n in range(5)]
    bus.load(large[0], {"key": "small", "value": 1}, *large[1:])
    assert changes(bus)[:2] == [(1, "gap: version 1 of 'large' is lost"), (2, "small  v1  1")]
    printed = frames(bus)
    assert [frame["generation"] for frame in printed] == [1, 2, 3, 4, 5, 6]
    assert printed[0]["gaps"] == [{"from": 1, "to": 1, "key": "large", "version": 1}]
    mirror.load(*printed)
    assert values(mirror.state()) == values(bus.state())


def lapped(idle, *flags):
    """A follower that has printed generation 1, and has slept through the next 500."""
    idle.serve("--log-size", "4K").run("put", "gone", 1)
    follower = follow(idle, *flags)
    follower.out.next()
    follower.send_signal(signal.SIGSTOP)
    idle.load({"key": "gone", "deleted": True}, *({"key": "k", "value": n} for n in range(499)))
    follower.send_signal(signal.SIGCONT)
    return follower


def test_a_lap_gives_a_gap_and_the_keys_that_differ(idle):
    frame = next_frame(lapped(idle, "--json"))
    assert frame["gaps"] == [{"from": 2, "to": 501}]
    assert values(apply({"gone": {}}, frame)) == {"k": ("json", 498)}


def test_a_lap_is_a_line_of_text(idle):
    assert "gap: changes in generations 2 to 501 are lost" in lapped(idle).out.next()


def test_it_waits_for_a_bus_and_follows_a_restart_and_a_resize(idle, tmp_path):
    follower = idle.start("snapbus", "log", "--follow", "--json")
    follower.err.expect("waiting")
    config = tmp_path / "config"
    config.write_text("size = 16M\n")
    idle.serve("--config", config).run("put", "k", 1)
    idle.daemon.crash()
    idle.serve("--config", config).run("put", "k", 2)
    printed = [next_frame(follower), next_frame(follower)]
    config.write_text("size = 32M\n")
    idle.daemon.send_signal(signal.SIGHUP)
    until(lambda: '"size":33554432' in idle.run("status", "--json", status=None))
    idle.run("put", "k", 3)
    printed.append(next_frame(follower))
    assert [frame["slots"][0]["value"] for frame in printed] == ["1", "2", "3"]
    assert not any("gaps" in frame for frame in printed)


def test_another_bus_is_a_gap_and_a_whole_state(bus, mirror):
    bus.run("put", "old", 1)
    follower = follow(bus, "--json")
    follower.out.next()
    bus.daemon.stop()
    bus.run("rm")
    bus.serve().run("put", "new", 2)
    frame = next_frame(follower)
    assert (frame["gaps"][0]["from"], frame["whole"]) == (0, True)
    mirror.load(frame)
    assert next_frame(follower)["slots"][0]["key"] == "new"


def test_it_reads_a_removed_bus_to_its_end_before_the_next(bus):
    bus.run("put", "k", 1)
    follower = follow(bus, "--json")
    follower.out.next()
    follower.send_signal(signal.SIGSTOP)
    bus.run("put", "k", 2)
    bus.daemon.crash()
    bus.run("rm")
    bus.serve().run("put", "k", 3)
    follower.send_signal(signal.SIGCONT)
    assert next_frame(follower)["slots"][0]["value"] == "2"
    assert next_frame(follower)["gaps"]


def test_it_ends_beside_a_writer_that_never_rests(bus):
    bus.start("ledger", "produce")
    until(bus.state)
    assert bus.run("log", "--json")


def test_it_ends_when_its_output_is_closed(bus):
    bus.run("put", "k", 1)
    command = ["snapbus", "log", "--follow"]
    with subprocess.Popen(command, env=bus.env, stdout=subprocess.PIPE) as follower:
        try:
            follower.stdout.readline()
            follower.stdout.close()
            assert follower.wait(PATIENCE) == 0
        finally:
            follower.kill()


def test_without_a_bus_it_says_how_to_start_one(idle):
    assert "snapbusd" in idle.fails(1, "log")


def test_status_shows_the_size_of_the_log(idle):
    idle.serve("--log-size", "64K")
    assert "\nlog        64" in idle.run("status")
    assert idle.status()["log_size"] == 65536
    assert 'snapbus_log_size_bytes{bus="test"} 65536' in idle.run("status", "--prometheus")
