"""Each guard of the protocol is taken out in turn, and a named test must then fail."""

import shutil
import subprocess

import pytest

from harness import ROOT

MUTATIONS = {
    "the cell recheck": (
        "lib/region/cell.h",
        "return sb_atomic_load(&cell->stamp, relaxed) >> 1 == generation;",
        "return cell && generation;",
        "step_reader/a_read_is_whole*",
    ),
    "the cell recheck, for a short value": (
        "lib/reader/read.c",
        "!sb_cell_intact(cell, last->generation) || ",
        "",
        "step_reader/a_read_of_a_short_value*",
    ),
    "the cell recheck, for many keys": (
        "lib/reader/read_many.c",
        "!sb_cell_intact(cell, opened.generation) || ",
        "",
        "step_reader/a_read_of_many_keys*",
    ),
    "the incarnation check": (
        "lib/region/directory.h",
        "return sb_atomic_load(view->guard, relaxed) == view->incarnation;",
        "return view;",
        "step_reader/a_read_is_whole*",
    ),
    "the pending mark": (
        "lib/region/cell.h",
        "generation << 1 | SB_PENDING",
        "generation << 1",
        "step_writer/*frame*",
    ),
    "the look at a closed ring": (
        "lib/producer/producer.c",
        "r = ensure_delivery(session);",
        "r = r ? ensure_delivery(session) : 0;",
        "restart/*closed_under*",
    ),
    "the look at a closed ring, for a publish": (
        "lib/producer/producer.c",
        "    if (SB_LIKELY(!sb_channel_is_closed(channel)))\n",
        "    if (channel)\n",
        "step_daemon/*publish*",
    ),
    "the doubt about a frame that was begun": (
        "lib/producer/session.c",
        "if (session->in_doubt && !is_absent) {",
        "if (session->in_doubt && !is_absent && !session) {",
        "step_daemon/*",
    ),
    "the comparison with a restored bus": (
        "lib/producer/session.c",
        "if (place->generation > inherited) {",
        "if (place->generation > inherited && !session) {",
        "sessions/*",
    ),
    "the second look before a sleep": (
        "lib/reader/watch.c",
        "r = arm_and_look(watch, SB_BELL_FUTEX);",
        "arm(watch, SB_BELL_FUTEX);",
        "step_reader/*falling_asleep*",
    ),
    "the second look before a poll": (
        "lib/reader/watch.c",
        "int r = arm_and_look(watch, SB_BELL_EVENTFD);",
        "arm(watch, SB_BELL_EVENTFD);\n    int r = 0;",
        "step_reader/*arming*",
    ),
}


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mutant") / "source"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns("build", "dist", ".*"))
    subprocess.run(["meson", "setup", "build", "-Dpeers=disabled"], cwd=folder, check=True)
    return folder


def run_suite(copy, tests):
    subprocess.run(["ninja", "-C", "build", "tests/suite", "daemon/snapbusd"], cwd=copy, check=True)
    command = [copy / "build/tests/suite", "--filter", tests]
    scratch = {"SNAPBUS_TEST_ROOT": str(copy.parent)}  # a failed test keeps its files
    return subprocess.run(command, capture_output=True, text=True, env=scratch)


@pytest.mark.parametrize("name", MUTATIONS)
def test_a_test_fails_when_a_guard_is_taken_out(copy, name):
    path, old, new, tests = MUTATIONS[name]
    source = (copy / path).read_text()
    assert source.count(old) == 1
    assert run_suite(copy, tests).returncode == 0
    try:
        (copy / path).write_text(source.replace(old, new))
        assert "[FAIL]" in run_suite(copy, tests).stderr
    finally:
        (copy / path).write_text(source)
