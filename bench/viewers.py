"""Measures the processor time of `snapbus serve` under viewers, and prints JSON rows.

It needs the Python package with NumPy, and the programs on the PATH.
"""

import contextlib
import http.client
import json
import os
import selectors
import socket
import subprocess
import tempfile
import threading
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


def publish_plots_and_camera(writer: snapbus.Writer, keys: list[str]) -> None:
    """Each key counts its ticks at 1 kHz, and a frame is filled with its number."""
    frame = numpy.zeros((480, 640, 3), numpy.uint8)
    start = time.monotonic()
    for tick in range(1000 * SECONDS):
        for key in keys:
            writer[key] = float(tick)
        if tick % (1000 // HERTZ) == 0:
            frame.fill(tick // (1000 // HERTZ) % 256)
            writer["camera"] = frame
        time.sleep(max(start + tick / 1000 - time.monotonic(), 0))


def measure_page(writer: snapbus.Writer, url: SplitResult, pid: int) -> None:
    """Asks as the page does, 25 times a second, for ten plots and a VGA camera."""
    keys = [f"plot/{number}" for number in range(10)]
    series = [[key, "", ""] for key in keys]
    question = {"id": "bench", "key": "camera", "wantsValue": True, "shown": "", "until": 0}
    question |= {"rows": 500, "length": 4000, "glances": [*keys, "camera"], "series": series}
    publisher = threading.Thread(target=publish_plots_and_camera, args=(writer, keys))
    connection = http.client.HTTPConnection("127.0.0.1", url.port)
    ticks: list[list[float]] = [[] for _ in keys]
    frames, start, used = 0, time.monotonic(), used_seconds(pid)
    publisher.start()
    for turn in range(1, 25 * (SECONDS + 1)):
        connection.request("POST", f"/api/page?{url.query}", json.dumps(question))
        data = connection.getresponse().read()
        reply = json.loads(data[-4 - int.from_bytes(data[-4:], "little") : -4])
        if "tag" in reply.get("value", {}):
            question["shown"] = reply["value"]["tag"]
            frames += 1
            if data.count(data[:1], 0, 480 * 640 * 3) != 480 * 640 * 3:
                raise SystemExit("a frame arrived damaged")
        count, offset = reply["samples"]["count"], reply["samples"]["start"]
        for _, value, _, form in numpy.frombuffer(data, "4f8", count, offset).tolist():
            ticks[reply["forms"][int(form)]["series"]].append(value)
        for asked, news in zip(series, reply["series"], strict=True):
            asked[2] = news["place"]
        if turn == 25 * SECONDS:
            share = (used_seconds(pid) - used) / (time.monotonic() - start)
        time.sleep(max(start + turn / 25 - time.monotonic(), 0))
    publisher.join()
    if any(each != [*range(1000 * SECONDS)] for each in ticks):
        raise SystemExit("a plot has not got every version")
    report("page", "% of a core", 100 * share, frames_a_second=frames / SECONDS)


def main() -> None:
    command = ["snapbus", "serve", "--listen", "0"]
    with snapbus.own() as writer, subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        assert server.stdout
        url = urlsplit(server.stdout.readline().decode().strip())
        try:
            measure_page(writer, url, server.pid)
            for viewers, groups in (0, 1), (VIEWERS, 1), (VIEWERS, VIEWERS):
                measure(writer, url, server.pid, viewers, groups)
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix="snapbus-bench-") as scratch:
        os.environ["SNAPBUS_DIR"] = scratch
        main()
