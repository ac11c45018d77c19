"""Output and input are whole, or the program fails."""

import random

import pytest


@pytest.mark.memory
def test_an_export_that_is_short_of_memory_is_whole_or_fails(bus, tmp_path):
    bus.run("put", "scan", "-", "--type", "bytes", stdin=random.Random(1).randbytes(1 << 20))
    bus.run("record", tmp_path / "log", "--duration", 0)
    command = "snapbus", "export", tmp_path / "log", "--format", "csv"
    whole = bus.execute(*command).stdout
    complaints = b""
    for limit in range(16 << 20, 2 << 20, -(1 << 19)):
        done = bus.execute("prlimit", f"--data={limit}", *command, status=None)
        if done.returncode == 0:
            assert len(done.stdout) == len(whole)
        complaints += done.stderr
    assert b"out of memory" in complaints


@pytest.mark.parametrize("arguments", ["get --help", "serve --listen 0", "dump", "watch"])
def test_output_to_a_full_disk_is_a_failure(bus, arguments):
    bus.run("put", "k", 1)
    done = bus.execute("sh", "-c", f"exec timeout 60 snapbus {arguments} >/dev/full", status=1)
    assert b"No space left" in done.stderr


@pytest.mark.parametrize(
    "line, cause", [(b"x" * 5000, "over 4095 bytes"), (b"a\0b", "zero byte")], ids=["long", "zero"]
)
def test_a_password_that_would_be_cut_is_refused(bus, server, tmp_path, line, cause):
    (tmp_path / "password").write_bytes(line)
    login = "--user", "robot", "--password-file", tmp_path / "password"
    exporter = bus.start(*server.bridge("export", *login))
    assert cause in exporter.err.next()
    assert exporter.finish() == 1
