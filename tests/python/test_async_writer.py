"""The producer for asyncio."""

import asyncio
import signal
import time

import numpy
import pytest
import snapbus

from harness import until


def run(test):
    async def main():
        async with await snapbus.connect_async() as writer:
            await test(writer)

    asyncio.run(main())


def test_writes_return_while_the_daemon_is_away_and_arrive_in_order(bus, reader):
    async def test(writer):
        writer.declare("k", "u8[2]", depth=64)
        bus.daemon.stop()
        value = numpy.zeros(2, "u1")
        for value[0] in range(50):
            writer["k"] = value
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(writer.flush(), 0.05)
        bus.serve()
        await writer.flush()

    run(test)
    assert [reader.sample("k", version=n + 1).value[0] for n in range(50)] == [*range(50)]


def test_queued_values_age_from_their_assignment(bus, reader):
    times = []

    async def commit_frame(writer):
        async with writer.frame() as frame:
            frame["framed"] = 1
            frame.set_time(times[0] - 1000)
            frame["given"] = 1

    async def test(writer):
        bus.daemon.stop()
        times.append(time.monotonic_ns())
        writer["first"] = 1
        writer["second"] = 1
        writer.update({"updated": 1})
        frame = asyncio.create_task(commit_frame(writer))
        await asyncio.sleep(0)
        times.append(time.monotonic_ns())
        bus.serve()
        await frame

    run(test)
    for key in "first", "second", "updated", "framed":
        assert times[0] <= reader.sample(key).time_ns <= times[1], key
    assert reader.sample("given").time_ns == times[0] - 1000


def test_a_failure_drops_what_follows_until_a_flush_reports_it(bus, reader):
    async def test(writer):
        with pytest.raises(TypeError):
            writer["k"] = object()
        bus.daemon.send_signal(signal.SIGSTOP)
        writer["first"] = 1
        flush = asyncio.create_task(writer.flush())
        await asyncio.sleep(0)
        del writer[""]
        writer["dropped"] = 1
        bus.daemon.send_signal(signal.SIGCONT)
        results = await asyncio.gather(flush, writer.flush(), return_exceptions=True)
        assert any(isinstance(result, ValueError) for result in results)
        writer["later"] = 1

    run(test)
    assert sorted(reader) == ["first", "later"]


def test_a_frame_is_awaited_and_other_tasks_do_not_join_it(bus, reader):
    async def test(writer):
        with pytest.raises(snapbus.VersionConflict):
            async with writer.frame() as frame:
                frame.expect("beside", 0)
                frame["inside"] = 1
                writer["beside"] = 2
        async with writer.frame() as frame:
            frame.expect("beside", 1)
            frame.update({"a": 1, "b": 2})
        assert not await writer.watched("a")

    run(test)
    assert sorted(reader) == ["a", "b", "beside"]


def test_a_standby_is_awaited_and_a_cancelled_one_gets_no_claim(bus):
    async def test(writer):
        leader = snapbus.connect()
        leader.claim("feed/*")
        with pytest.raises(snapbus.Claimed):
            await writer.claim("feed/*")
        for is_released_meanwhile in (False, True):
            standby = asyncio.create_task(writer.claim("feed/*", wait=True))
            await asyncio.sleep(0.05)
            if is_released_meanwhile:
                leader.release("feed/*")
            standby.cancel()
            await asyncio.wait([standby])
            await writer.flush()
            leader.claim("feed/*")
        asyncio.get_running_loop().call_later(0.02, leader.close)
        await writer.claim("feed/*", wait=True)
        with snapbus.connect() as other, pytest.raises(snapbus.Claimed):
            other.claim("feed/a")

    run(test)


def test_a_full_queue_is_refused_and_what_was_accepted_arrives(bus, reader):
    async def test(writer):
        bus.daemon.stop()
        with pytest.raises(BlockingIOError, match="queue is full"):
            for number in range(20):
                writer["k"] = bytes([number]) * (32 << 20)
        bus.serve()
        await writer.close()
        assert reader["k"][0] == number - 1
        with pytest.raises(ValueError, match="closed"):
            writer["k"] = 1

    run(test)


def test_a_cancelled_claim_is_given_up_beside_a_refusal(bus):
    async def test(writer):
        with snapbus.connect() as other:
            other.claim("taken")
            claim = asyncio.create_task(writer.claim("free"))
            await asyncio.sleep(0)
            writer["taken"] = 1
            until(lambda: bus.status()["refused_frames"])
            claim.cancel()
            await asyncio.wait([claim])
            with pytest.raises(snapbus.Claimed):
                await writer.flush()
            other.claim("free")

    run(test)


def test_a_slower_flush_erases_no_later_failure(bus):
    async def fail_again(writer):
        with pytest.raises(ValueError, match="empty"):
            await writer.flush()
        del writer["x" * 300]
        until(lambda: writer._failure)

    async def test(writer):
        del writer[""]
        await asyncio.gather(fail_again(writer), writer.flush(), return_exceptions=True)
        with pytest.raises(ValueError, match="255"):
            await writer.flush()

    run(test)


def test_a_frame_that_has_ended_takes_no_write(bus):
    async def test(writer):
        async with writer.frame() as frame:
            frame["k"] = 1
        with pytest.raises(RuntimeError, match="has ended"):
            frame["k"] = 2

    run(test)
