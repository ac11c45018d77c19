"""What each release stored still opens, and the format's page is enough to read a bus."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from reader import Region

from harness import FLIGHT, apply, values

STORED = Path(__file__).parent / "format-1"
FIELDS = ("type", "value", "version", "generation", "size", "depth", "max_age_ns")


def kept(state):
    return {key: [slot.get(field) for field in FIELDS] for key, slot in state.items()}


@pytest.fixture
def expected():
    return apply({}, json.loads((STORED / "dump.json").read_text()))


def test_a_region_of_format_1_is_read_and_taken_over(idle, expected):
    idle.region.write_bytes(gzip.decompress((STORED / "region.gz").read_bytes()))
    idle.region.chmod(0o600)
    assert kept(idle.state()) == kept(expected)
    history = map(json.loads, idle.run("history", "counter", "--json").splitlines())
    assert [slot["value"] for slot in history] == [1, 2, 3]
    idle.serve().run("put", "counter", 4, "--if-version", 3)
    assert idle.get("counter")["version"] == 4


def test_a_state_file_of_format_1_is_restored(idle, expected, tmp_path):
    assert idle.state(STORED / "state")["größe"]["time_ns"] // 10**6 == pytest.approx(
        expected["größe"]["time_ns"] // 10**6, abs=5
    )
    idle.serve("--state", shutil.copy(STORED / "state", tmp_path))
    assert kept(idle.state()) == kept(expected)
    idle.run("put", "deleted", "again")
    assert idle.get("deleted")["version"] == 2


@pytest.mark.parametrize("changed_since", [False, True])
def test_a_state_file_of_format_1_is_kept_unless_the_bus_has_all_of_it(
    idle, tmp_path, changed_since
):
    idle.serve("--state", shutil.copy(STORED / "state", tmp_path / "first"))
    if changed_since:
        idle.run("put", "counter", 4)
    idle.daemon.crash()
    idle.serve("--state", shutil.copy(STORED / "state", tmp_path))
    assert (tmp_path / "state.old").exists() == changed_since


def test_a_recording_of_format_1_is_replayed(bus, expected):
    bus.run("replay", STORED / "recording", "--speed", "max")
    assert values(bus.state()) == values(expected)
    assert bus.get("counter")["version"] == 3


def test_files_of_format_1_are_exported_whole_and_restored_by_hand(bus, expected):
    for name in ("state", "recording"):
        state = {}
        for line in bus.run("export", STORED / name).splitlines():
            apply(state, json.loads(line))
        assert kept(state) == kept(expected)
    bus.run("restore", STORED / "state")
    assert values(bus.state()) == values(expected)


def test_a_recording_that_ends_in_zeros_is_cut(idle, expected, tmp_path):
    (tmp_path / "cut").write_bytes((STORED / "recording").read_bytes()[:-16] + bytes(4096))
    assert "cut short" in idle.fails(0, "dump", tmp_path / "cut")
    assert kept(idle.state(tmp_path / "cut")) == kept(expected)


def test_an_independent_reader_reads_the_flight_log(idle, flight):
    idle.serve("--max-slots", 1100).run("load", FLIGHT)
    region = Region(idle.region)
    snapshot = region.snapshot()
    assert {key: slot[:2] for key, slot in snapshot.items()} == {
        key: (slot["type"], slot["version"]) for key, slot in flight.items()
    }
    for key, slot in snapshot.items():
        assert region.find(key) == slot
        if key.startswith("uorb/"):
            assert slot[2] == idle.raw(key)
    assert region.last_changed() == json.loads(FLIGHT.read_text().splitlines()[-1])["key"]
    idle.run("del", "param/*")
    assert len(region.snapshot()) == 70
    assert not any(map(region.find, {*flight} - {*idle.state()}))


SECOND = Path(__file__).parent / "format-2"


def lasting(state):
    """Without the key whose time to live will end one day."""
    return {key: slot for key, slot in values(state).items() if key != "robot/lease"}


@pytest.fixture
def second():
    return apply({}, json.loads((SECOND / "dump.json").read_text()))


def test_a_state_file_of_format_2_is_restored(idle, second, tmp_path):
    assert kept(idle.state(SECOND / "state")) == kept(second)
    idle.serve("--state", shutil.copy(SECOND / "state", tmp_path))
    assert lasting(idle.state()) == lasting(second)
    assert idle.state(SECOND / "state")["robot/lease"]["ttl_ns"] == second["robot/lease"]["ttl_ns"]


def test_a_saved_file_of_format_2_knows_its_patterns(bus, second):
    bus.load({"key": "robot/extra", "value": 1}, {"key": "kept", "value": 1})
    bus.run("restore", SECOND / "saved", "--delete")
    saved = {key: slot for key, slot in second.items() if key.startswith("robot/")}
    assert lasting(bus.state()) == lasting(saved) | {"kept": ("json", 1)}


@pytest.mark.parametrize("name", ["recording", "compressed"])
def test_a_recording_of_format_2_is_replayed(bus, second, name):
    bus.run("replay", SECOND / name, "--speed", "max")
    assert values(bus.state()) == values(second)
    about = json.loads(bus.run("info", SECOND / name, "counter", "--json"))
    assert (about["format"], about["cut"], about["count"], about["skipped"]) == (2, False, 4, 2)
