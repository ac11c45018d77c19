"""The sources pass under a weak memory model, and fail when any one order is made relaxed."""

import re
import subprocess
import tempfile

import pytest

from harness import ROOT

BUILD = ROOT / "build/weak"
PROGRAM = BUILD / "tests/weak/weak"
RUNS = 140_000

# The comment above an order that cannot be caught says so in these words, and gives the reason.
EXCUSE = "Not in the weak-memory check:"


def run(*arguments):
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix="test-snapbus-") as folder:
        command = [PROGRAM, *map(str, arguments)]
        return subprocess.run(command, env={"SNAPBUS_DIR": folder}, capture_output=True, text=True)


def sites():
    places = (line.split(":") for line in run("--sites").stdout.splitlines())
    return sorted({(str((BUILD / file).resolve().relative_to(ROOT)), int(n)) for file, n in places})


def comment_above(file, line):
    before = "".join((ROOT / file).read_text().splitlines(keepends=True)[:line])
    return " ".join(re.findall(r"/\*.*?\*/", before, re.S)[-1].replace("*", " ").split())


def test_the_sources_pass():
    done = run(RUNS)
    assert done.returncode == 0, done.stdout


def test_the_orders_are_found():
    assert {file.split("/")[1] for file, _ in sites()} >= {"region", "wake", "producer", "ingest.c"}


@pytest.mark.parametrize("file, line", sites())
def test_a_weakened_order_is_caught_or_excused(file, line):
    if EXCUSE not in comment_above(file, line):
        assert "failed: " in run(10 * RUNS, f"{file}:{line}").stdout
