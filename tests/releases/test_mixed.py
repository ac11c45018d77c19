"""Release 0.1 and today's code share a bus, whichever of them writes."""

import itertools
import json
import os
import threading

import pytest

from harness import BUILD, FLIGHT, apply, lines_of, until, values
from nats import converges, link_turns


@pytest.fixture
def relinked(old):
    """The programs of release 0.1, on today's shared library."""
    old.env["LD_LIBRARY_PATH"] = str(BUILD / "lib")
    loaded = old.execute("writer", env={"LD_TRACE_LOADED_OBJECTS": "1"}).stdout
    assert os.fsencode(BUILD / "lib/libsnapbus.so.0") in loaded
    return old


def test_its_writer_reader_and_follower_run_on_todays_library(relinked):
    follower = relinked.start("follower")
    relinked.execute("writer")
    assert relinked.execute("reader").stdout == b"1.5 m/s\n"
    assert follower.out.next() == "robot/speed changed\n"


@pytest.mark.parametrize(
    "example, words",
    [("robot", b"picture was taken"), ("market", b"balanced"), ("dashboard", b"viewer 19:")],
)
def test_its_long_examples_run_on_todays_library(relinked, example, words):
    assert words in relinked.execute(example).stdout


def test_its_producer_example_runs_on_todays_library(relinked, bus):
    relinked.start("machine", 1)
    assert until(bus.state)["machine/memory"]["value"]["total_mib"] > 0


def test_the_command_line_writes_and_reads(mixed, tmp_path):
    clients, server = mixed
    server.serve("--state", tmp_path / "state")
    watch = clients.start("snapbus", "watch", "a", "--json")
    until(lambda: server.status()["watches"] == 1)
    clients.run("put", "a", 1, "--type", "u8", "--depth", 8, "--sync")
    assert apply({}, json.loads(watch.out.next()))["a"]["value"] == 1
    clients.run("put", "a", 2, "--if-version", 1)
    assert "version 2" in clients.fails(5, "put", "a", 3, "--if-version", 1)
    assert len(clients.run("history", "a", "--json").splitlines()) == 2
    assert values(clients.state()) == values(server.state()) == {"a": ("u8", 2)}
    assert "is intact" in clients.run("doctor")
    clients.run("del", "a")
    assert server.state() == {}


def test_the_flight_log_loads_and_is_recorded_and_replayed(mixed, old, flight, tmp_path):
    clients, server = mixed
    server.serve()
    clients.run("load", FLIGHT)
    loaded = values(server.state())
    assert loaded.keys() == flight.keys()
    old.run("record", tmp_path / "log", "--duration", 0.2)
    clients.run("del", "*")
    clients.run("replay", tmp_path / "log", "--speed", "max")
    assert values(server.state()) == loaded


def test_a_producer_and_a_reader_carry_on_when_the_daemon_changes_release(mixed):
    clients, server = mixed
    server.serve()
    clients.start("ledger", "produce")
    clients.execute("ledger", "audit", 500)
    server.execute("ledger", "audit", 500)
    follower = clients.start("follower")
    assert server.daemon.stop() == 0
    clients.serve()
    server.run("put", "robot/mode", "idle")
    assert follower.out.next() == "robot/mode changed\n"


def test_an_owner_takes_over_from_the_other_release(idle, old):
    for owner, auditor in [(old, idle), (idle, old)] * 2:
        writer = owner.start("ledger", "own")
        until(lambda pid=writer.pid: f"pid {pid}" in idle.run("dump", "none", status=None))
        auditor.execute("ledger", "audit", 500)
        writer.crash()
    assert "is intact" in old.run("doctor")


def test_a_0_1_daemon_refuses_given_times_by_name(idle, old, tmp_path):
    old.serve().run("put", "a", 1)
    idle.run("record", tmp_path / "log", "--duration", 0.1)
    assert b"release 0.1" in idle.execute("snapbus", "replay", tmp_path / "log").stderr


@pytest.mark.parametrize("changed_since", [False, True])
def test_an_upgrade_keeps_a_0_1_state_file_unless_the_bus_has_all_of_it(
    idle, old, tmp_path, changed_since
):
    state = tmp_path / "state"
    old.serve("--state", state, "--save-interval", "forever").run("put", "a", 1, "--sync")
    if changed_since:
        old.run("put", "a", 2)
    old.daemon.crash()
    idle.serve("--state", state)
    assert (tmp_path / "state.old").exists() == changed_since


def test_a_0_1_daemon_refuses_failover_and_expiry_by_name(idle, old):
    old.serve()
    assert "0.1, and has no time to live" in idle.fails(1, "put", "k", 1, "--ttl", "1s")
    assert "0.1, and cannot list its claims" in idle.fails(1, "claims")
    idle.start("failover").err.expect("0.1, and has no leases, standbys or ephemeral claims")
    watch = idle.start("snapbus", "watch", "--passive", "--count", 1)
    watch.err.expect("0.1, and has no passive watches")
    idle.run("put", "k", 1)
    assert watch.finish() == 0


def test_slots_that_release_0_1_made_in_used_space_do_not_expire(idle, old):
    old.serve().run("put", "filler", "-", "--type", "bytes", stdin=b"\1\0\0\0" * 5000)
    old.run("del", "filler")
    old.load(*({"key": f"k{number}", "value": 1} for number in range(50)))
    assert not any("ttl_ns" in slot for slot in idle.state().values())
    old.daemon.stop()
    assert len(idle.serve().state()) == 50


def test_release_0_1_shows_new_types_as_bytes_and_its_daemon_refuses_them(idle, old):
    idle.serve().run("put", "list", "[1,2]", "--type", "u8[]")
    idle.run("put", "mode", "on", "--type", "u8(off,on)")
    assert (old.run("get", "list"), old.run("get", "mode")) == ("0102\n", "01\n")
    idle.daemon.stop()
    old.serve()
    assert "0.1, and has no enums" in idle.fails(1, "put", "mode", "off")


@pytest.mark.parametrize("old_side", ["export", "import"])
def test_the_bridge_works_with_the_other_releases(bus, mirror, server, released, old_side):
    bus.load({"key": "gone", "value": 1}, {"key": "large", "type": "text", "value": "x" * 10**6})
    sides = {"export": bus, "import": mirror}
    sides[old_side] = sides[old_side].with_programs(released)
    parts = {side: sides[side].start(*server.bridge(side)) for side in sides}
    beside = bus.sibling("beside").serve()
    beside.start(*server.bridge("import"))
    for side in sides:
        for importer in (mirror, beside):
            converges(importer, bus)
            link_turns(importer, "up")
        parts[side].crash()
        bus.load({"key": "gone", "deleted": True}, {"key": side, "value": 2})
        sides[side].start(*server.bridge(side))
    converges(mirror, bus)
    bus.run("put", "last", 3)
    converges(mirror, bus)
    converges(beside, bus)
    assert beside.get("large")["version"] == 1


def test_release_0_1_refuses_new_files_by_name(bus, old, tmp_path):
    bus.run("record", tmp_path / "log", "--duration", 0)
    bus.run("save", tmp_path / "state")
    for name in ("log", "state"):
        assert "has format 2" in old.fails(1, "replay", tmp_path / name)


def test_a_running_0_1_system_is_upgraded_in_place(idle, old, tmp_path):
    old.serve("--state", tmp_path / "state")
    watch = old.start("snapbus", "watch", "--json")
    stream = old.start("snapbus", "load", stdin=-1)
    flushed, is_done = [], threading.Event()

    def produce():
        for number in itertools.takewhile(lambda _: not is_done.is_set(), itertools.count()):
            if old.execute("snapbus", "put", f"k{number}", number, status=None).returncode == 0:
                flushed.append(f"k{number}")

    def send(key):
        stream.stdin.write(lines_of({"key": key, "value": 1}))
        stream.stdin.flush()
        until(lambda: idle.state(key))

    producer = threading.Thread(target=produce, daemon=True)
    producer.start()
    send("before")
    until(lambda: len(flushed) > 50)
    assert old.daemon.stop() == 0
    idle.serve("--state", tmp_path / "state")
    count = len(flushed)
    send("after")
    until(lambda: len(flushed) > count + 50)
    is_done.set()
    producer.join()
    stream.stdin.close()
    assert stream.finish() == 0
    seen = {}
    while not {*flushed, "before", "after"} <= {*seen}:
        apply(seen, json.loads(watch.out.next()))
    assert values(seen) == values(idle.state())
    assert not (tmp_path / "state.old").exists()
