"""info, export, cut, save and restore, and the files that they read."""

import csv
import io
import json
import random
import signal
import struct
from datetime import datetime, timedelta, timezone

import pytest

from harness import apply, until, values
from recordings import bundles, counting, date, exported, info, numbers_in, record, start_recording


@pytest.fixture
def compressed(bus, path):
    """Three bundles of 20 frames, and the end."""
    recorder = start_recording(bus, path, "--compress", "--interval", "1s")
    recorder.send_signal(signal.SIGSTOP)
    for bundle in range(3):
        bus.load(*counting(20, start=1 + 20 * bundle))
        recorder.send_signal(signal.SIGCONT)
        until(lambda: len(exported(bus, path)) == 20 + 20 * bundle)  # noqa: B023
        recorder.send_signal(signal.SIGSTOP)
    recorder.send_signal(signal.SIGCONT)
    assert recorder.stop() == 0
    return path.read_bytes()


def test_every_cut_is_good_up_to_its_last_whole_bundle_and_damage_is_not(bus, path, compressed):
    ends = [end for kind, _, end in bundles(compressed) if kind == b"Frms"]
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
        blob = {"key": "blob", "type": "text", "depth": 2048, "value": f"{number:9000}"}
        other = {"key": f"k/{generator.randrange(300)}", "depth": 64, "value": number}
        lines.append({"slots": [blob, other]})
    record(bus, path, lines, "--split", "6M")
    return exported(bus, path)


def test_replay_starts_from_the_true_state_at_any_time(bus, path, long):
    assert [part.stat().st_size <= 6 << 20 for part in path.parent.iterdir()] == [True] * 3
    times = [json.loads(line)["time_ns"] for line in bus.run("export", path).splitlines()]
    for number in (0, 1, 300, 640, 1000, 1499):
        moment = date(times[number])
        number += times[number + 1 :].count(times[number])
        expected = {}
        for slots in long[: number + 1]:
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
    _, start, end = [bundle for bundle in bundles(data) if bundle[0] == b"Keys"][-1]
    for name in ("001", "002"):
        path.with_name(f"test.rec.{name}").unlink()
    path.write_bytes(data[: start + 64] + bytes(end - start))
    other = bus.sibling("other").serve()
    other.run("replay", path, "--from", "1h")
    assert values(other.state()) == values(bus.state(path)) != {}


def test_csv_has_a_column_for_each_field_and_its_text_stays_text(bus, path):
    pose = {"version": 7, "q": [1.5, "NaN"], "name": "@x", "ranges": [1, 2]}
    texts = ['=cmd|"/c calc"', "007", "-1", "a,b\nc\x1b", "a,b\\nc", "plain"]
    lines = [
        {"key": "pose", "type": "{version:u8,q:f32[2],name:char[4],ranges:u8[]}", "value": pose}
    ]
    lines += [{"key": "+text", "type": "text", "depth": 8, "value": text} for text in texts]
    record(bus, path, lines)
    first, *rows = csv.DictReader(io.StringIO(bus.run("export", path, "--format", "csv")))
    assert [*first.items()][2:] == [
        *{"key": "pose", "version": "1", "deleted": "", ".version": "7", "q[0]": "1.5"}.items(),
        *{"q[1]": "NaN", "name": "'@x", "ranges": "[1,2]", "value": "", "gap": ""}.items(),
    ]
    assert {row["key"] for row in rows} == {"'+text"}
    shown = [row["value"] for row in rows]
    assert shown == ['\'=cmd|"/c calc"', "'007", "'-1", "a,b\\nc\\x1b", "a,b\\\\nc", "plain"]


def test_json_in_csv_is_json(bus, path):
    value = {"path": "C:\\new", "lines": "a\nb"}
    record(bus, path, [{"key": "j", "value": value}])
    (row,) = csv.DictReader(io.StringIO(bus.run("export", path, "--format", "csv")))
    assert json.loads(row["value"]) == value


def test_a_span_counts_back_from_the_end(bus, path, long):
    end_ns = info(bus, path)["end_ns"]
    frames = [json.loads(line) for line in bus.run("export", path).splitlines()]
    first, last = (f"-{end_ns - frames[number]['time_ns']}ns" for number in (700, 1400))
    chosen = [
        frame["slots"]
        for frame in frames
        if frames[700]["time_ns"] <= frame["time_ns"] <= frames[1400]["time_ns"]
    ]
    assert exported(bus, path, "--from", first, "--to", last) == chosen
    assert "no file" in bus.fails(1, "export", "/dev/stdin", "--to", "-1s", stdin=path.read_bytes())


@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M:%S,%f%z", "%Y%m%dT%H%M%S.%f%z", "%F %T.%f %z", "%FT%T.%f"]
)
def test_a_date_takes_the_forms_of_iso_8601(bus, path, form):
    record(bus, path, counting(3))
    zone = timezone(-timedelta(hours=3, minutes=30))
    second_us = json.loads(bus.run("export", path).splitlines()[1])["time_ns"] // 1000
    moment = datetime.fromtimestamp(0, zone) + timedelta(microseconds=second_us)
    local = {"TZ": "XYZ3:30"}
    for shift, found in (-1, [1, 2, 3]), (1, []):
        text = (moment + timedelta(seconds=10 * shift)).strftime(form)
        lines = bus.run("export", path, "--from", text, env=local).splitlines()
        assert numbers_in(json.loads(line)["slots"] for line in lines) == found


@pytest.mark.parametrize(
    "text", ["2020-11-30", "2020-11-30T14", "2020-11-30T14:05+01", "2020-02-29t14:05z"]
)
def test_the_end_of_a_date_may_be_left_out(bus, path, text):
    record(bus, path, counting(1))
    assert len(exported(bus, path, "--from", text)) == 1


@pytest.mark.parametrize(
    "text", ["2020-11-31", "2021-02-29T00:00", "2020-11-30T25:00", "2020-13-01"]
)
def test_a_day_that_does_not_exist_is_refused(idle, path, text):
    assert "does not exist" in idle.fails(2, "export", path, "--from", text)


@pytest.mark.parametrize("verb", ["info", "export", "replay", "dump", "cut"])
def test_a_pattern_that_matches_nothing_in_a_file_is_named(bus, path, verb):
    record(bus, path, counting(2))
    output = [path.with_name("cut")] if verb == "cut" else []
    generation = bus.status()["generation"]
    done = bus.execute("snapbus", verb, path, *output, "n", "typo/*", status=3)
    assert b"'typo/*'" in done.stderr
    assert (done.stdout, bus.status()["generation"]) == (b"", generation)
    assert [*path.parent.iterdir()] == [path]


def test_a_pattern_may_match_a_key_that_is_gone_and_a_pipe_is_checked_at_its_end(bus, path):
    record(bus, path, [*counting(1, "gone"), {"key": "gone", "deleted": True}, *counting(1)])
    assert exported(bus, path, "gone", "--from", "1h") == []
    assert "'typo'" in bus.fails(3, "export", "/dev/stdin", "typo", stdin=path.read_bytes())


def test_a_cut_starts_with_the_state_and_has_the_frames_of_its_span(bus, path, long):
    frames = [json.loads(line) for line in bus.run("export", path, "k/1*").splitlines()]
    first, last = frames[200]["time_ns"], frames[400]["time_ns"]
    output = path.with_name("cut")
    bus.run("cut", path, output, "k/1*", "--from", date(first), "--to", date(last), "--compress")
    start, *rest = map(json.loads, bus.run("export", output).splitlines())
    assert rest == [frame for frame in frames if first <= frame["time_ns"] <= last]
    before = {}
    for frame in frames:
        if frame["time_ns"] < first:
            apply(before, frame)
    assert (apply({}, start), start["time_ns"]) == (before, first)
    assert "--force" in bus.fails(1, "cut", path, output)
    assert "itself" in bus.fails(1, "cut", path, f"{path}.001", "--force")


def test_wrong_times_and_formats_are_named(bus, path):
    record(bus, path, counting(1))
    assert "yesterday" in bus.fails(2, "export", path, "--from", "yesterday")
    assert "after --to" in bus.fails(2, "replay", path, "--from", "2s", "--to", "1s")
    assert "xml" in bus.fails(2, "export", path, "--format", "xml")
    assert "nothing to export" in bus.fails(0, "export", path, "--from", "1h")
    assert "replay" in bus.fails(1, "restore", path)
    assert "--force" in bus.fails(1, "save", path)
    path.write_bytes(b"\x89snapbus" + struct.pack("II", 4, 2))
    assert "format 4" in bus.fails(1, "info", path)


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
        assert slot.pop("writer")["name"] == "snapbus restore"
        del saved[key]["writer"]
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
    bus.load(*(slot | {"depth": 16} for slot in counting(2)))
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
    example = bus.start("failover")
    until(bus.state)
    example.send_signal(signal.SIGSTOP)
    bus.run("put", "kept", 1, "--sync")
    assert "left out 1 ephemeral key" in bus.fails(0, "save", tmp_path / "saved")
    assert {*bus.state(tmp_path / "saved")} == {"kept"}
    for verb in "restore", "replay":
        other = bus.sibling(verb).serve()
        assert "left out 1 ephemeral key" in other.fails(0, verb, tmp_path / "state")
        assert {*other.state()} == {"kept"}
