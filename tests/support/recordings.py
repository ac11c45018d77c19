"""Making recordings, and taking their blocks apart as docs/formats.md describes them."""

import json
import signal
import struct

from harness import FLIGHT, lines_of


def start_recording(bus, *arguments):
    recorder = bus.start("snapbus", "record", *arguments)
    recorder.err.expect("recording bus")
    return recorder


def record(bus, path, lines, *flags):
    """Records what a stopped recorder finds in history, and returns its report."""
    recorder = start_recording(bus, path, *flags)
    recorder.send_signal(signal.SIGSTOP)
    bus.load(*lines)
    recorder.terminate()
    recorder.send_signal(signal.SIGCONT)
    assert recorder.finish() == 0
    return recorder.err.rest()


def record_flight(bus, path, *flags):
    """Returns each line's key, type and value."""
    slots = [json.loads(line) for line in FLIGHT.read_text().splitlines()]
    recorder = start_recording(bus, path, *flags)
    deep = ({"depth": 2048} | slot if "uorb/" in slot["key"] else slot for slot in slots)
    bus.run("load", stdin=lines_of(*deep))
    assert recorder.stop() == 0
    assert "skipped 0" in recorder.err.rest()
    types = {}
    for slot in slots:
        types[slot["key"]] = slot.get("type") or types[slot["key"]]
        yield slot["key"], types[slot["key"]], slot["value"]


def exported(bus, *arguments):
    """The slots of each frame."""
    return [json.loads(line)["slots"] for line in bus.run("export", *arguments).splitlines()]


def blocks(data):
    """The kind, start and end of each block."""
    at = 32
    while at < len(data):
        kind, _, size = struct.unpack_from("4sIQ", data, at)
        yield kind, at, at + 40 + size
        at += 40 + size
