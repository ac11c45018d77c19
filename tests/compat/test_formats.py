"""What each release stored still opens, and the format's page is enough to read a bus."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from reader import Region

from harness import FLIGHT, apply, values

STORED = Path(__file__).parent / "format-1"
FIELDS = ("type", "value", "version", "generation", "size", "depth", "max_age_ns", "ttl_ns")


def kept(state):
    return {key: [slot.get(field) for field in FIELDS] for key, slot in state.items()}


@pytest.fixture
def expected():
    return apply({}, json.loads((STORED / "dump.json").read_text()))


def unpack(bus, sample):
    """Makes the sample the bus's region, and returns its bus id."""
    region = gzip.decompress(sample.read_bytes())
    bus.region.write_bytes(region)
    bus.region.chmod(0o600)
    return f"{int.from_bytes(region[24:32], 'little'):016x}"


def parsed(lines):
    return [json.loads(line) for line in lines.splitlines()]


def fields_of(slots):
    return [[slot.get(field) for field in ("key", "deleted", *FIELDS)] for slot in slots]


def changes(region):
    return [change[:4] for change in region.log()]


def changes_printed(frames):
    return [
        (frame["generation"], slot["key"], slot.get("type"), slot["version"])
        for frame in frames
        for slot in frame["slots"]
    ]


def test_a_reader_of_a_region_of_format_1_is_told_to_start_the_writer(idle):
    unpack(idle, STORED / "region.gz")
    before = idle.region.read_bytes()
    for verb in ("dump", "log", "status"):
        assert "has format 1, and this snapbus reads format 2: start its writer" in idle.fails(
            1, verb
        )
    assert idle.region.read_bytes() == before


def test_status_waits_for_the_writer_that_converts_a_region_of_format_1(idle):
    unpack(idle, STORED / "region.gz")
    waiting = idle.start("snapbus", "status", "--wait", 60)
    assert "has format 1" in idle.fails(1, "status", "--wait", "200ms")
    idle.serve()
    assert waiting.finish() == 0


def test_a_region_of_format_1_is_migrated_whole(idle, expected):
    bus_id = unpack(idle, STORED / "region.gz")
    idle.serve()
    assert kept(idle.state()) == kept(expected)
    assert idle.status()["bus_id"] == bus_id
    assert [slot["value"] for slot in parsed(idle.run("history", "counter", "--json"))] == [1, 2, 3]
    assert Region(idle.region).snapshot().keys() == expected.keys()
    idle.run("put", "counter", 4, "--if-version", 3)
    assert changes(Region(idle.region)) == [(12, "counter", "u64", 4)]


def test_a_region_of_format_1_keeps_its_times_to_live_and_every_history(idle):
    bus_id = unpack(idle, STORED / "expiring.gz")
    idle.serve()
    held = (idle.run("history", key, "--json") for key in idle.state())
    assert fields_of(parsed("".join(held))) == fields_of(
        parsed((STORED / "expiring.jsonl").read_text())
    )
    assert idle.status()["bus_id"] == bus_id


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
    log = region.log()
    assert [change[1] for change in log] == [slot["key"] for slot in parsed(FLIGHT.read_text())]
    assert {change[1]: change[2:] for change in log} == snapshot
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


@pytest.fixture
def logged():
    """The frames in the sample's log, which has wrapped around."""
    return parsed((SECOND / "region-log.jsonl").read_text())


def test_a_region_of_format_2_is_read_with_its_log_and_taken_over(idle, logged):
    bus_id = unpack(idle, SECOND / "region.gz")
    state = apply({}, json.loads((SECOND / "region-dump.json").read_text()))
    for _ in ("without a writer", "after a takeover"):
        assert kept(idle.state()) == kept(state)
        assert idle.status()["bus_id"] == bus_id
        printed = parsed(idle.run("log", "--json"))
        assert [fields_of(frame["slots"]) for frame in printed] == [
            fields_of(frame["slots"]) for frame in logged
        ]
        if not idle.status()["alive"]:
            idle.serve("--size", "1M", "--max-slots", 16, "--log-size", "4K")


def test_an_independent_reader_reads_the_log_of_format_2(idle, logged):
    unpack(idle, SECOND / "region.gz")
    region = Region(idle.region)
    assert changes(region) == changes_printed(logged)
    newest = {change[1]: change[2:] for change in region.log()}
    assert newest["pose"] == region.find("pose")
    assert region.find("pose")[2] == idle.raw("pose")


THIRD = Path(__file__).parent / "format-3"


def with_writers(state):
    return {key: (slot["value"], slot["writer"]["name"]) for key, slot in state.items()}


def test_a_state_file_of_format_3_is_restored_with_its_saves_and_writers(idle, tmp_path):
    third = apply({}, json.loads((THIRD / "dump.json").read_text()))
    assert kept(idle.state(THIRD / "state")) == kept(third)
    idle.serve("--state", shutil.copy(THIRD / "state", tmp_path))
    assert with_writers(idle.state()) == with_writers(third)


def test_a_recording_of_format_3_has_its_gap_and_its_writers(idle):
    third = apply({}, json.loads((THIRD / "dump.json").read_text()))
    assert with_writers(idle.state(THIRD / "recording")) == with_writers(third)
    about = json.loads(idle.run("info", THIRD / "recording", "--json"))
    assert (about["format"], about["cut"], about["gap_count"]) == (3, False, 1)
