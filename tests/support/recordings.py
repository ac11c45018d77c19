"""Making recordings, and taking their bundles apart as docs/formats.md describes them."""

import json
import os
import signal
import struct
from datetime import UTC, datetime

from harness import FLIGHT


def start_recording(bus, *arguments):
    recorder = bus.start("snapbus", "record", *arguments)
    recorder.err.expect("recording bus")
    return recorder


def suspend(process):
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


def record(bus, path, lines, *flags, status=0):
    """Records what a recorder finds that is suspended meanwhile, and returns its report."""
    recorder = start_recording(bus, path, *flags)
    suspend(recorder)
    bus.load(*lines)
    recorder.terminate()
    recorder.send_signal(signal.SIGCONT)
    assert recorder.finish() == status, recorder.err.rest()
    return recorder.err.rest()


def record_flight(bus, path, *flags):
    """Returns each line's key, type and value."""
    slots = [json.loads(line) for line in FLIGHT.read_text().splitlines()]
    record(bus, path, slots, *flags)
    types = {}
    for slot in slots:
        types[slot["key"]] = slot.get("type") or types[slot["key"]]
        yield slot["key"], types[slot["key"]], slot["value"]


def exported(bus, *arguments):
    """The slots of each frame."""
    return [json.loads(line)["slots"] for line in bus.run("export", *arguments).splitlines()]


def bundles(data):
    """The kind, start and end of each bundle."""
    at = 32
    while at < len(data):
        kind, _, size = struct.unpack_from("4sIQ", data, at)
        yield kind, at, at + 40 + size
        at += 40 + size


def counting(count, key="n", start=1):
    numbers = range(start, start + count)
    return [{"key": key, "type": "u32", "value": number} for number in numbers]


def numbers_in(frames, key="n"):
    return [slot.get("value") for slots in frames for slot in slots if slot["key"] == key]


def info(bus, *arguments):
    return json.loads(bus.run("info", "--json", *arguments))


def date(time_ns):
    return f"{datetime.fromtimestamp(time_ns // 10**9, UTC):%FT%T}.{time_ns % 10**9:09}Z"
