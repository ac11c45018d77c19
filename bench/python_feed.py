"""Measures Python on a feed of a million updates a second, as arrays, and prints a JSON row.

It needs the Python package with NumPy, and the program `ticker` on the PATH.
"""

import os
import subprocess
import tempfile
import time

import numpy
import snapbus

from programs import report

COUNT = 10_000_000


def follow(batches: snapbus.Batches) -> None:
    taken = 0
    while taken < COUNT:
        batch = batches.wait(10)
        if not isinstance(batch, snapbus.Batch):
            raise SystemExit(f"the feed has a gap after {taken} updates")
        expected = numpy.arange(taken, taken + len(batch), dtype="u8")
        if not (batch.rows["value"] == expected[:, None]).all():
            raise SystemExit("an update arrived damaged")
        taken += len(batch)


def main() -> None:
    pipe = subprocess.PIPE
    with subprocess.Popen(["ticker", str(COUNT)], stdin=pipe, stdout=pipe) as ticker:
        assert ticker.stdin
        assert ticker.stdout
        ticker.stdout.readline()
        with snapbus.Reader() as reader, reader.batches(type="u64[8]", start="now") as batches:
            start, used = time.monotonic(), time.process_time()
            ticker.stdin.write(b"\n")
            ticker.stdin.close()
            follow(batches)
            seconds = time.monotonic() - start
    share = (time.process_time() - used) / seconds
    report("python-feed", "updates/s", COUNT / seconds, share_of_a_core=round(share, 2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix="snapbus-bench-") as scratch:
        os.environ["SNAPBUS_DIR"] = scratch
        main()
