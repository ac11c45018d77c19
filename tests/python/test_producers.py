"""A producer while its bus comes or is resized."""

import signal
import time
from pathlib import Path

import pytest
import snapbus

from harness import until


@pytest.mark.parametrize("method", ["__setitem__", "update"])
def test_a_value_ages_while_its_type_waits_for_the_bus(idle, monkeypatch, method):
    paused_at, sleep = [], time.sleep

    def start_daemon_in_the_pause(_):
        monkeypatch.setattr(time, "sleep", sleep)
        paused_at.append(time.monotonic_ns())
        idle.serve()

    with snapbus.connect(lazy=True) as writer:
        monkeypatch.setattr(time, "sleep", start_daemon_in_the_pause)
        getattr(writer, method)(*([{"k": 1}] if method == "update" else ["k", 1]))
    with snapbus.Reader() as reader:
        assert reader.sample("k").time_ns <= paused_at[0]


def test_a_commit_of_a_declared_key_lets_go_of_a_resized_bus(idle, tmp_path):
    def old_regions():
        lines = Path("/proc/self/maps").read_text().splitlines()
        return [line for line in lines if str(idle.folder) in line and "(deleted)" in line]

    config = tmp_path / "conf"
    config.touch()
    idle.serve("--config", config)
    with snapbus.connect() as writer:
        writer["undeclared"] = 1
        writer.declare("declared", "i64")
        config.write_text("max-slots = 77\n")
        idle.daemon.send_signal(signal.SIGHUP)
        until(lambda: idle.status().get("max_slots") == 77)
        assert old_regions()
        writer["declared"] = 1
        writer.flush()
        assert not old_regions()
