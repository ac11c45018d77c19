"""Each guard of the protocol is taken out in turn, and a named test must then fail.

The steps `tests` and `stepping` show that those tests pass with the guards in place.
"""

import os
import shutil
import subprocess
import tempfile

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
        "SB_UNLIKELY(!sb_cell_intact(cell, opened.generation) || ",
        "SB_UNLIKELY(",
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
    "the log's floor": (
        "lib/owner/append.c",
        "        raise_floor(region, limit - region->log_size);",
        "        raise_floor(region, 0);",
        "feed/*a_zero_in_a_value*",
    ),
    "the look at the floor after finding nothing": (
        "lib/feed/feed.c",
        "return sb_log_holds(region, position) ? 0 : SB_FEED_LAPPED;",
        "return 0;",
        "feed/*a_zero_in_a_value*",
    ),
    "the look at the floor after copying a put": (
        "lib/feed/feed.c",
        "SB_UNLIKELY(!sb_log_holds(&reader->region, feed->place.position))",
        "false",
        "feed/a_put_that_is_overwritten_while*",
    ),
    "the look at the floor before passing over a put": (
        "lib/feed/feed.c",
        "SB_UNLIKELY(!sb_log_holds(region, position))",
        "false",
        "feed/*another_keys_number*",
    ),
    "the look at the floor after copying a frame": (
        "lib/feed/commit.c",
        "return sb_log_holds(region, position) ? 0 : SB_FEED_LAPPED;",
        "return 0;",
        "feed/a_frame_that_is_overwritten*",
    ),
    "the cleared next word": (
        "lib/owner/append.c",
        "    sb_atomic_store(sb_log_word(region, log->end), 0, relaxed);\n",
        "",
        "feed/*an_earlier_lap*",
    ),
    "the cleared next word, for a publish": (
        "lib/owner/append.h",
        "    sb_atomic_store(&words[span / 8], 0, relaxed);\n",
        "",
        "feed/*an_earlier_lap*",
    ),
    "the finishing of a logged commit": (
        "lib/owner/recover.c",
        "has_sound_log ? logged : sb_region_generation(region);",
        "sb_region_generation(region);",
        "feed/a_successor_shows*",
    ),
    "the filling of a cell from the log": (
        "lib/owner/recover.c",
        "if (store->generation != sb_region_generation(&store->region))",
        "if (!store)",
        "feed/a_successor_shows*",
    ),
    "the note of a deletion to a feed": (
        "lib/owner/commit.c",
        "tell_feeds_of_deletions(store, count, generation);",
        "tell_feeds_of_deletions(store, 0, generation);",
        "feed/a_connected_feed_reports_a_lap*",
    ),
}


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mutant") / "source"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns("build", "dist", ".*"))
    options = ["-Dpeers=disabled", "-Ddebug=false"]
    subprocess.run(["meson", "setup", "build", *options], cwd=folder, check=True)
    assert run_suite(folder, "restart/*closed_under*").returncode == 0
    return folder


def run_suite(copy, tests):
    subprocess.run(["ninja", "-C", "build", "tests/suite", "daemon/snapbusd"], cwd=copy, check=True)
    command = [copy / "build/tests/suite", "--fail-fast", "--filter", tests]
    with tempfile.TemporaryDirectory(prefix="snapbus-mutant.", dir="/dev/shm") as scratch:
        os.chmod(scratch, 0o711)
        environment = {"SNAPBUS_TEST_ROOT": scratch}
        return subprocess.run(command, capture_output=True, text=True, env=environment)


@pytest.mark.parametrize("name", MUTATIONS)
def test_a_test_fails_when_a_guard_is_taken_out(copy, name):
    path, old, new, tests = MUTATIONS[name]
    source = (copy / path).read_text()
    assert source.count(old) == 1
    try:
        (copy / path).write_text(source.replace(old, new))
        assert "[FAIL]" in run_suite(copy, tests).stderr
    finally:
        (copy / path).write_text(source)
