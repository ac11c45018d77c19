"""An assignment converts to the key's type, and only declare() changes that type."""

import asyncio
import collections
import contextlib
import errno
import gc
import math
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
import snapbus

from harness import until

POINT = "{x:f32,y:u8}"
TENTH = numpy.float32(0.1)


def own_key_of_type(type_, first, has_slot):
    """A writer that has not declared the key "k", which an earlier writer made."""
    with snapbus.own() as earlier:
        earlier.declare("k", type_)
        earlier["k"] = first
    writer = snapbus.own()
    if has_slot:
        writer["k"] = first
    return writer


@pytest.mark.parametrize(
    "type_, first, value, result",
    [
        ("f32", 0, 3, 3),
        ("f32", 0, math.nan, math.nan),
        ("f32", 0, -math.inf, -math.inf),
        ("f32", 0, 0.1, TENTH),
        ("f32", 0, 2**24 + 1, 2**24),
        ("f64", 0, 2**53 + 1, 2**53),
        ("u8", 0, 255, 255),
        ("i8", 0, -128, -128),
        ("bool", False, 1, True),
        ("u8(a,b)", 0, "b", 1),
        ("char[3]", "", "abc", "abc"),
        ("json", None, numpy.arange(2), [0, 1]),
        ("f32[2]", [0, 0], numpy.array([1, 0.1]), [1, TENTH]),
        ("f32[]", [], numpy.array([1, 2, 3]), [1, 2, 3]),
        ("f32[]", [1], numpy.array([]), []),
        (POINT, (0, 0), (1, 2), (1, 2)),
        (POINT, (0, 0), {"x": 0.1, "y": 2}, (TENTH, 2)),
    ],
    ids=repr,
)
@pytest.mark.parametrize("has_slot", [False, True])
def test_a_value_is_converted_to_the_keys_type(reader, type_, first, value, result, has_slot):
    with own_key_of_type(type_, first, has_slot) as writer:
        writer["k"] = value
    assert reader.sample("k").type == type_
    numpy.testing.assert_equal(reader["k"].item() if type_ == POINT else reader["k"], result)


@pytest.mark.parametrize(
    "type_, first, value",
    [
        ("f32", 0, 1e300),
        ("f64", 0, None),
        ("u8", 0, 256),
        ("u8", 0, -1),
        ("i8", 0, 128),
        ("i64", 0, 1.0),
        ("bool", False, numpy.array([True])),
        ("char[3]", "", "abcd"),
        ("text", "", 1),
        ("bytes", b"", "text"),
        ("json", None, b"bytes"),
        ("f32[2]", [0, 0], numpy.zeros(3, "f4")),
        (POINT, (0, 0), {"x": 1}),
    ],
    ids=repr,
)
@pytest.mark.parametrize("has_slot", [False, True])
def test_a_value_that_does_not_fit_says_how_to_declare(reader, type_, first, value, has_slot):
    with own_key_of_type(type_, first, has_slot) as writer:
        before = reader.sample("k").version
        with pytest.raises((ValueError, TypeError), match=r"declare\('k', TYPE\)"):
            writer["k"] = value
    assert reader.sample("k").version == before


@pytest.mark.parametrize(
    "type_, value, message",
    [
        ("i64", 2.0, r"the float 2.0.*int\(\) or round\(\)"),
        ("u8[1]", numpy.ones(1, "f4"), "the float 1.0"),
        (POINT, [1, 2], "takes a tuple or a dict.*class list"),
        ("{x:u8,rest:f32[]}", [1, [2]], "takes a tuple or a dict"),
        ("json", b"x", "JSON, which cannot hold a value of class bytes"),
    ],
)
def test_a_refusal_says_what_the_key_takes(type_, value, message):
    with snapbus.own() as writer, pytest.raises((ValueError, TypeError), match=message):
        writer.declare("k", type_)
        writer["k"] = value


def test_a_key_of_bytes_takes_the_memory_of_an_array(reader):
    with own_key_of_type("bytes", b"", False) as writer:
        writer["k"] = numpy.arange(3.0)
    assert reader["k"] == numpy.arange(3.0).tobytes()


@pytest.mark.parametrize("has_slot", [False, True])
def test_an_assignment_that_races_with_a_new_type_is_refused(bus, reader, has_slot):
    bus.run("put", "k", 0, "--type", "i64")
    with snapbus.connect() as writer:
        if has_slot:
            writer["k"] = 0
            writer.flush()
        with writer.frame():
            writer["k"] = 1
            bus.run("put", "k", 0.5, "--type", "f64")
        with pytest.raises(OSError) as refusal:
            writer.flush()
        assert (refusal.value.errno, typed(reader)) == (errno.EPROTOTYPE, ("f64", 0.5))
        writer["k"] = 2
    assert typed(reader) == ("f64", 2)


class AsyncDriver:
    """Calls an asyncio writer as if it were a plain one."""

    def __init__(self, runner):
        self.run = runner.run
        self.writer = self.run(snapbus.connect_async(lazy=True))
        self.declare = self.writer.declare

    def flush(self):
        self.run(self.writer.flush())


@pytest.fixture(params=["assignment", "frame", "mapping", "rows", "asyncio", "asyncio frame"])
def producer(request, idle):
    """A lazy producer. Its `put(number)` writes the key "k" in one of the ways, and flushes."""
    with contextlib.ExitStack() as stack:
        if request.param.startswith("asyncio"):
            driver = AsyncDriver(stack.enter_context(asyncio.Runner()))
            writer = driver.writer
            stack.callback(lambda: driver.run(writer.close()))
        else:
            driver = writer = stack.enter_context(snapbus.connect(lazy=True))

        async def put_in_frame(number):
            async with writer.frame() as frame:
                frame["k"] = number

        def put(number):
            if request.param == "frame":
                with writer.frame():
                    writer["k"] = number
            elif request.param == "mapping":
                writer.update({"k": number})
            elif request.param == "rows":
                writer.update(["k"], numpy.array([number]))
            elif request.param == "asyncio frame":
                driver.run(put_in_frame(number))
            else:
                writer["k"] = number
            driver.flush()

        driver.put = put
        yield driver


def typed(reader):
    sample = reader.sample("k")
    return sample.type, sample.value


def test_a_producer_takes_the_type_that_another_program_gives(bus, producer, reader):
    for _ in range(4):
        producer.put(1)
    bus.run("put", "k", 0, "--type", "f64")
    producer.put(2)
    assert typed(reader) == ("f64", 2)
    bus.run("put", "k", 0, "--type", "u8")
    with pytest.raises(ValueError, match="declare"):
        producer.put(300)
    assert typed(reader) == ("u8", 0)


def test_a_key_that_another_program_deleted_keeps_its_type(bus, producer, reader):
    bus.run("put", "k", 0, "--type", "f32")
    producer.put(1)
    bus.run("del", "k")
    producer.put(0.1)
    assert typed(reader) == ("f32", TENTH)


def test_a_key_that_comes_back_with_another_type_keeps_that(bus, producer, reader):
    for _ in range(4):
        producer.put(1)
    bus.run("del", "k")
    bus.run("put", "k", 0, "--type", "f32")
    producer.put(0.1)
    assert typed(reader) == ("f32", TENTH)


def test_a_key_that_has_expired_keeps_its_type(bus, producer, reader):
    bus.run("put", "k", 0, "--type", "f32")
    producer.declare("k", ttl=0.001)
    producer.put(1)
    until(lambda: "k" not in reader)
    producer.declare("k", ttl=math.inf)
    producer.put(0.1)
    assert typed(reader) == ("f32", TENTH)


@pytest.mark.parametrize("event", ["restart", "resize", "new bus"])
def test_a_producer_sees_a_new_type_after_the_daemon_changed(idle, producer, tmp_path, event):
    config = tmp_path / "conf"
    config.touch()
    idle.serve("--config", config)
    for _ in range(4):
        producer.put(1)
    if event == "resize":
        config.write_text("max-slots = 77\n")
        idle.daemon.send_signal(signal.SIGHUP)
        until(lambda: idle.status().get("max_slots") == 77)
    else:
        idle.daemon.stop()
        if event == "new bus":
            idle.run("rm")
        idle.serve()
    until(lambda: not idle.execute("snapbus", "put", "k", 0, "--type=f32", status=None).returncode)
    with contextlib.suppress(ConnectionResetError):  # which tells of the bus that was removed
        producer.put(0.1)
    producer.put(0.1)
    with snapbus.Reader() as reader:
        assert typed(reader) == ("f32", TENTH)


def save_and_remove_a_point(idle, state):
    idle.serve("--state", state)
    idle.run("put", "k", '{"x":0,"y":0}', "--type", POINT)
    idle.daemon.stop()
    idle.run("rm")


def test_a_lazy_producer_takes_the_type_that_is_restored(idle, reader, tmp_path):
    save_and_remove_a_point(idle, tmp_path / "state")
    with snapbus.connect(lazy=True) as writer:
        starting = threading.Thread(target=idle.serve, args=("--state", tmp_path / "state"))
        starting.start()
        writer["k"] = {"x": 0.1, "y": 2}
        starting.join()
    assert reader.sample("k").type == POINT


def test_queued_values_take_the_type_that_is_restored(idle, reader, tmp_path):
    async def main():
        async with await snapbus.connect_async(lazy=True) as writer:
            value = {"x": 0.1, "y": 2}
            writer["k"] = (1, 1)
            writer["k"] = numpy.zeros((), [("x", "f8"), ("y", "i8")])
            writer["k"] = value
            value["y"] = 3
            idle.serve("--state", tmp_path / "state")

    save_and_remove_a_point(idle, tmp_path / "state")
    asyncio.run(main())
    assert reader.sample("k").type == POINT
    assert reader["k"].item() == (TENTH, 2)


def test_an_assignment_gives_up_on_a_bus_that_does_not_come():
    with snapbus.connect(lazy=True, timeout=0.01) as writer, pytest.raises(OSError) as raised:
        writer["k"] = 1
    assert raised.value.errno == errno.ENOTCONN


@pytest.mark.parametrize("pattern", ["k", "k*"])
def test_a_key_that_its_writer_deleted_keeps_its_type(writer, pattern):
    writer["k"] = 1
    del writer[pattern]
    writer.flush()
    with pytest.raises(ValueError, match="i64"):
        writer["k"] = 0.5


def test_a_key_that_was_only_deleted_keeps_its_type(reader):
    with own_key_of_type("f32", 0, False) as writer:
        del writer["k"]
        writer["k"] = 0.1
    assert typed(reader) == ("f32", TENTH)


def test_a_frame_that_fails_gives_no_key_a_type(writer, reader):
    with pytest.raises(ValueError, match="declare"), writer.frame():
        writer["k"] = 1
        writer["k"] = 0.5
    writer["k"] = "text"
    writer.flush()
    assert typed(reader) == ("text", "text")


def test_threads_that_create_a_key_agree_on_its_type(writer):
    def count_refusals(value):
        refusals = 0
        for number in range(300):
            try:
                with writer.frame() if number % 2 else contextlib.nullcontext():
                    writer[f"k{number}"] = value
            except (TypeError, ValueError):
                refusals += 1
        return refusals

    with ThreadPoolExecutor(2) as pool:
        assert sum(pool.map(count_refusals, [1, "text"])) == 300


def test_a_declaration_changes_the_type_and_then_holds(bus, producer, reader):
    producer.put(1)
    producer.declare("k", "f32")
    producer.put(0.1)
    assert typed(reader) == ("f32", TENTH)
    bus.run("put", "k", 0, "--type", "u8")
    producer.put(2)
    assert typed(reader) == ("f32", 2)


def test_a_declaration_without_a_type_changes_no_type(bus, producer, reader):
    bus.run("put", "k", 0, "--type", "u8")
    producer.declare("k", depth=8)
    bus.run("put", "k", 0, "--type", "f32")
    producer.put(0.1)
    assert typed(reader) == ("f32", TENTH)


def test_a_writer_that_is_dropped_gives_its_bus_up():
    descriptors = len(os.listdir("/proc/self/fd"))
    snapbus.own().update(["k"], numpy.zeros(1))
    gc.collect()
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_dtypes_and_tuples(writer, reader):
    writer.declare("k", numpy.dtype([("x", "f4"), ("y", "u1")]))
    writer.declare("n", numpy.int16)
    writer.update({"k": collections.namedtuple("Named", "y x")(1, 2), "n": 3})
    with pytest.raises(ValueError, match="exactly the fields x, y"):
        writer["k"] = (1, 2, 3)
    writer.flush()
    assert (reader.sample("k").type, reader["k"].item()) == (POINT, (2, 1))
    assert reader.sample("n").type == "i16"


@pytest.mark.parametrize("is_owner", [True, False])
def test_asking_who_watches_takes_no_slot(idle, is_owner):
    if not is_owner:
        idle.serve("--max-slots", 4)
    with snapbus.own(max_slots=4) if is_owner else snapbus.connect() as writer:
        for number in range(8):
            assert not writer.watched(f"asked/{number}")
            writer[f"written/{number // 2}"] = number
        with snapbus.Reader() as reader, reader.watch("asked/*"):
            assert writer.watched("asked/9")
