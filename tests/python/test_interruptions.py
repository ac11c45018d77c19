"""A write is committed or raises, whatever cuts into it."""

import asyncio
import contextlib
import random
import signal
import weakref

import numpy
import pytest


@pytest.fixture
def on_alarm():
    yield lambda handler: signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)


def write_until_interrupted(writer, delay):
    signal.setitimer(signal.ITIMER_REAL, delay)
    for number in range(10**9):
        writer["speed"] = 1.0
        with writer.frame():
            writer["left"] = number
            with writer.frame():
                writer["right"] = number


def test_no_write_is_lost_after_any_of_ten_thousand_interrupts(writer, reader, on_alarm):
    on_alarm(signal.default_int_handler)
    generator = random.Random(1)
    for turn in range(10000):
        try:
            write_until_interrupted(writer, generator.uniform(1e-5, 1e-4))
        except KeyboardInterrupt:
            writer["stopped"] = turn
            writer.flush()
        assert reader["stopped"] == turn
        assert reader.get("left") == reader.get("right")


def test_a_signal_handlers_write_is_committed_or_raises(writer, reader, on_alarm):
    accepted = []

    def handler(*_):
        with contextlib.suppress(RuntimeError):
            writer["handled"] = turn
            accepted.append(turn)
        raise KeyboardInterrupt

    on_alarm(handler)
    generator = random.Random(2)
    for turn in range(2000):
        with pytest.raises(KeyboardInterrupt):
            write_until_interrupted(writer, generator.uniform(1e-5, 1e-4))
        writer.flush()
        assert (reader.get("handled") == turn) == (turn in accepted[-1:])
    assert 0 < len(accepted) < 2000


def test_a_handler_without_its_arguments_and_a_finalizer_are_outside_the_block(writer, on_alarm):
    refused = []

    def write(key):
        try:
            writer[key] = 1
        except RuntimeError:
            refused.append(key)

    def handler(number, frame):
        del number, frame
        write("handler")

    class Finalized:
        def __del__(self):
            write("finalizer")

    on_alarm(handler)
    with writer.frame():
        signal.raise_signal(signal.SIGALRM)
        Finalized()
        weakref.finalize(set(), write, "callback")
        write("helper")
    assert refused == ["handler", "finalizer", "callback"]


def test_another_task_cannot_write_into_a_suspended_frame(writer, reader):
    async def slow():
        with writer.frame():
            writer["a"] = 1
            await asyncio.Event().wait()

    async def main():
        task = asyncio.create_task(slow())
        await asyncio.sleep(0)
        with pytest.raises(RuntimeError, match="cuts into a frame"):
            writer["b"] = 1
        task.cancel()
        await asyncio.wait([task])
        writer["c"] = 1

    asyncio.run(main())
    writer.flush()
    assert dict(reader) == {"c": 1}


def test_another_greenlet_cannot_write_into_a_suspended_frame(writer, reader):
    greenlet = pytest.importorskip("greenlet")

    def slow():
        with writer.frame():
            writer["a"] = 1
            greenlet.getcurrent().parent.switch()
            writer["c"] = 1

    running = greenlet.greenlet(slow)
    running.switch()
    with pytest.raises(RuntimeError, match="cuts into a frame"):
        writer["b"] = 1
    running.switch()
    writer.flush()
    assert dict(reader) == {"a": 1, "c": 1}


def test_a_generators_frame_survives_its_callers_write(writer, reader):
    def steps():
        with writer.frame():
            writer["a"] = 1
            yield
            writer["b"] = 1

    running = steps()
    next(running)
    with pytest.raises(RuntimeError, match="cuts into a frame"):
        del writer["a"]
    assert list(running) == []
    dropped = steps()
    next(dropped)
    del dropped
    writer["c"] = 1
    writer.flush()
    assert {key: reader.sample(key).version for key in reader} == {"a": 1, "b": 1, "c": 1}


def test_a_frame_that_ends_around_a_suspended_one_is_aborted(writer, reader):
    def steps():
        with writer.frame():
            writer["inner"] = 1
            yield

    running = steps()
    with pytest.raises(RuntimeError, match="aborted"), writer.frame():
        next(running)
    with pytest.raises(RuntimeError, match="aborted"):
        list(running)
    writer["after"] = 1
    writer.flush()
    assert dict(reader) == {"after": 1}


def test_helpers_and_context_managers_write_in_their_callers_frame(writer, reader):
    def helper(key, value):
        writer[key] = value

    @contextlib.contextmanager
    def counted():
        with writer.frame():
            yield
            helper("b", 1)

    @contextlib.asynccontextmanager
    async def awaited():
        with counted():
            yield

    async def main():
        async with awaited():
            await asyncio.sleep(0)
            helper("a", 1)

    with counted():
        helper("a", 1)
    with contextlib.ExitStack() as stack:
        stack.enter_context(counted())
        helper("a", 1)
    writer.frame()(lambda: (helper("a", 1), helper("b", 1)))()
    asyncio.run(main())
    writer.flush()
    assert reader.status().generation == 4
    assert reader.sample("a").version == reader.sample("b").version == 4


@pytest.mark.parametrize("align", [False, True])
@pytest.mark.parametrize("shape", [(), (8,)])
def test_padding_is_published_as_zeros(writer, reader, align, shape):
    inner = numpy.dtype([("x", "f8"), ("ok", "u1")], align=align)
    dtype = numpy.dtype([("ok", "u1"), ("pair", inner, 2)], align=align)
    value = numpy.empty(shape, dtype)
    value.reshape(-1).view("u1")[:] = 255
    value["ok"] = value["pair"]["x"] = value["pair"]["ok"] = 0
    numpy.full(40 * value.size, 255, "u1")  # leaves such bytes for the next allocation
    writer["k"] = value
    writer.flush()
    raw = bytearray(40 * value.size)
    reader.read_into("k", raw)
    assert not any(raw)


@pytest.mark.parametrize("type_", [None, "f32[2]", "bytes", "json"])
def test_a_masked_array_is_refused(writer, type_):
    masked = numpy.ma.array([1.0, 2.0], mask=[False, True])
    writer.declare("k", type_)
    with pytest.raises(TypeError, match="masked array"):
        writer["k"] = masked
    writer.declare("record", "{a:f64[2]}")
    for key in ("record", "document"):
        with pytest.raises(TypeError, match="masked array"):
            writer[key] = {"a": masked}
