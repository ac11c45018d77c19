"""No file that comes from a bus or a recording has more readers than its source."""

import os
import random
import stat

import pytest

from recordings import record


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def record_in_parts(bus, path):
    texts = [random.Random(seed).randbytes(10_000).hex() for seed in range(8)]
    slots = [{"key": "k", "depth": 8, "value": text} for text in texts]
    record(bus, path, slots, "--split", "64K")


def test_an_export_is_private_if_any_part_is(bus, tmp_path):
    record_in_parts(bus, tmp_path / "log")
    (tmp_path / "log").chmod(0o644)
    bus.execute("sh", "-c", "snapbus export log >out", cwd=tmp_path)
    assert mode_of(tmp_path / "out") == 0o600


def test_every_part_of_a_recording_is_private(bus, tmp_path):
    record_in_parts(bus, tmp_path / "log")
    assert mode_of(tmp_path / "log.001") == 0o600
    assert {mode_of(part) for part in tmp_path.iterdir()} == {0o600}


@pytest.mark.parametrize("command", [["record", "--duration", 0], ["save"]], ids=["record", "save"])
def test_whoever_has_the_overwritten_file_open_learns_nothing(bus, tmp_path, command):
    bus.run("put", "k", "secret")
    (tmp_path / "file").write_bytes(b"old")
    with open(tmp_path / "file", "rb") as earlier:
        bus.run(*command, tmp_path / "file", "--force")
        assert earlier.read() == b"old"
    assert mode_of(tmp_path / "file") == 0o600


def test_a_recording_through_a_link_is_private(bus, tmp_path):
    bus.run("put", "k", "secret")
    (tmp_path / "file").write_bytes(b"old" * 1000)
    (tmp_path / "link").symlink_to("file")
    bus.run("record", tmp_path / "link", "--duration", 0, "--force")
    assert mode_of(tmp_path / "file") == 0o600
    assert bus.state(tmp_path / "file")["k"]["value"] == "secret"


@pytest.mark.parametrize("source, expected", [(0o600, 0o600), (0o640, 0o600), (0o644, 0o666)])
def test_an_export_to_a_file_is_private_unless_its_recording_is_public(
    bus, tmp_path, source, expected
):
    bus.run("put", "k", "secret")
    bus.run("record", tmp_path / "log", "--duration", 0)
    (tmp_path / "log").chmod(source)
    bus.execute("sh", "-c", "snapbus export log >out", cwd=tmp_path)
    assert mode_of(tmp_path / "out") == expected
    assert "secret" in (tmp_path / "out").read_text()


def test_a_save_touches_no_file_but_the_one_that_it_is_given(bus, tmp_path):
    (tmp_path / "state.tmp").write_text("notes")
    bus.run("save", tmp_path / "state")
    assert (tmp_path / "state.tmp").read_text() == "notes"
    assert {path.name for path in tmp_path.iterdir()} == {"state", "state.tmp"}
