"""The benchmark's output. No test judges its figures."""

import json
import os

import pytest

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two processors")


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


def test_wrong_usage_is_named(idle):
    assert b"spni" in idle.execute("snapbus-bench", "spni", status=2).stderr
    assert b"--sizes" in idle.execute("snapbus-bench", "--sizes", "3", status=2).stderr
