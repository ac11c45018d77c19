"""Standbys, leases, expiry and viewers."""

import errno
import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import snapbus

from harness import PATIENCE, until


def claims(bus):
    return [json.loads(line) for line in bus.run("claims", "--json").splitlines()]


def test_a_standby_is_listed_and_leads_after_a_release(bus, reader):
    with snapbus.connect() as leader, snapbus.connect() as standby, ThreadPoolExecutor() as pool:
        leader.claim("feed/*", ephemeral=True, lease=3600)
        leader["feed/price"] = 1
        waiting = pool.submit(standby.claim, "feed/*", wait=True)
        until(lambda: len(claims(bus)) == 2)
        first, second = claims(bus)
        table = bus.run("claims").splitlines()
        leader.release("feed/*")
        waiting.result(PATIENCE)
        assert "feed/price" not in reader
    assert (first["state"], first["pid"], first["ephemeral"]) == ("holder", os.getpid(), True)
    assert 0 < first["left_ns"] <= first["lease_ns"] == 3600 * 10**9
    assert (second["state"], second["pattern"], "lease_ns" in second) == (
        "standby",
        "feed/*",
        False,
    )
    assert [line.split()[0] for line in table] == ["STATE", "holder", "standby"]


def test_each_conflict_of_claims_has_its_exception(bus):
    leader, other = snapbus.connect(), snapbus.connect()
    leader.claim("k")
    with pytest.raises(snapbus.Claimed) as busy:
        other.claim("k")
    other["k"] = 1
    with pytest.raises(snapbus.ClaimedWrite) as forbidden:
        other.flush()
    with pytest.raises(TimeoutError):
        other.claim("k", wait=True, timeout=0)
    other.claim("k", take_over=True)
    with pytest.raises(snapbus.Fenced) as fenced:
        leader.renew()
    assert (busy.value.errno, fenced.value.errno) == (errno.EBUSY, errno.EKEYREVOKED)
    assert isinstance(forbidden.value, PermissionError)
    assert isinstance(forbidden.value, snapbus.Claimed)
    with pytest.raises(OSError) as taken:
        snapbus.own()
    assert not isinstance(taken.value, snapbus.Claimed)


def test_ctrl_c_ends_a_standby(bus):
    # A process that a script starts in the background inherits SIGINT as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with snapbus.connect() as leader, snapbus.connect() as standby:
        leader.claim("k")

        def interrupt():
            until(lambda: len(claims(bus)) == 2)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            standby.claim("k", wait=True)
        until(lambda: len(claims(bus)) == 1)


def test_a_key_turns_stale_and_then_expires(bus, reader):
    with snapbus.connect() as writer, reader.watch("k", stale=True) as watch:
        writer.declare("k", max_age=0.02, ttl=1)
        writer["k"] = 1
        while watch.wait(PATIENCE).stale != ["k"]:
            pass
        assert watch.wait(PATIENCE).deleted == ["k"]


def test_a_writer_waits_for_a_viewer(writer, reader):
    with reader.viewers("camera") as viewers, reader.watch(passive=True):
        assert viewers.wait(PATIENCE)
        with pytest.raises(TimeoutError):
            while viewers.wait(0.05):
                assert not writer.watched("camera")
        with reader.watch("camera"):
            assert viewers.wait(PATIENCE)
            assert writer.watched("camera")
