"""Replaying: its commits, its ages and its pace."""

import json
import os
import pty
import signal
import time

import pytest

from harness import apply, until, values
from recordings import counting, info, record, start_recording, suspend


def test_replay_takes_patterns_and_a_prefix_and_publishes_the_time(bus, path):
    record(bus, path, [*counting(3), *counting(1, "left out")])
    bus.run("replay", path, "n", "--prefix", "old/", "--clock", "clock", "--speed", "max")
    assert values(bus.state("old/*")) == {"old/n": ("u32", 3)}
    assert (
        bus.get("clock")["value"]
        == json.loads(bus.run("export", path, "n").splitlines()[-1])["time_ns"]
    )


def test_each_lap_starts_from_the_first_state(bus, path):
    record(bus, path, [*counting(2), *counting(1, "late"), *counting(1, start=3)])
    other = bus.sibling("other").serve()
    watch = other.start("snapbus", "watch", "--json")
    found = info(bus, path)
    speed = (found["end_ns"] - found["start_ns"]) / 0.05e9
    other.start("snapbus", "replay", path, "--loop", "--speed", f"{speed:.9f}")
    state, laps = {}, 0
    while laps < 3:
        had_late = "late" in state
        apply(state, json.loads(watch.out.next()))
        assert state["n"]["value"] > 1 or "late" not in state
        laps += had_late and "late" not in state


def test_keys_that_went_and_came_within_a_gap_need_no_slots_together(idle, path):
    bus = idle.serve("--log-size", "4K", "--max-slots", 100)
    bus.load(*({"key": f"a/{number}", "value": 1} for number in range(80)))
    gone = [{"key": f"a/{number}", "deleted": True} for number in range(80)]
    record(
        bus, path, [*gone, *({"key": f"b/{number}", "value": 1} for number in range(80))], status=1
    )
    other = bus.sibling("other").serve("--max-slots", 100)
    other.run("replay", path, "--speed", "max")
    assert values(other.state()) == values(bus.state())


@pytest.mark.parametrize("speed", [0.5, 1, 4])
def test_ages_and_maximum_ages_scale_with_the_speed(bus, path, speed):
    bus.run("put", "fix", 1, "--max-age", "1h")
    time.sleep(0.4)
    bus.run("record", path, "--duration", 0)
    age_ns = info(bus, path)["start_ns"] - bus.get("fix")["time_ns"]
    bus.run("replay", path, "--prefix", "old/", "--speed", speed, "--clock", "clock")
    state = bus.state()
    assert state["old/fix"]["max_age_ns"] == 3600e9 / speed
    assert state["clock"]["time_ns"] - state["old/fix"]["time_ns"] == pytest.approx(
        age_ns / speed, abs=2e6
    )


@pytest.fixture
def slow(bus, path):
    """A recording of three commits, and the speed at which a second passes before the last two."""
    recorder = start_recording(bus, path)
    for number in 1, 2, 3:
        bus.load(*counting(1, start=number))
    assert recorder.stop() == 0
    first, second, _ = (
        json.loads(line)["time_ns"] for line in bus.run("export", path).splitlines()
    )
    return (second - first) / 1e9


def test_time_spent_suspended_is_a_pause(bus, path, slow):
    other = bus.sibling("other").serve()
    player = other.start("snapbus", "replay", path, "--speed", f"{slow:.9f}")
    until(other.state)
    suspend(player)
    time.sleep(1.2)
    player.send_signal(signal.SIGCONT)
    until(lambda: other.get("n")["value"] > 1)
    first, second, *_ = (
        json.loads(line)["time_ns"] for line in other.run("history", "n", "--json").splitlines()
    )
    assert second - first > 2.1e9


def test_on_a_terminal_space_pauses_and_a_key_steps(bus, path, slow):
    other = bus.sibling("other").serve()
    ours, theirs = pty.openpty()
    command = "setsid", "--ctty", "snapbus", "replay", path, "--speed", f"{slow / 1000:.12f}"
    player = other.start(*command, stdin=theirs)
    until(other.state)
    os.write(ours, b" ")
    player.err.expect("paused")
    os.write(ours, b"s")
    until(lambda: other.get("n")["value"] == 2)
    os.write(ours, b"s")
    assert (player.finish(), other.get("n")["value"]) == (0, 3)
    os.close(ours)
    os.close(theirs)


def test_space_pauses_a_replay_that_was_started_in_the_background(bus, path, slow):
    other = bus.sibling("other").serve()
    ours, theirs = pty.openpty()
    script = f"set -m; snapbus replay {path} --speed {slow / 1000:.12f} 2>&3 & read; fg"
    command = "setsid", "--ctty", "bash", "-c", f"exec 3>&2 2>/dev/tty; {script}"
    shell = other.start(*command, stdin=theirs)
    until(other.state)
    os.write(ours, b"\n ")
    shell.err.expect("paused")
    os.write(ours, b"ss")
    assert shell.finish() == 0
    os.close(ours)
    os.close(theirs)
