"""Measures the processor time of `snapbus serve` under viewers, and prints JSON rows.

It needs the Python package with NumPy, and the programs on the PATH.
"""

import contextlib
import json
import os
import selectors
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

import numpy
import snapbus

from programs import report

VIEWERS, KEYS, HERTZ, SECONDS = 50, 300, 30, 10
ROW = numpy.dtype([("tick", "u8"), ("position", "f4"), ("speed", "f4")])


def used_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def check(stream: bytes) -> int:
    """Returns the number of frames. Each has every key at one tick. The last may be cut."""
    frames = [line for line in stream.split(b"\n")[:-1] if line.startswith(b'data: {"generation"')]
    for line in frames:
        slots = json.loads(line[6:])["slots"]
        if len(slots) != KEYS or len({slot["value"]["tick"] for slot in slots}) != 1:
            raise SystemExit("a frame arrived damaged")
    return len(frames)


def measure(writer: snapbus.Writer, url: SplitResult, pid: int, viewers: int, groups: int) -> None:
    """Every key changes twice a frame. The viewers share `groups` sets of keys."""
    keys = [f"g{group}/k{number}" for group in range(groups) for number in range(KEYS)]
    rows = numpy.zeros(len(keys), ROW)
    writer.update(keys, rows)
    streams: list[list[bytes]] = [[] for _ in range(viewers)]
    with contextlib.ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for number, stream in enumerate(streams):
            end = stack.enter_context(socket.create_connection(("127.0.0.1", url.port)))
            path = (
                f"/api/watch?{url.query}&pattern=g{number % groups}/*&interval={10**6 // HERTZ}us"
            )
            end.sendall(f"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
            selector.register(end, selectors.EVENT_READ, (end, stream))
        start, used = time.monotonic(), used_seconds(pid)
        for tick in range(1, 2 * HERTZ * SECONDS + 1):
            rows["tick"] = tick
            rows["position"], rows["speed"] = numpy.random.random((2, len(keys)))
            writer.update(keys, rows)
            while (left := start + tick / HERTZ / 2 - time.monotonic()) > 0:
                for ready, _ in selector.select(left):
                    ready.data[1].append(ready.data[0].recv(1 << 20))
        share = (used_seconds(pid) - used) / (time.monotonic() - start)
    frames = min((check(b"".join(stream)) for stream in streams), default=0)
    more = {"viewers": viewers, "keys": len(keys), "frames_a_second": frames / SECONDS}
    report("serve", "% of a core", 100 * share, **more)


def main() -> None:
    command = ["snapbus", "serve", "--listen", "0"]
    with snapbus.own() as writer, subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        assert server.stdout
        url = urlsplit(server.stdout.readline().decode().strip())
        try:
            for viewers, groups in (0, 1), (VIEWERS, 1), (VIEWERS, VIEWERS):
                measure(writer, url, server.pid, viewers, groups)
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix="snapbus-bench-") as scratch:
        os.environ["SNAPBUS_DIR"] = scratch
        main()
