"""The recorder: every commit, its gaps, its parts and its dates."""

import csv
import io
import json
import signal
import time

import pytest

from harness import BUILD, until, values
from recordings import (
    counting,
    date,
    exported,
    info,
    numbers_in,
    record,
    record_flight,
    start_recording,
    suspend,
)


def mocked(**variables):
    return {
        "LD_PRELOAD": str(BUILD / "tests/libpreload.so"),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        **{name: str(value) for name, value in variables.items()},
    }


@pytest.mark.parametrize("flags", [[], ["--compress", "--split", "400K", "--interval", "20ms"]])
def test_every_version_of_the_flight_log_is_exported_and_loads_again(bus, flight, path, flags):
    lines = [*record_flight(bus, path, *flags)]
    slots = [slot for slots in exported(bus, path) for slot in slots]
    assert [(slot["key"], slot["type"], slot["value"]) for slot in slots] == lines
    counts = {key["key"]: key["count"] for key in info(bus, path)["keys"]}
    assert counts == {key: slot["version"] for key, slot in flight.items()}
    other = bus.sibling("other").serve()
    other.run("load", stdin=bus.run("export", path).encode())
    assert values(other.state()) == values(flight)
    third = bus.sibling("third").serve()
    third.run("replay", path, "--speed", "max")
    replayed = [json.loads(line)["slots"] for line in third.run("log", "--json").splitlines()]
    assert [(slot["key"], slot["type"], slot["value"]) for (slot,) in replayed] == lines


def test_a_bus_that_comes_later_is_recorded_from_its_start(idle, path):
    recorder = idle.start("snapbus", "record", path)
    until(lambda: path.exists() and path.stat().st_size)
    suspend(recorder)
    idle.serve().load(*counting(50))
    recorder.send_signal(signal.SIGCONT)
    recorder.err.expect("recording bus")
    assert recorder.stop() == 0
    assert numbers_in(exported(idle, path)) == [*range(1, 51)]


def test_a_restore_doubles_no_version_and_a_new_bus_starts_again(idle, path):
    bus = idle.serve("--state", path.with_name("state"))
    recorder = start_recording(bus, path)
    bus.load(*counting(3))
    until(lambda: len(exported(bus, path)) == 3)
    bus.daemon.stop()
    bus.run("rm")
    bus.serve("--state", path.with_name("state")).load(*counting(2, start=4))
    until(lambda: len(exported(bus, path)) >= 5)
    bus.daemon.stop()
    bus.run("rm")
    bus.serve().load(*counting(2, start=6))
    assert recorder.stop() == 1
    assert [number for number in numbers_in(exported(bus, path)) if number] == [*range(1, 8)]
    *_, gap, deletion, first, _ = rows_of(bus, path)
    assert (gap["gap"], deletion["deleted"], first["value"]) == ("true", "true", "6")
    assert info(bus, path)["gap_count"] == 1


def test_a_bus_that_came_and_went_unseen_is_a_gap_that_ends_with_the_next_commit(bus, path):
    bus.load(*counting(1))
    recorder = start_recording(bus, path)
    until(lambda: exported(bus, path))
    suspend(recorder)
    for key in "unseen", "last":
        bus.daemon.stop()
        bus.run("rm")
        bus.serve().load(*counting(1, key))
    recorder.send_signal(signal.SIGCONT)
    assert recorder.stop() == 1
    _, gone, last = map(json.loads, bus.run("export", path).splitlines())
    assert (len(gone["gaps"]), gone["slots"][0]["deleted"]) == (1, True)
    assert gone["time_ns"] == last["time_ns"]


def test_an_exported_deletion_has_the_generation_of_its_commit(bus, path):
    record(bus, path, [*counting(1), {"key": "n", "deleted": True}])
    frame = json.loads(bus.run("export", path).splitlines()[-1])
    assert frame["slots"][0]["generation"] == frame["generation"] == 2


def test_on_a_timer_the_recorder_costs_no_wake(bus, path):
    recorder = start_recording(bus, path, "--interval", "10ms")
    for number in range(20):
        bus.load(*counting(1, start=number))
    until(lambda: len(exported(bus, path)) == 20)
    assert (bus.status()["wakes"], bus.status()["watches"], recorder.stop()) == (0, 1, 0)


def test_deletions_and_changes_of_type_are_frames_of_their_own(bus, path):
    retyped = {"key": "n", "type": "text", "value": "six"}
    record(bus, path, [*counting(5), retyped, {"key": "n", "deleted": True}, *counting(1, start=7)])
    assert numbers_in(exported(bus, path)) == [1, 2, 3, 4, 5, "six", None, 7]
    assert info(bus, path)["frames"] == 8


def rows_of(bus, *arguments):
    return [*csv.DictReader(io.StringIO(bus.run("export", *arguments, "--format", "csv")))]


def test_a_lap_of_the_log_is_a_gap_at_its_place_and_names_its_cure(idle, path):
    bus = idle.serve("--log-size", "4K")
    bus.load(*counting(1), *counting(1, "gone"))
    report = record(
        bus, path, [{"key": "gone", "deleted": True}, *counting(200, start=2)], status=1
    )
    assert "raise its log-size from 4.0 KiB to 32.0 KiB" in report
    found = info(bus, path)
    assert [(gap["from"], gap["to"]) for gap in found["gaps"]] == [(3, 203)]
    assert (found["count"], found["skipped"]) == (3, 199)
    assert "generations 3 to 203" in bus.run("info", path)
    shown = [(row["key"], row["value"], row["gap"]) for row in rows_of(bus, path, "n")]
    assert shown == [("n", "1", ""), ("*", "", "true"), ("n", "201", "")]
    assert json.loads(bus.run("export", path).splitlines()[1])["gaps"] == [{"from": 3, "to": 203}]
    bus.run("cut", path, path.with_name("cut"), "n")
    assert rows_of(bus, path.with_name("cut")) == rows_of(bus, path, "n")
    within = date(found["gaps"][0]["time_ns"] - 1000)
    bus.run("cut", path, path.with_name("short"), "--from", within, "--to", within)
    assert info(bus, path.with_name("short"))["gap_count"] == 1
    assert [row["gap"] for row in rows_of(bus, path, "n", "--to", within)] == ["", "true"]


def test_a_large_value_that_has_left_its_history_is_a_gap_of_its_key(idle, path):
    bus = idle.serve("--log-size", "64K")
    images = [{"key": "image", "type": "text", "value": f"{number:5000}"} for number in range(6)]
    report = record(bus, path, [*images, *counting(2)], status=1)
    assert "depth of 'image' above 4" in report
    assert "log-size of 512 KiB" in report
    found = info(bus, path, "image")
    assert [(gap["key"], gap["version"]) for gap in found["gaps"]] == [("image", 1), ("image", 2)]
    assert (found["count"], found["skipped"]) == (4, 2)
    assert info(bus, path, "n")["gaps"] == []


def test_large_values_survive_a_restart_that_the_recorder_has_yet_to_notice(bus, path):
    bus.load(*counting(1))
    recorder = start_recording(bus, path)
    until(lambda: exported(bus, path))
    suspend(recorder)
    bus.daemon.stop()
    bus.serve().load(*({"key": "map", "type": "text", "value": f"{n:600}"} for n in range(20)))
    recorder.send_signal(signal.SIGCONT)
    assert recorder.stop() == 0
    assert info(bus, path, "map")["count"] == 20


def test_a_large_value_that_was_deleted_is_not_blamed_on_its_depth(idle, path):
    bus = idle.serve("--log-size", "64K")
    image = {"key": "image", "type": "text", "value": "x" * 5000}
    report = record(bus, path, [image, {"key": "image", "deleted": True}], status=1)
    assert "'image' was deleted" in report
    assert "depth" not in report


def test_excluded_keys_are_left_out_and_their_losses_are_none(idle, path):
    bus = idle.serve("--log-size", "64K")
    images = [{"key": "camera/left", "type": "text", "value": f"{n:5000}"} for n in range(6)]
    record(
        bus,
        path,
        [*images, *counting(2), *counting(1, "m")],
        "--exclude",
        "camera/*",
        "--exclude",
        "m",
    )
    assert [[slot["key"] for slot in slots] for slots in exported(bus, path)] == [["n"], ["n"]]


def test_the_past_is_saved_after_a_crash_with_the_keys_that_it_did_not_change(idle, path):
    bus = idle.serve("--log-size", "4K")
    bus.load(*counting(1, "parameter"), *counting(200))
    bus.daemon.crash()
    bus.run("record", path, "--past", "--duration", 0)
    first, *rest = exported(bus, path)
    assert [slot["key"] for slot in first] == ["parameter"]
    logged = [json.loads(line)["slots"] for line in bus.run("log", "--json").splitlines()]
    assert numbers_in(rest) == numbers_in(logged)
    assert 50 < len(rest) < 200
    assert info(bus, path)["end_ns"] == pytest.approx(bus.get("n")["time_ns"], abs=1e8)


def test_parts_by_time_are_deleted_but_for_the_last_and_the_name_still_opens(bus, path):
    recorder = start_recording(bus, path, "--split", "20ms", "--keep", 2)
    bus.load(*counting(1, "early"))
    for number in range(5):
        time.sleep(0.03)
        bus.load(*counting(1, start=number))
    assert recorder.stop() == 0
    assert sorted(part.suffix for part in path.parent.iterdir()) == [".004", ".005"]
    assert numbers_in(exported(bus, path)) == [2, 3, 4]
    assert values(bus.state(path)) == values(bus.state())
    assert "--force" in bus.fails(1, "record", path)


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--split", "10m"], "M for a size"),
        (["--keep", "2"], "--split"),
        (["--split", "soon"], "'soon'"),
    ],
)
def test_an_unclear_split_is_refused(bus, path, flags, words):
    assert words in bus.fails(2, "record", path, *flags)


def test_a_disk_that_hangs_in_a_sync_does_not_hold_up_the_reading(idle, path):
    bus = idle.serve("--log-size", "64K")
    stall = path.with_name("stall")
    stall.touch()
    recorder = bus.start("snapbus", "record", path, env=mocked(MOCK_DISK_STALL=stall))
    recorder.err.expect("recording bus")
    bus.load(*counting(1))
    until(lambda: stall.stat().st_size, "a sync")
    for start in range(2, 2002, 200):
        wakes = bus.status()["wakes"]
        bus.load(*counting(200, start=start))
        until(lambda: bus.status()["wakes"] > wakes)  # noqa: B023
        time.sleep(0.02)
    assert len(exported(bus, path)) == 1
    stall.unlink()
    assert recorder.stop() == 0
    assert numbers_in(exported(bus, path)) == [*range(1, 2002)]


@pytest.mark.parametrize("seconds", [86400, -86400])
def test_dates_follow_the_wall_clock_and_the_pace_does_not(bus, path, seconds):
    step = path.with_name("step")
    recorder = bus.start("snapbus", "record", path, env=mocked(MOCK_WALL_STEP=step))
    recorder.err.expect("recording bus")
    bus.load(*counting(1))
    until(lambda: exported(bus, path))
    step.write_bytes(seconds.to_bytes(8, "little", signed=True))
    bus.load(*counting(1, start=2))
    assert recorder.stop() == 0
    _, (second,) = exported(bus, path)
    assert second["time_ns"] == pytest.approx(bus.get("n")["time_ns"] + seconds * 1e9, abs=2e6)
    assert bus.state(path)["n"]["time_ns"] == second["time_ns"]
    assert numbers_in(exported(bus, path, "--from", date(info(bus, path)["end_ns"]))) == [2]
    assert 0 < float(rows_of(bus, path)[1]["seconds"]) < 60
    other = bus.sibling("other").serve()
    other.run("replay", path, "--clock", "clock")
    assert other.get("clock")["value"] == pytest.approx(second["time_ns"], abs=1e9)
