"""watch, record and replay."""

import json
import signal
import time

import pytest

from harness import FLIGHT, apply, until, values
from recordings import start_recording


def test_watch_starts_first_and_follows_restarts_and_a_new_bus(idle):
    watch = idle.start("snapbus", "watch", "a/*", "--json")
    state = {}

    def reaches(expected):
        while {key: slot["value"] for key, slot in state.items()} != expected:
            apply(state, json.loads(watch.out.next()))

    idle.serve().load({"key": "b", "value": 0}, {"key": "a/1", "value": 1})
    reaches({"a/1": 1})
    idle.daemon.crash()
    idle.serve().load({"key": "a/2", "value": 2})
    reaches({"a/1": 1, "a/2": 2})
    idle.daemon.stop()
    idle.run("rm")
    idle.serve().load({"key": "a/3", "value": 3})
    reaches({"a/3": 3})
    idle.run("del", "a/3")
    reaches({})


def test_watch_says_how_many_versions_it_skipped(bus):
    bus.run("put", "k", 0)
    watch = bus.start("snapbus", "watch", "--json", "--count", 2)
    watch.out.next()
    watch.send_signal(signal.SIGSTOP)
    bus.load(*({"key": "k", "value": str(number)} for number in range(10)))
    watch.send_signal(signal.SIGCONT)
    (slot,) = json.loads(watch.out.next())["slots"]
    assert (slot["version"], slot["skipped"], watch.finish()) == (11, 9, 0)


def test_the_flight_log_replays_to_the_same_state(bus, flight, tmp_path):
    recorder = start_recording(bus, tmp_path / "flight.rec")
    bus.run("load", FLIGHT)
    assert recorder.stop() == 0
    other = bus.sibling("other").serve()
    other.run("replay", tmp_path / "flight.rec", "--speed", "max")
    assert values(other.state()) == values(flight)
    assert values(bus.sibling("absent").state(tmp_path / "flight.rec")) == values(flight)


@pytest.fixture
def recording(bus, tmp_path):
    """Thirty frames that the recorder had to take from history, and one with a delete."""
    for key in "ab":
        bus.run("put", key, 0, "--type", "u8", "--depth", 64)
    path = tmp_path / "pairs.rec"
    recorder = start_recording(bus, path)
    recorder.send_signal(signal.SIGSTOP)
    bus.load(*({"slots": [{"key": key, "value": n} for key in "ab"]} for n in range(1, 31)))
    recorder.send_signal(signal.SIGCONT)
    until(lambda: bus.state(path).get("b", {}).get("value") == 30)
    bus.load({"slots": [{"key": "b", "deleted": True}, {"key": "c", "value": [1]}]})
    assert recorder.stop() == 0
    return path


def test_replay_keeps_every_version_frame_and_delete(bus, recording):
    other = bus.sibling("other").serve()
    other.run("replay", recording, "--speed", 0)
    assert values(other.state()) == {"a": ("u8", 30), "c": ("json", [1])}
    slots = list(map(json.loads, other.run("history", "a", "--json").splitlines()))
    assert [(slot["value"], slot["generation"]) for slot in slots] == [
        (number, number + 1) for number in range(31)
    ]


def test_a_cut_recording_replays_whole_frames_with_a_warning(bus, recording):
    whole = recording.read_bytes()
    recording.write_bytes(whole[: len(whole) // 2])
    other = bus.sibling("other").serve()
    assert "cut short" in other.fails(0, "replay", recording, "--speed", "max")
    state = other.state()
    assert 0 < state["a"]["value"] == state["b"]["value"] < 30


def test_a_damaged_or_foreign_recording_is_refused_by_name(bus, recording):
    damaged = bytearray(recording.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    for content in (damaged, b'{"key":"a","value":1}\n' * 10):
        recording.write_bytes(content)
        assert recording.name in bus.fails(1, "replay", recording, "--speed", "max")


def test_replay_keeps_the_pauses_and_loops(bus, tmp_path):
    path = tmp_path / "slow.rec"
    recorder = start_recording(bus, path)
    bus.run("put", "first", 1)
    until(lambda: bus.state(path))
    bus.run("put", "second", 2)
    recorder.stop()

    def pause_ns(state):
        return state["second"]["time_ns"] - state["first"]["time_ns"]

    # Half a second is far more than the first commit can be late by, and load only adds to it.
    speed = pause_ns(bus.state()) / 0.5e9
    other = bus.sibling("other").serve()
    other.run("replay", path, "--speed", f"{speed:.6f}")
    assert pause_ns(other.state()) > 0.25e9
    looping = other.start("snapbus", "replay", path, "--loop", "--speed", "max")
    until(lambda: other.status()["generation"] > 100)
    assert looping.stop() == 0


def test_record_stops_at_a_size_or_a_duration_and_spares_files(bus, tmp_path):
    path = tmp_path / "limited.rec"
    bus.start("ledger", "produce")
    bus.run("record", path, "--size", "200K")
    assert 100_000 < path.stat().st_size <= 200 * 1024
    assert "--force" in bus.fails(1, "record", path)
    assert path.stat().st_size > 100_000
    bus.run("record", path, "--force", "--duration", "50ms")
    assert bus.state(path)


@pytest.mark.parametrize("verb", ["record", "watch"])
def test_a_follower_that_never_catches_up_says_what_it_missed(bus, tmp_path, verb):
    """A wiped stamp looks like a version that the writer has always just overwritten."""
    bus.run("put", "lost", "needle")
    with bus.region.open("r+b") as region:
        region.seek(region.read().rindex(b"needle") - 32)  # The log has the first copy.
        region.write(bytes(8))
    load = bus.start("snapbus", "load", stdin=-1)
    flags = [tmp_path / "file", "--duration", 0.1] if verb == "record" else ["--timeout", 0.1]
    follower = bus.start("snapbus", verb, *flags)
    while follower.poll() is None:
        load.stdin.write(b'{"key":"busy","value":1}\n')
        load.stdin.flush()
        time.sleep(0.001)
    load.stdin.close()
    assert follower.returncode == 1
    assert "commits were missed" in follower.err.rest()
