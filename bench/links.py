"""Measures the bridge through a throttling proxy, and prints JSON rows.

It needs the Python package, and the programs and nats-server on the PATH. It takes three minutes.
"""

import contextlib
import itertools
import os
import random
import re
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from statistics import median

import snapbus

from programs import report
from proxy import Proxy

SECONDS_OF_DATA, KEYS = 30, 100
LAG_SECONDS, FRAMES_A_SECOND = 10, 5  # the link carries that many, and gets five times as many


@contextlib.contextmanager
def running(*command: str) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def bridged(side: str, rate: int) -> Iterator[tuple[Proxy, snapbus.Reader]]:
    """Mirrors the bus "source", with that side behind a link of that rate in both directions."""
    with contextlib.ExitStack() as stack:
        stack.callback(snapbus.remove, "mirror")
        server = stack.enter_context(running("nats-server", "-a", "127.0.0.1", "-p", "-1"))
        found = (re.search(r"connections on .*:(\d+)$", line) for line in server.stderr or ())
        port = int(next(filter(None, found))[1])
        proxy = stack.enter_context(contextlib.closing(Proxy(port, rate, rate)))
        stack.enter_context(running("snapbusd", "--bus", "mirror"))
        wait = ["snapbus", "--bus", "mirror", "status", "--wait", "10"]
        subprocess.run(wait, check=True, capture_output=True)
        for way, bus in {"export": "source", "import": "mirror"}.items():
            url = f"nats://127.0.0.1:{proxy.port if way == side else port}"
            stack.enter_context(running("snapbus", "--bus", bus, "bridge", way, "--server", url))
        yield proxy, stack.enter_context(snapbus.Reader("mirror"))


def transfer(writer: snapbus.Writer, side: str, rate: int) -> None:
    """Random bytes, which do not compress. The ratios are to the link's own time and bytes."""
    size = SECONDS_OF_DATA * rate
    values = {f"k{number}": random.randbytes(size // KEYS) for number in range(KEYS)}
    writer.update(values)
    with bridged(side, rate) as (proxy, mirror):
        start = time.monotonic()
        while "k0" not in mirror:
            time.sleep(0.01)
        seconds = time.monotonic() - start
        if any(mirror[key] != value for key, value in values.items()):
            raise SystemExit("the mirror differs")
        ratios = {
            "ratio": seconds / SECONDS_OF_DATA,
            "bytes_ratio": sum(proxy.bytes.values()) / size,
        }
    report(f"transfer, slow {side}er", "s", seconds, rate=rate, **ratios)


def lag(writer: snapbus.Writer, side: str, rate: int) -> None:
    """How far the mirror is behind, in frames' transfer times, and the error of its ages."""
    lags, errors = [], []
    with bridged(side, rate) as (_, mirror):
        for tick in range(LAG_SECONDS * FRAMES_A_SECOND * 5):
            noise = random.randbytes(rate // FRAMES_A_SECOND)
            writer["v"] = struct.pack("q", time.monotonic_ns()) + noise
            time.sleep(1 / FRAMES_A_SECOND / 5)
            if tick > 10 * FRAMES_A_SECOND:
                sample = mirror.sample("v")
                (sent_ns,) = struct.unpack_from("q", sample.value)
                lags.append((time.monotonic_ns() - sent_ns) / 1e9 * FRAMES_A_SECOND)
                errors.append((sent_ns - sample.time_ns) / 1e6)
    report(f"lag, slow {side}er", "frames", median(lags), rate=rate, max=max(lags))
    report(f"too old, slow {side}er", "ms", median(errors), min=min(errors), max=max(errors))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix="snapbus-bench-") as scratch:
        os.environ["SNAPBUS_DIR"] = scratch
        for measure, side, rate in itertools.product(
            (lag, transfer), ("export", "import"), (60_000, 1_000_000)
        ):
            with snapbus.own("source") as source:
                measure(source, side, rate)
            snapbus.remove("source")
