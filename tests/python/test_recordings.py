"""Recording, and the conversion to MCAP."""

import errno
import os
import resource
import struct
import sys

import numpy
import pytest
import snapbus
from ros import messages_of
from snapbus._output import output_from

from recordings import record, record_flight


def is_equal(value, expected):
    """`expected` is as in JSON, where a float has its shortest form."""
    if isinstance(expected, dict):
        return all(is_equal(value[name], field) for name, field in expected.items())
    if isinstance(expected, list):
        return len(value) == len(expected) and all(map(is_equal, value, expected))
    if isinstance(value, bytes):
        return value.decode() == expected
    if isinstance(value, float | numpy.floating) and expected != "NaN":
        return float(value) in (float(expected), float(numpy.float32(expected)))
    return str(value).lower() == str(expected).lower()


def test_every_version_of_the_flight_log_comes_back(bus, flight, path):
    lines = [*record_flight(bus, path, "--compress")]
    series = dict(snapbus.Recording(path))
    counts = dict.fromkeys(flight, 0)
    for (key, _, value), (channel, message, sent) in zip(
        lines, messages_of(bus, path), strict=True
    ):
        assert is_equal(series[key].values[counts[key]], value)
        assert series[key].times_ns[counts[key]] == message.publish_time
        counts[key] += 1
        assert series[key].versions[counts[key] - 1] == message.sequence == counts[key]
        assert channel.topic == f"/{key}"
        fields = [*value.values()] if "uorb/" in key else [value]
        assert all(map(is_equal, sent.values(), fields))
    assert {key: len(one) for key, one in series.items()} == counts


@pytest.mark.parametrize("kept_bytes", [1 << 20, 10])
def test_a_series_becomes_arrays_and_a_data_frame(bus, path, monkeypatch, kept_bytes):
    monkeypatch.setattr(snapbus._recording, "_KEPT_BYTES", kept_bytes)
    poses = [
        {"key": "p", "type": "{t:u8,q:f32[2]}", "value": {"t": t, "q": [t, 2]}} for t in (1, 3)
    ]
    scans = [{"key": "s", "type": "u8[]", "value": value} for value in ([1], [1, 2], [])]
    record(bus, path, [*poses, *scans, {"key": "j", "value": {"a": 1}}])
    recording = snapbus.Recording(path)
    assert [*recording] == ["j", "p", "s"]
    assert recording["p"].values["q"].tolist() == [[1, 2], [3, 2]]
    frame = recording["p"].to_pandas()
    assert frame.to_dict("list") == {
        "t": [1, 3],
        "q[0]": [1, 3],
        "q[1]": [2, 2],
        "gap": [False] * 2,
    }
    assert frame.index[-1].value == pytest.approx(bus.get("p")["time_ns"], abs=1e6)
    assert [scan.tolist() for scan in recording["s"].values] == [[1], [1, 2], []]
    assert recording["j"].to_pandas()["value"].tolist() == [{"a": 1}]
    assert "absent" not in recording


def test_a_gap_is_listed_and_marks_the_version_after_it(idle, path):
    bus = idle.serve("--log-size", "4K")
    lines = [{"key": "p", "type": "{gap:u8}", "value": {"gap": number}} for number in range(200)]
    bus.load(lines[0])
    record(bus, path, lines[1:], status=1)
    recording = snapbus.Recording(path)
    assert [gap[1:] for gap in recording.gaps] == [("*", 0, 2, 200)]
    assert recording["p"].to_pandas().to_dict("list") == {".gap": [0, 199], "gap": [False, True]}
    assert recording["p"].skipped.tolist() == [0, 198]


def test_all_keys_of_a_large_file_take_three_passes(bus, path, monkeypatch):
    record(bus, path, [{"key": f"k{number % 20}", "value": number} for number in range(60)])
    passes = []
    scan = snapbus._recording.scan
    monkeypatch.setattr(snapbus._recording, "_KEPT_BYTES", 0)
    monkeypatch.setattr(snapbus._recording, "scan", lambda *given: passes.append(1) or scan(*given))
    found = {key: series.values.tolist() for key, series in snapbus.Recording(path).items()}
    assert found == {f"k{number}": [number, number + 20, number + 40] for number in range(20)}
    assert len(passes) == 3


def test_a_key_that_changes_its_type_keeps_both(bus, path):
    bus.load({"key": "k", "type": "{a:u8}", "value": {"a": 1}})
    record(
        bus, path, [{"key": "k", "type": "{a:u8,b:f32[2][1]}", "value": {"a": 2, "b": [[3], [4]]}}]
    )
    series = snapbus.Recording(path)["k"]
    assert [value["a"] for value in series.values] == series.to_pandas()["a"].tolist() == [1, 2]
    assert [sent for *_, sent in messages_of(bus, path)] == [{"a": 1}, {"a": 2, "b": [3, 4]}]


def test_a_cut_warns_and_damage_raises_and_leaves_no_mcap(bus, path):
    record(bus, path, [{"key": "k", "value": 1}])
    data = path.read_bytes()
    path.write_bytes(data[:-9])
    with pytest.warns(UserWarning, match="cut short"):
        assert len(snapbus.Recording(path)["k"]) == 1
    path.write_bytes(data[:70] + b"\xff" + data[71:])
    with pytest.raises(OSError, match="test.rec is damaged"):
        snapbus.Recording(path)
    done = bus.execute(sys.executable, "-m", "snapbus", "mcap", path, f"{path}.mcap", status=1)
    assert b"is damaged" in done.stderr
    assert [*path.parent.iterdir()] == [path]
    with pytest.raises(FileNotFoundError):
        snapbus.Recording(path.parent / "absent")


def mode_of(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize(
    "source, umask, result",
    [(0o600, 0, 0o600), (0o440, 0, 0o640), (0o644, 0o022, 0o644), (0o644, 0o077, 0o600)],
    ids=oct,
)
def test_an_mcap_file_is_as_private_as_its_recording(bus, path, source, umask, result):
    record(bus, path, [{"key": "k", "value": 1}])
    path.chmod(source)
    target = path.with_suffix(".mcap")
    target.touch()
    target.chmod(0o666)
    with target.open("rb") as opened_before:
        bus.execute(sys.executable, "-m", "snapbus", "mcap", path, target, "--force", umask=umask)
        assert opened_before.read() == b""
    assert mode_of(target) == result


@pytest.fixture
def target(path):
    path.touch()
    before = os.umask(0o022)
    yield path.with_suffix(".mcap")
    os.umask(before)


@pytest.mark.parametrize(
    "may_give_away, source, result",
    [(True, 0o640, 0o640), (False, 0o640, 0o600), (False, 0o604, 0o600), (False, 0o644, 0o644)],
)
def test_an_output_gets_the_group_of_its_source_or_shuts_its_own_out(
    path, target, monkeypatch, may_give_away, source, result
):
    def refuse(*_):
        raise PermissionError

    groups = {*os.getgroups(), *([4242] if os.geteuid() == 0 else [])} - {path.stat().st_gid}
    if not groups:
        pytest.skip("needs root, or a user with a second group")
    os.chown(path, -1, groups.pop())
    path.chmod(source)
    if not may_give_away:
        monkeypatch.setattr(os, "fchown", refuse)
    with output_from(str(path), target, False):
        pass
    assert mode_of(target) == result
    assert (target.stat().st_gid == path.stat().st_gid) == may_give_away


def give_acl(path, name):
    """Lets user 4242 read, and not the group. Each entry has a tag, permissions and an id."""
    entries = [(1, 7, -1), (2, 4, 4242), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, f"system.posix_acl_{name}", acl)
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.EINVAL):
            raise
        pytest.skip("needs a file system with access control lists")


def test_the_output_of_a_source_with_an_access_list_is_private(path, target):
    give_acl(path, "access")
    with output_from(str(path), target, False):
        pass
    assert mode_of(target) == 0o600


def test_an_output_inherits_no_access_list(path, target):
    path.chmod(0o640)
    give_acl(path.parent, "default")
    with output_from(str(path), target, False):
        pass
    assert "system.posix_acl_access" not in os.listxattr(target)


def test_an_mcap_file_that_cannot_be_written_whole_leaves_the_old_one(bus, path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    record(bus, path, [{"key": "k", "value": 1}])
    target = path.with_suffix(".mcap")
    target.write_text("old")
    command = sys.executable, "-Bm", "snapbus", "mcap", path, target, "--force"
    assert b"too large" in bus.execute(*command, status=1, preexec_fn=limit_files).stderr
    assert target.read_text() == "old"
    assert sorted(path.parent.iterdir()) == [target, path]


def test_a_recording_that_is_cut_after_it_was_opened_raises(bus, path, monkeypatch):
    monkeypatch.setattr(snapbus._recording, "_KEPT_BYTES", 0)
    bus.load({"key": "k", "value": 1})
    record(bus, path, [{"key": "k", "value": 2}])
    recording = snapbus.Recording(path)
    with pytest.warns(UserWarning, match="cut short"):
        while len(snapbus.Recording(path)["k"]) == 2:
            os.truncate(path, path.stat().st_size - 1)
    with pytest.raises(OSError, match="has changed"):
        recording["k"]
