"""A close hands over every commit that was accepted, and reports those that did not arrive."""

import asyncio
import contextlib
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import snapbus

from harness import PATIENCE, until

COUNT = 3000


@pytest.fixture
def rival(bus):
    """A producer that has claimed the key "taken"."""
    with snapbus.connect() as rival:
        rival.claim("taken")
        yield rival


def count_up(writer):
    for count in range(1, COUNT + 1):
        writer["count"] = count


def has_standby(bus):
    return "standby" in bus.run("claims")


def test_a_close_raises_for_a_refusal_once(rival):
    writer = snapbus.connect()
    writer["taken"] = 1
    with pytest.raises(snapbus.Claimed):
        writer.close()
    writer.close()
    with pytest.raises(ValueError, match="closed"):
        writer["k"] = 1


def test_a_close_raises_for_commits_that_no_daemon_took(bus):
    writer = snapbus.connect(timeout=0.5)
    bus.daemon.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, bus.daemon.pid, os.WSTOPPED)
    writer["k"] = 1
    bus.daemon.crash()
    with pytest.raises(TimeoutError, match="1 commits"):
        writer.close()


def test_a_refusal_does_not_mask_the_exception_of_the_block(rival, caplog):
    with pytest.raises(LookupError) as raised, snapbus.connect() as writer:
        writer["taken"] = 1
        raise LookupError
    assert "claimed by" in raised.value.__notes__[0]
    assert "claimed by" in caplog.text


def test_a_producer_that_knows_that_it_is_fenced_closes_quietly(bus, caplog):
    with snapbus.connect() as leader, snapbus.connect() as successor:
        leader.claim("k")
        successor.claim("k", take_over=True)
        with pytest.raises(snapbus.Fenced):
            leader.flush()
    assert not caplog.text


def test_a_close_ends_the_wait_of_another_thread(bus, rival):
    writer = snapbus.connect(timeout=None)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(writer.claim, "taken", wait=True)
        until(lambda: has_standby(bus))
        writer.close()
        with pytest.raises(ValueError, match="closed"):
            waiting.result(PATIENCE)


def test_a_close_in_a_signal_handler_ends_the_wait_that_it_cuts_into(bus, rival):
    def interrupt():
        until(lambda: has_standby(bus))
        os.kill(os.getpid(), signal.SIGUSR1)

    writer = snapbus.connect()
    before = signal.signal(signal.SIGUSR1, lambda *_: writer.close())
    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="closed"):
        pool.submit(interrupt)
        writer.claim("taken", wait=True)
    signal.signal(signal.SIGUSR1, before)


def test_a_forked_child_closes_quietly_and_leaves_the_writer_alone(bus, reader):
    script = """if True:
        import os, snapbus
        with snapbus.connect() as writer:
            if os.fork():
                writer["status"] = os.wait()[1]
    """
    bus.execute(sys.executable, "-c", script)
    assert reader["status"] == 0


@pytest.mark.parametrize("ending", ["close", "exception", "cancellation"])
def test_an_asyncio_writer_hands_over_its_queue(bus, reader, ending):
    async def write():
        async with await snapbus.connect_async() as writer:
            count_up(writer)
            if ending == "close":
                await writer.close()
            elif ending == "exception":
                raise LookupError
            else:
                asyncio.current_task().cancel()
                await asyncio.Event().wait()

    raised = {"exception": LookupError, "cancellation": asyncio.CancelledError}.get(ending)
    with pytest.raises(raised) if raised else contextlib.nullcontext():
        asyncio.run(write())
    assert reader.sample("count").version == COUNT


def test_a_close_that_is_cancelled_is_finished_before_the_exit(rival, bus, reader):
    script = f"""if True:
        import asyncio, snapbus
        async def main():
            writer = await snapbus.connect_async()
            for count in range({COUNT}):
                writer["count"] = count
            writer["taken"] = 1
            closing = asyncio.create_task(writer.close())
            await asyncio.sleep(0)
            closing.cancel()
        asyncio.run(main())
    """
    log = bus.execute(sys.executable, "-c", script).stderr.decode().splitlines()
    assert reader.sample("count").version == COUNT
    assert len(log) == 1
    assert "claimed by" in log[0]


@pytest.mark.parametrize("is_kept", [False, True])
@pytest.mark.parametrize("refused", ["nothing", "first", "last"])
def test_an_asyncio_writer_that_is_never_closed_commits_or_logs(
    rival, bus, reader, refused, is_kept
):
    script = f"""if True:
        import asyncio, snapbus, time
        async def main():
            writer = await snapbus.connect_async()
            writer._thread.submit(time.sleep, 0.2)  # so that all is queued before a refusal
            if {refused == "first"}:
                writer["taken"] = 1
            for count in range(100):
                writer["count"] = count
            if {refused == "last"}:
                writer["taken"] = 1
            return writer if {is_kept} else None
        kept = asyncio.run(main())
    """
    log = bus.execute(sys.executable, "-c", script).stderr.decode().splitlines()
    assert reader.get("count") == (None if refused == "first" else 99)
    assert ["claimed by" in line for line in log] == [True] * (refused != "nothing")


def test_a_forgotten_asyncio_writer_logs_how_many_commits_it_dropped(idle):
    script = """if True:
        import asyncio, snapbus
        async def main():
            writer = await snapbus.connect_async(lazy=True, timeout=0.5)
            for count in range(101):
                writer["count"] = count
        asyncio.run(main())
    """
    log = idle.execute(sys.executable, "-c", script).stderr.decode()
    assert "queued commits that were dropped: 101" in log


def test_an_asyncio_close_raises_for_a_refusal(rival):
    async def main():
        writer = await snapbus.connect_async()
        writer["taken"] = 1
        with pytest.raises(snapbus.Claimed):
            await writer.close()
        await writer.close()

    asyncio.run(main())


def test_a_refusal_does_not_mask_the_exception_of_an_asyncio_block(rival):
    async def main():
        async with await snapbus.connect_async() as writer:
            writer["taken"] = 1
            raise LookupError

    with pytest.raises(LookupError) as raised:
        asyncio.run(main())
    assert "claimed by" in raised.value.__notes__[0]


def test_an_asyncio_close_ends_a_standby_and_commits_what_is_behind_it(rival, bus, reader):
    async def main():
        async with await snapbus.connect_async() as writer:
            standby = asyncio.create_task(writer.claim("taken", wait=True))
            await asyncio.sleep(0)
            until(lambda: has_standby(bus))
            writer["behind"] = 1
        with pytest.raises(InterruptedError):
            await standby

    asyncio.run(main())
    assert reader["behind"] == 1
