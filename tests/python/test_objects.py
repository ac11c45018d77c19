"""Readers, writers, snapshots and watches."""

import asyncio
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import snapbus

from harness import PATIENCE, until


def test_a_reader_is_a_read_only_mapping(writer, reader):
    writer["a"], writer["b"] = 1, "two"
    writer.flush()
    assert dict(reader) == dict(reader.items()) == {"a": 1, "b": "two"}
    assert ("a" in reader, "z" in reader, 5 in reader, reader.get("z", 0)) == (
        True,
        False,
        False,
        0,
    )
    with pytest.raises(TypeError):
        reader["a"] = 2
    del writer["a"]
    writer.flush()
    with pytest.raises(KeyError, match="a"):
        reader["a"]


def test_errors_are_the_usual_ones_with_the_librarys_message(idle):
    with pytest.raises(FileNotFoundError, match="'test'"):
        snapbus.Reader()
    with snapbus.own() as writer, snapbus.Reader() as reader:
        with pytest.raises(OSError, match=str(os.getpid())):
            snapbus.own()
        with pytest.raises(PermissionError, match="uid"):
            snapbus.Reader(owner=os.getuid() + 1)
        with pytest.raises(ValueError, match="255"):
            writer["k" * 256] = 1
        with pytest.raises(ValueError, match="u7"):
            writer.declare("k", "u7")
        with pytest.raises(TypeError, match="set"):
            writer["k"] = {1}
        with pytest.raises(TimeoutError):
            reader.watch("k").wait(0.01)


def test_a_frame_is_whole_and_aborts_on_an_exception(writer, reader):
    with writer.frame():
        writer["a"] = writer["b"] = 1
    with pytest.raises(ZeroDivisionError), writer.frame():
        writer["a"] = 2
        del writer["b"]
        writer["c"] = 1 / 0
    with pytest.raises(RuntimeError, match="aborted"), writer.frame():
        writer["a"] = 3
        with pytest.raises(ValueError):
            writer["b"] = object()
    writer["d"] = 4
    writer.flush()
    assert dict(reader) == {"a": 1, "b": 1, "d": 4}
    assert [reader.sample(key).generation for key in "abd"] == [1, 1, 2]


def test_compare_and_set_from_many_threads_loses_nothing(writer, reader):
    writer["n"] = 0
    writer.flush()

    def increment(_):
        while True:
            sample = reader.sample("n")
            try:
                with writer.frame():
                    writer.expect("n", sample.version)
                    writer["n"] = sample.value + 1
                return
            except snapbus.VersionConflict:
                pass

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(400)))
    assert reader["n"] == 400


def test_a_refusal_surfaces_at_the_end_of_the_block(bus):
    with snapbus.connect() as first:
        first.claim("mine/*")
        with pytest.raises(PermissionError, match="claim"), snapbus.connect() as second:
            second["mine/x"] = 1


def test_history_staleness_and_viewers(writer, reader):
    writer.declare("k", depth=8, max_age=0.001)
    for number in range(12):
        writer["k"] = number
        writer.flush()
    old = reader.sample("k", version=6)
    assert old.value == reader.sample("k", at_ns=old.time_ns).value == 5
    with pytest.raises(KeyError):
        reader.sample("k", version=1)
    snapshot = reader.snapshot()
    until(lambda: reader.sample("k").stale and snapshot.sample("k").stale)
    assert not writer.watched("k")
    with reader.watch("k"):
        until(lambda: writer.watched("k"))


def test_a_whole_number_after_a_float_keeps_the_type(writer, reader):
    for value, type_ in [(1.5, "f64"), (0, "f64"), (2**60, "f64")]:
        writer["k"] = value
        writer.flush()
        assert (reader["k"], reader.sample("k").type) == (value, type_)


def test_mistaken_arguments_are_named(writer, reader):
    with pytest.raises(ValueError, match="monotonic"):
        reader.sample("k", at_ns=time.time_ns())
    with pytest.raises(TypeError, match="size"):
        snapbus.own("other", size="64M")
    with pytest.raises(TypeError, match="'f64'"):
        writer.declare("k", float)


def test_the_status_agrees_with_the_command(bus, reader):
    bus.run("put", "k", 1)
    bus.run("put", "k", 2, "--if-version", 7, status=5)
    until(lambda: reader.status().producers == 0)
    ours, printed = reader.status()._asdict(), bus.status()
    assert ours["refused_frames"] == 1
    for name in ours.keys() - {"bus_id", "save_error", "wall_offset_ns"}:
        assert ours[name] == printed[name], name


def test_a_snapshot_lists_its_changes(writer, reader):
    writer["a/1"] = writer["a/2"] = writer["b"] = 0
    writer.flush()
    with reader.snapshot("a/*") as snapshot:
        for number in range(3):
            writer["a/1"] = number
        del writer["a/2"]
        writer.flush()
        assert dict(snapshot) == {"a/1": 0, "a/2": 0}
        frame = snapshot.refresh()
        assert (dict(frame), frame.deleted, frame.sample("a/1").skipped) == ({"a/1": 2}, ["a/2"], 2)
        assert dict(snapshot) == {"a/1": 2}
        assert not snapshot.refresh()


def test_asyncio_follows_a_restart_and_a_new_bus_with_no_thread(idle, reader):
    async def follow(watch):
        async def reaches(expected):
            async with asyncio.timeout(PATIENCE):
                async for _ in watch:
                    if dict(watch.snapshot) == expected:
                        return

        async def step(expected, action):
            waiting = asyncio.create_task(reaches(expected))
            await asyncio.sleep(0.01)
            assert not waiting.done()
            action()
            await waiting

        await step({"a": "1"}, lambda: idle.serve().run("put", "a", 1))
        assert reader["a"] == "1"
        idle.daemon.crash()
        await step({"a": "2"}, lambda: idle.serve().run("put", "a", 2))
        idle.daemon.stop()
        idle.run("rm")
        await step({"a": 3}, lambda: idle.serve().run("put", "a", 3, "--type", "u8"))
        assert reader["a"] == 3

    tasks = len(os.listdir("/proc/self/task")) - threading.active_count()
    with reader.watch() as watch:
        asyncio.run(follow(watch))
        until(lambda: len(os.listdir("/proc/self/task")) - threading.active_count() <= tasks)


def test_a_watch_is_told_of_a_new_bus_that_a_read_found_first(reader):
    with reader.watch() as watch:
        for number in range(2):
            with snapbus.own() as writer:
                writer[f"k{number}"] = number
                assert reader[f"k{number}"] == number
                assert dict(next(iter(watch))) == dict(watch.snapshot) == {f"k{number}": number}
            snapbus.remove()


@pytest.mark.parametrize("closed", ["watch", "reader"])
def test_closing_from_another_thread_ends_a_wait(bus, reader, closed):
    descriptors = len(os.listdir("/proc/self/fd"))
    for _ in range(20):
        reader = snapbus.Reader()
        watch = reader.watch()
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(watch.wait)
            bus.run("status")
            locals()[closed].close()
            with pytest.raises(ValueError, match="closed"):
                waiting.result(PATIENCE)
        reader.close()
    until(lambda: len(os.listdir("/proc/self/fd")) <= descriptors)


def test_everything_raises_once_closed(writer, reader):
    writer["k"] = 1
    writer.flush()
    snapshot, watch, _ = reader.snapshot(), reader.watch(), reader["k"]
    reader.close()
    writer.close()
    uses = [lambda: reader["k"], lambda: reader["new"], reader.status, reader.watch, watch.wait]
    uses += [snapshot.refresh, writer.flush, lambda: writer.__setitem__("k", 2)]
    for use in uses:
        with pytest.raises(ValueError, match="closed"):
            use()


@pytest.mark.parametrize(
    "wait",
    ["snapbus.Reader(lazy=True).watch().wait()", "snapbus.connect(lazy=True, timeout=None)['k']=1"],
)
def test_a_wait_yields_to_ctrl_c(idle, wait):
    # The timer's thread runs only if the wait has released the GIL.
    script = f"import snapbus, threading; threading.Timer(0.1, print).start(); {wait}"
    process = idle.start(sys.executable, "-uc", script)
    assert process.out.next() == "\n"
    process.send_signal(signal.SIGINT)
    assert process.finish() == -signal.SIGINT
    assert "KeyboardInterrupt" in process.err.rest()


def test_threads_wait_for_each_others_frames(writer, reader):
    writer["n"] = count = 0

    def increment(_):
        nonlocal count
        with writer.frame():
            seen = count
            time.sleep(0)  # which lets the other threads run
            writer["n"] = count = seen + 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(1000)))
    writer.flush()
    assert reader["n"] == 1000
