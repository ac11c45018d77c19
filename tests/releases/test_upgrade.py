"""What release 0.2 stores opens today, and its programs are told what to install.

The step `releases` also runs tests/compat/test_formats.py, on the samples of every release.
"""

import pytest

from harness import FLIGHT, values

FIELDS = ("type", "value", "version", "generation", "depth", "max_age_ns", "ttl_ns")


def kept(state):
    return {key: [slot.get(field) for field in FIELDS] for key, slot in state.items()}


@pytest.fixture
def loaded(old, flight, tmp_path):
    """The state of a bus that a daemon of 0.2 serves and saves."""
    old.serve("--state", tmp_path / "state").run("load", FLIGHT)
    old.run("put", "permit", 1, "--ttl", "1h", "--max-age", "1h", "--sync")
    state = old.state()
    assert state.keys() == {*flight, "permit"}
    return state


@pytest.mark.parametrize("ending", ["stop", "crash"])
def test_an_old_region_is_taken_over_with_its_history(idle, old, loaded, tmp_path, ending):
    key = max(loaded, key=lambda key: loaded[key]["version"])
    history = old.run("history", key, "--json").splitlines()
    getattr(old.daemon, ending)()
    idle.serve("--state", tmp_path / "state")
    assert kept(idle.state()) == kept(loaded)
    assert len(idle.run("history", key, "--json").splitlines()) == len(history) == 4
    assert not (tmp_path / "state.old").exists()
    assert "is intact" in idle.run("doctor")


def test_an_old_state_file_is_restored(idle, old, loaded, tmp_path):
    assert old.daemon.stop() == 0
    old.run("rm")
    assert kept(idle.serve("--state", tmp_path / "state").state()) == kept(loaded)


def test_an_old_recording_is_replayed(idle, old, loaded, tmp_path):
    old.run("record", tmp_path / "log", "--duration", 0.1)
    other = idle.sibling("other").serve()
    other.run("replay", tmp_path / "log", "--speed", "max")
    assert values(other.state()) == values(loaded)


def test_an_old_daemon_is_refused_with_what_to_install(idle, old):
    old.serve()
    message = idle.fails(None, "put", "k", 1)
    assert "protocol 2, and the other side protocol 1: install" in message
    assert old.state() == {}


def test_an_old_producer_is_refused_with_what_to_install(bus, old):
    message = old.fails(None, "put", "k", 1)
    assert "protocol 2, and the other side protocol 1: install" in message
    assert bus.state() == {}
