"""What release 0.2 stores opens today, and its programs and today's refuse each other's buses.

The step `releases` also runs tests/compat/test_formats.py, on the samples of every release.
"""

import json

import pytest

from harness import BUILD, FLIGHT, ROOT, until, values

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


def build_probe(bus, include, library, program):
    flags = [f"-I{include}", f"-L{library}", f"-Wl,-rpath,{library}", "-lsnapbus"]
    bus.execute("cc", ROOT / "tests/releases/capacity.c", "-o", program, *flags)
    return program


def histories(bus):
    lines = {key: bus.run("history", key, "--json").splitlines() for key in bus.state()}
    return {key: kept(dict(enumerate(map(json.loads, held)))) for key, held in lines.items()}


@pytest.mark.parametrize("ending", ["stop", "crash"])
def test_an_old_region_keeps_its_options_and_its_deletions(idle, old, released, tmp_path, ending):
    declare = build_probe(idle, released.parent / "include", released / "lib", tmp_path / "old")
    declared = build_probe(idle, ROOT / "include", BUILD / "lib", tmp_path / "new")
    old.serve().load(
        *({"key": "deep", "type": "u32", "value": n, "depth": 16} for n in range(20)),
        *({"key": "gone", "value": n} for n in range(30)),
        {"key": "gone", "deleted": True},
    )
    old.run("put", "permit", 1, "--ttl", "1h", "--max-age", "1min")
    old.run("put", "lease", 1, "--ttl", "3000d")
    old.execute(declare, "roomy", 5000)
    before, written_ns = histories(old), old.get("permit")["time_ns"]
    old.run("put", "brief", 1, "--ttl", "1s")
    bus_id = old.status()["bus_id"]
    getattr(old.daemon, ending)()

    idle.serve()
    until(lambda: "brief" not in idle.state(), "the time to live to end")
    assert histories(idle) == before
    assert len(before["deep"]) == 16
    assert idle.get("permit")["time_ns"] == pytest.approx(written_ns, abs=10**8)
    assert idle.status()["bus_id"] == bus_id
    assert idle.execute(declared, "roomy").stdout == b"5000\n"
    idle.run("put", "gone", "again", "--if-version", 0)
    assert idle.get("gone")["version"] > 30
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


@pytest.mark.parametrize("arguments", [["dump"], ["put", "k", 1], ["load"]])
def test_an_old_daemons_bus_is_refused_with_what_to_start(idle, old, arguments):
    old.serve()
    assert "reads format 2: start its writer with release" in idle.fails(1, *arguments)
    assert old.state() == {}


@pytest.mark.parametrize("arguments", [["dump"], ["put", "k", 1], ["load"]])
def test_an_old_program_is_refused_with_both_formats(bus, old, arguments):
    assert "has format 2, and this snapbus reads format 1" in old.fails(1, *arguments)
    assert bus.state() == {}
