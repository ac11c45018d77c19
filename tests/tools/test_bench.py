"""The benchmark's output. No test judges its figures."""

import json
import os

import pytest

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two processors")


@pytest.fixture(autouse=True)
def without_leak_check(idle):
    """A subject's process leaves its handles to its exit."""
    idle.env["ASAN_OPTIONS"] = idle.env.get("ASAN_OPTIONS", "") + ":detect_leaks=0"


def test_rows_have_the_documented_fields_and_nothing_is_left_behind(idle):
    command = ["snapbus-bench", "spin", "futex", "--sizes", "64,1K", "--seconds", 0.2, "--json"]
    rows = list(map(json.loads, idle.execute(*command).stdout.splitlines()))
    assert {(row["scenario"], row["subject"], row["size"]) for row in rows} >= {
        (scenario, subject, size)
        for scenario in ("spin", "futex")
        for subject in ("snapbus", "floor")
        for size in (64, 1024)
    }
    for row in rows:
        assert row["unit"] == "ns"
        assert 0 < row["median"] <= row["p99"] <= row["p999"] <= row["max"]
        assert row["ratio_p10"] <= row["ratio"] <= row["ratio_p90"]
    assert not os.listdir(idle.folder)


def run(idle, *arguments):
    output = idle.execute("snapbus-bench", *arguments, "--seconds", 0.05, "--json").stdout
    return list(map(json.loads, output.splitlines()))


def test_the_p99_is_also_given_as_a_ratio_to_the_floor(idle):
    floor, ours = run(idle, "spin", "--sizes", 64, "--subjects", "snapbus")
    assert ours["p99_ratio"] == pytest.approx(ours["p99"] / floor["p99"], rel=0.01, abs=0.001)


def test_feed_counts_what_was_sent_and_lost_from_an_owner_and_through_the_daemon(idle):
    rows = run(idle, "feed", "--keys", 100, "--subjects", "snapbus,snapbusd")
    assert [(row["variant"], row["subject"]) for row in rows] == [
        (variant, subject)
        for variant in ("paced", "flat out")
        for subject in ("floor", "snapbus", "snapbusd")
    ]
    for row in rows:
        assert 0 <= row["lost"] <= row["sent"]
        assert row["lost"] == 0 or row["variant"] == "flat out"


def test_read_and_publish_have_rows_with_many_keys(idle):
    variants = "at random,beside a spinning snapshot"
    rows = run(idle, "read", "publish", "--keys", 1000, "--variants", variants)
    assert [(row["scenario"], row["variant"]) for row in rows if row["subject"] == "snapbus"] == [
        ("read", "at random"),
        ("publish", "at random"),
        ("publish", "beside a spinning snapshot"),
    ]


def test_memory_is_the_shared_and_private_bytes_of_each_record(idle):
    (row,) = run(idle, "memory", "--keys", 1000, "--subjects", "snapbus")
    assert row["unit"] == "bytes"
    total = row["shared_bytes"] + row["private_bytes"]
    assert row["median"] == pytest.approx(total / 1000, abs=0.01)


def test_resize_gives_the_longest_put_of_each_resize(idle):
    (row,) = run(idle, "resize", "--keys", 1000)
    assert (row["subject"], row["keys"]) == ("snapbusd", 1000)
    assert not os.listdir(idle.folder)


def test_a_choice_that_leaves_no_row_is_named(idle):
    assert b"no row" in idle.execute("snapbus-bench", "spin", "--subjects", "snapbsu").stderr


def test_wrong_usage_is_named(idle):
    assert b"spni" in idle.execute("snapbus-bench", "spni", status=2).stderr
    assert b"--sizes" in idle.execute("snapbus-bench", "--sizes", "3", status=2).stderr
