"""record, info, export, replay, save and restore."""

import csv
import io
import json
import random
import signal
import struct
from datetime import UTC, datetime
from pathlib import Path

import pytest

from harness import apply, until, values
from recordings import blocks, exported, record, record_flight, start_recording


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test.rec"


def counting(count, key="n", start=1):
    numbers = range(start, start + count)
    return [{"key": key, "type": "u32", "depth": 4096, "value": number} for number in numbers]


def numbers_in(frames, key="n"):
    return [slot.get("value") for slots in frames for slot in slots if slot["key"] == key]


def info(bus, *arguments):
    return json.loads(bus.run("info", "--json", *arguments))


def date(time_ns):
    return f"{datetime.fromtimestamp(time_ns // 10**9, UTC):%FT%T}.{time_ns % 10**9:09}Z"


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


@pytest.mark.parametrize("depth, lost", [(64, 0), (16, 34)])
def test_a_bus_that_comes_later_is_recorded_from_its_start(idle, path, depth, lost):
    recorder = idle.start("snapbus", "record", path)
    until(lambda: path.exists() and path.stat().st_size)
    until(lambda: ") S " in Path(f"/proc/{recorder.pid}/stat").read_text())
    recorder.send_signal(signal.SIGSTOP)
    idle.serve().load(*(slot | {"depth": depth} for slot in counting(50)))
    recorder.send_signal(signal.SIGCONT)
    assert recorder.stop() == 0
    assert f"skipped {lost} " in recorder.err.rest()
    assert numbers_in(exported(idle, path)) == [*range(lost + 1, 51)]
    assert info(idle, path)["keys"][0]["skipped"] == lost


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
    assert recorder.stop() == 0
    assert [number for number in numbers_in(exported(bus, path)) if number] == [*range(1, 8)]


def test_a_delete_or_a_shallow_key_costs_other_keys_no_version(bus, path):
    bus.run("put", "gone", 1)
    shallow = [{"key": "shallow", "value": number} for number in range(10)]
    report = record(bus, path, [*counting(5), {"key": "gone", "deleted": True}, *shallow])
    assert "skipped 6 " in report
    assert numbers_in(exported(bus, path)) == [1, 2, 3, 4, 5]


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


@pytest.mark.parametrize("words", [["dump", "--bus", "b"], ["put", "k", "v", "--bus=b"]])
def test_no_other_verb_takes_two_buses(bus, words):
    assert "one --bus" in bus.fails(2, "--bus", "test", *words)


def test_on_a_timer_the_recorder_costs_no_wake(bus, path):
    recorder = start_recording(bus, path, "--interval", "10ms")
    for number in range(20):
        bus.load(*counting(1, start=number))
    until(lambda: len(exported(bus, path)) == 20)
    assert (bus.status()["wakes"], bus.status()["watches"], recorder.stop()) == (0, 1, 0)


@pytest.fixture
def compressed(bus, path):
    """Three blocks of 20 frames, and the end."""
    recorder = start_recording(bus, path, "--compress", "--interval", "1s")
    recorder.send_signal(signal.SIGSTOP)
    for block in range(3):
        bus.load(*counting(20, start=1 + 20 * block))
        recorder.send_signal(signal.SIGCONT)
        until(lambda: len(exported(bus, path)) == 20 + 20 * block)  # noqa: B023
        recorder.send_signal(signal.SIGSTOP)
    recorder.send_signal(signal.SIGCONT)
    assert recorder.stop() == 0
    return path.read_bytes()


def test_every_cut_is_good_up_to_its_last_whole_block_and_damage_is_not(bus, path, compressed):
    ends = [end for kind, _, end in blocks(compressed) if kind == b"Frms"]
    assert len(ends) == 3
    for size in range(32, len(compressed) - 8, 3):
        whole = compressed[:size] + bytes(4096 * (size % 2))
        path.write_bytes(whole)
        found = info(bus, path)
        assert found["cut"]
        assert found["count"] == 20 * sum(whole[:end] == compressed[:end] for end in ends)
    for place in range(0, len(compressed) - 8, 7):
        damaged = bytearray(compressed)
        damaged[place] ^= 1 << place % 8
        path.write_bytes(damaged)
        assert path.name in bus.fails(1, "info", path)


def test_zeros_shrink_no_more_than_a_reader_will_expand(bus, path):
    recorder = start_recording(bus, path, "--compress")
    bus.run("put", "black", "-", "--type", "bytes", stdin=bytes(8 << 20))
    assert recorder.stop() == 0
    assert 8 << 10 < path.stat().st_size < 9 << 10
    assert info(bus, path)["keys"][0]["bytes"] == 8 << 20


@pytest.fixture
def long(bus, path):
    """A recording in parts, each with several places to start from, and its frames."""
    generator = random.Random(21)
    lines = []
    for number in range(1500):
        blob = {"key": "blob", "type": "text", "depth": 2048, "value": f"{number:9999}"}
        other = {"key": f"k/{generator.randrange(300)}", "depth": 64, "value": number}
        lines.append({"slots": [blob, other]})
    assert "skipped 0" in record(bus, path, lines, "--split", "6M")
    return exported(bus, path)


def test_replay_starts_from_the_true_state_at_any_time(bus, path, long):
    assert [part.stat().st_size <= 6 << 20 for part in path.parent.iterdir()] == [True] * 3
    for number in (0, 1, 300, 640, 1000, 1499):
        moment = date(long[number][0]["time_ns"])
        expected = {}
        for slots in long:
            if slots[0]["time_ns"] <= long[number][0]["time_ns"]:
                apply(expected, {"slots": slots})
        other = bus.sibling(f"at{number}").serve()
        other.run("replay", path, "--from", moment, "--to", moment, "--speed", "max")
        assert values(other.state()) == values(expected)
        assert exported(bus, path, "--from", moment, "--to", moment)[-1] == long[number]


def test_a_part_opens_by_itself_and_a_missing_one_is_a_cut(bus, path, long):
    assert values(bus.state(f"{path}.002")) == values(bus.state(path)) == values(bus.state())
    path.unlink()
    assert "--force" in bus.fails(1, "record", path, "--split", "1M")
    path.with_name("test.rec.002").unlink()
    assert "test.rec.002 is missing" in bus.fails(0, "info", f"{path}.001")


def test_a_seek_passes_over_a_cut_copy_of_the_keys(bus, path, long):
    data = path.read_bytes()
    _, start, end = [block for block in blocks(data) if block[0] == b"Keys"][-1]
    for name in ("001", "002"):
        path.with_name(f"test.rec.{name}").unlink()
    path.write_bytes(data[: start + 64] + bytes(end - start))
    other = bus.sibling("other").serve()
    other.run("replay", path, "--from", "1h")
    assert values(other.state()) == values(bus.state(path)) != {}


def test_replay_takes_patterns_and_a_prefix_and_publishes_the_time(bus, path):
    record(bus, path, [*counting(3), *counting(1, "left out")])
    bus.run("replay", path, "n", "--prefix", "old/", "--clock", "clock", "--speed", "max")
    assert values(bus.state("old/*")) == {"old/n": ("u32", 3)}
    assert bus.get("clock")["value"] == exported(bus, path, "n")[-1][0]["time_ns"]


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


def test_csv_has_a_column_for_each_field_and_its_text_stays_text(bus, path):
    pose = {"version": 7, "q": [1.5, "NaN"], "name": "@x", "ranges": [1, 2]}
    texts = ['=cmd|"/c calc"', "007", "-1", "a,b\nc\x1b", "plain"]
    lines = [
        {"key": "pose", "type": "{version:u8,q:f32[2],name:char[4],ranges:u8[]}", "value": pose}
    ]
    lines += [{"key": "+text", "type": "text", "depth": 8, "value": text} for text in texts]
    record(bus, path, lines)
    first, *rows = csv.DictReader(io.StringIO(bus.run("export", path, "--format", "csv")))
    assert [*first.items()][2:] == [
        *{"key": "pose", "version": "1", "deleted": "", ".version": "7", "q[0]": "1.5"}.items(),
        *{"q[1]": "NaN", "name": "'@x", "ranges": "[1,2]", "value": ""}.items(),
    ]
    assert {row["key"] for row in rows} == {"'+text"}
    shown = [row["value"] for row in rows]
    assert shown == ['\'=cmd|"/c calc"', "'007", "'-1", "a,b\\nc\\x1b", "plain"]


def test_wrong_times_and_formats_are_named(bus, path):
    record(bus, path, counting(1))
    assert "yesterday" in bus.fails(2, "export", path, "--from", "yesterday")
    assert "after --to" in bus.fails(2, "replay", path, "--from", "2s", "--to", "1s")
    assert "xml" in bus.fails(2, "export", path, "--format", "xml")
    assert "nothing to export" in bus.fails(0, "export", path, "--from", "1h")
    assert "replay" in bus.fails(1, "restore", path)
    assert "--force" in bus.fails(1, "save", path)
    path.write_bytes(b"\x89snapbus" + struct.pack("II", 3, 2))
    assert "format 3" in bus.fails(1, "info", path)


def test_restore_with_delete_makes_the_saved_keys_exactly_the_files_with_their_ages(bus, tmp_path):
    bus.run("put", "p/a", 1, "--type", "u8", "--max-age", "1h", "--depth", 8)
    bus.run("put", "p/b", "text", "--ttl", "1d")
    saved = bus.state()
    bus.run("save", tmp_path / "state", "p/*")
    bus.run("put", "p/a", 2, "--ttl", "1h", "--depth", 2)
    bus.load({"key": "p/b", "type": "f32", "value": 1}, {"key": "p/c", "value": 1})
    bus.run("put", "kept", 1)
    generation = bus.status()["generation"]
    assert "deleted 1 key " in bus.fails(0, "restore", tmp_path / "state", "--delete")
    assert bus.status()["generation"] == generation + 1
    assert {*bus.state()} == {"p/a", "p/b", "kept"}
    for key, slot in bus.state("p/*").items():
        assert slot.pop("time_ns") == pytest.approx(saved[key].pop("time_ns"), abs=1e6)
        assert slot.pop("version") > saved[key].pop("version")
        assert slot | {"generation": 0} == saved[key] | {"generation": 0}


@pytest.mark.parametrize("patterns, left", [([], "2 keys"), (["p/*"], "1 key")])
def test_restore_leaves_other_keys_and_counts_them(bus, tmp_path, patterns, left):
    bus.run("put", "p/a", 1, "--type", "u8")
    saved = bus.get("p/a")
    bus.run("save", tmp_path / "state", *patterns)
    bus.load({"key": "p/a", "type": "f32", "value": 2})
    bus.load({"key": "p/new", "value": 3}, {"key": "other", "value": 4})
    assert f"left {left} that" in bus.fails(0, "restore", tmp_path / "state")
    assert values(bus.state()) == {"p/a": ("u8", 1), "p/new": ("json", 3), "other": ("json", 4)}
    assert bus.get("p/a")["time_ns"] == pytest.approx(saved["time_ns"], abs=1e6)


def test_restoring_an_unchanged_key_keeps_its_history(bus, tmp_path):
    bus.load(*counting(2))
    for _ in range(8):
        bus.run("save", tmp_path / "state")
        bus.run("restore", tmp_path / "state")
    assert len(bus.run("history", "n", "--json").splitlines()) == 10


def test_a_save_of_an_ended_bus_starts_a_daemon_and_restores_a_whole_bus(bus, tmp_path):
    bus.load(*counting(2))
    bus.daemon.stop()
    bus.run("save", tmp_path / "state")
    other = bus.sibling("other").serve()
    other.run("put", "extra", 1)
    other.run("restore", tmp_path / "state", "--delete")
    third = bus.sibling("third").serve("--state", tmp_path / "state")
    assert values(other.state()) == values(third.state()) == {"n": ("u32", 2)}


def test_a_long_export_shows_its_progress_on_a_terminal(bus, path, long):
    command = f"snapbus export {path} | (sleep 1.2; cat >/dev/null)"
    assert b"%" in bus.execute("script", "-qec", command, "/dev/null").stdout


def test_no_back_up_brings_an_ephemeral_key_back(idle, tmp_path):
    bus = idle.serve("--state", tmp_path / "state")
    bus.start("failover", "a")
    until(bus.state)
    bus.run("put", "kept", 1, "--sync")
    assert "left out 1 ephemeral key" in bus.fails(0, "save", tmp_path / "saved")
    assert {*bus.state(tmp_path / "saved")} == {"kept"}
    for verb in "restore", "replay":
        other = bus.sibling(verb).serve()
        assert "left out 1 ephemeral key" in other.fails(0, verb, tmp_path / "state")
        assert {*other.state()} == {"kept"}
