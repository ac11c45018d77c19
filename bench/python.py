"""Measures the Python binding beside redis-py, iceoryx2 and NumPy, and prints JSON rows.

It needs redis-server and snapbusd on the PATH, and: pip install . numpy 'redis[hiredis]' iceoryx2
"""

import contextlib
import ctypes
import functools
import importlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy
import snapbus

ROUNDS = 500
VALUE = bytes(range(64))
TABLE_ROWS = 10_000
QUOTE = numpy.dtype([("bid", "f8"), ("ask", "f8"), ("size", "u8"), ("time", "i8")])


def compare(
    scenario: str, size: int, batch: int, expected: Any, subjects: dict[str, Callable[[], Any]]
) -> None:
    """The subjects take turns, and ratios are to the first. Values are checked off the clock."""
    times: dict[str, list[float]] = {name: [] for name in subjects}
    for _ in range(ROUNDS):
        for name, read in subjects.items():
            read()
            start = time.perf_counter_ns()
            results = [read() for _ in range(batch)]
            times[name].append((time.perf_counter_ns() - start) / batch)
            if any(bytes(result) != bytes(expected) for result in results):
                raise SystemExit(f"{name} gave a wrong value")
            del results
    report(scenario, size, times)


def report(scenario: str, size: int, times: dict[str, list[float]]) -> None:
    base = next(iter(times))
    for name, rounds in times.items():
        ratio = statistics.median(a / b for a, b in zip(rounds, times[base], strict=True))
        row = {"scenario": scenario, "subject": name, "size": size, "unit": "ns"}
        row |= {"median": round(statistics.median(rounds), 1)}
        row |= {"p99": round(statistics.quantiles(rounds, n=100)[-1], 1)}
        print(json.dumps(row | {"ratio": round(ratio, 3), "ratio_to": base}), flush=True)


@contextlib.contextmanager
def redis_client(folder: str) -> Iterator[Any]:
    path = f"{folder}/redis.sock"
    command = ["redis-server", "--port", "0", "--unixsocket", path, "--save", "", "--dir", folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while not os.path.exists(path) and server.poll() is None:
                time.sleep(0.01)
            redis = importlib.import_module("redis")
            client = redis.Redis(unix_socket_path=path, single_connection_client=True)
            client.set("value", VALUE)
            yield client
        finally:
            server.terminate()


@contextlib.contextmanager
def iceoryx2_get(folder: str) -> Iterator[Callable[[], Any]]:
    iox2 = importlib.import_module("iceoryx2")
    iox2.set_log_level(iox2.LogLevel.Error)

    class Value(ctypes.Structure):
        _fields_ = [("data", ctypes.c_uint8 * len(VALUE))]

    config = iox2.config.default()
    config.global_cfg.root_path = iox2.Path.new(folder)
    prefix = f"snapbus-bench-{os.getpid()}."
    config.global_cfg.prefix = iox2.FileName.new(prefix)
    node = iox2.NodeBuilder.new().config(config).create(iox2.ServiceType.Ipc)
    key = ctypes.c_uint64(0)
    service = (
        node.service_builder(iox2.ServiceName.new(f"snapbus-bench-{os.getpid()}"))
        .blackboard_creator(ctypes.c_uint64)
        .add(key, Value.from_buffer_copy(VALUE))
        .create()
    )
    entry = service.reader_builder().create().entry(key, Value)
    try:
        yield lambda: entry.get().data
    finally:
        # iceoryx2 makes this outside its directory, and leaves it.
        for path in Path("/dev/shm").glob(f"{prefix}*global_mgmt"):
            path.unlink()


def measure_tables(writer: snapbus.Writer, reader: snapbus.Reader, redis: Any) -> None:
    """Each round writes new values, and checks them in what each subject has read."""
    keys = [f"q/{number:05}" for number in range(TABLE_ROWS)]
    rows = numpy.zeros(TABLE_ROWS, QUOTE)
    writer.update(keys, rows)
    table = reader.table("q/*")
    writes: dict[str, list[float]] = {"snapbus": [], "redis": []}
    reads: dict[str, list[float]] = {"snapbus": [], "snapbus, 200 changed": [], "redis": []}
    chance = numpy.random.default_rng(1)

    def timed(times: list[float], call: Callable[[], Any]) -> Any:
        start = time.perf_counter_ns()
        result = call()
        times.append(time.perf_counter_ns() - start)
        return result

    def mset() -> None:
        redis.mset(dict(zip(keys, rows.view(f"V{QUOTE.itemsize}").tolist(), strict=True)))

    def mget() -> Any:
        return numpy.frombuffer(b"".join(redis.mget(keys)), QUOTE)

    def check(name: str, values: Any) -> None:
        if not numpy.array_equal(values, rows):
            raise SystemExit(f"{name} gave a wrong value")

    for _ in range(ROUNDS // 5):
        rows["bid"] = chance.random(TABLE_ROWS)
        timed(writes["snapbus"], lambda: writer.update(keys, rows))
        timed(writes["redis"], mset)
        timed(reads["snapbus"], table.refresh)
        check("snapbus", table.values)
        check("redis", timed(reads["redis"], mget))
        few = chance.choice(TABLE_ROWS, 200, replace=False)
        rows["time"][few] += 1
        with writer.frame():
            for row in few:
                writer[keys[row]] = rows[row]
        timed(reads["snapbus, 200 changed"], table.refresh)
        check("snapbus", table.values)
    report("python-table-write", rows.nbytes, writes)
    report("python-table-read", rows.nbytes, reads)


def measure_assignments(writer: snapbus.Writer, reader: snapbus.Reader, variant: str) -> None:
    batch = range(200)
    for name, value, size in [("float", 1.5, 8), ("bytes", VALUE, len(VALUE))]:
        times: dict[str, list[float]] = {"read": [], f"assignment, {variant}": []}
        for _ in range(ROUNDS):
            start = time.perf_counter_ns()
            for _ in batch:
                writer[name] = value
            written = time.perf_counter_ns()
            writer.flush()
            flushed = time.perf_counter_ns()
            for _ in batch:
                result = reader[name]
            times["read"].append((time.perf_counter_ns() - flushed) / len(batch))
            times[f"assignment, {variant}"].append((written - start) / len(batch))
            if result != value:
                raise SystemExit("a read gave a wrong value")
        report("python-assign", size, times)


def measure_producer() -> None:
    with subprocess.Popen(["snapbusd", "--bus", "served"], stderr=subprocess.DEVNULL) as daemon:
        try:
            writer, reader = (
                snapbus.connect("served", lazy=True),
                snapbus.Reader("served", lazy=True),
            )
            with writer, reader:
                measure_assignments(writer, reader, "producer")
        finally:
            daemon.terminate()


def measure(folder: str, writer: snapbus.Writer, reader: snapbus.Reader) -> None:
    writer["value"] = VALUE
    writer["array"] = numpy.frombuffer(VALUE, "f8")
    with redis_client(folder) as client, iceoryx2_get(folder) as iceoryx2:
        redis = functools.partial(client.get, "value")
        small = {"snapbus": lambda: reader["value"], "snapbus, f64[8]": lambda: reader["array"]}
        compare("python-read", 64, 200, VALUE, small | {"redis": redis, "iceoryx2": iceoryx2})
        measure_tables(writer, reader, client)
    measure_assignments(writer, reader, "owner")

    writer["image"] = image = numpy.random.default_rng(1).random((512, 512), "f4")

    def copy_to(target: Any) -> Any:
        numpy.copyto(target, image)
        return target

    target = numpy.empty_like(image)
    large: dict[str, Callable[[], Any]] = {
        "numpy.copyto": functools.partial(copy_to, numpy.empty_like(image)),
        "snapbus, read_into": lambda: reader.read_into("image", target).value,
        "snapbus, new array": lambda: reader["image"],
    }
    compare("python-array", image.nbytes, 1, image, large)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix="snapbus-bench-") as scratch:
        os.environ["SNAPBUS_DIR"] = scratch
        with snapbus.own() as owner, snapbus.Reader() as mapping:
            measure(scratch, owner, mapping)
        measure_producer()
