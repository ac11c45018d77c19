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


def own_comment(file, line):
    """The comment that stands right above the statement on this line, or an empty text."""
    before = "".join((ROOT / file).read_text().splitlines(keepends=True)[: line - 1])
    earlier, end, statement = before.rpartition("*/")
    if not end or re.search(r"[;{}]", statement):
        return ""
    return " ".join(earlier.rpartition("/*")[2].replace("*", " ").split())


def test_the_sources_pass_under_a_weak_memory_model():
    done = run(RUNS)
    assert done.returncode == 0, done.stdout


def test_memory_orders_are_found_in_the_library_and_the_daemon():
    folders = {file.split("/")[1] for file, _ in sites()}
    assert folders >= {"region", "wake", "producer", "producers"}


@pytest.mark.parametrize("file, line", sites())
def test_a_memory_order_has_a_comment_of_its_own(file, line):
    assert own_comment(file, line)


@pytest.mark.parametrize("file, line", sites())
def test_a_weakened_memory_order_is_caught(file, line):
    _, is_excused, reason = own_comment(file, line).partition(EXCUSE)
    if is_excused:
        pytest.skip(f"{file}:{line}:{reason}")
    assert "failed: " in run(10 * RUNS, f"{file}:{line}").stdout
