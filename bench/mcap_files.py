"""Measures the conversion of a camera's recording to MCAP, and prints JSON rows.

It needs the Python package with its extra for ROS, and the programs on the PATH.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy
import snapbus
from mcap.reader import make_reader

from programs import daemon, report

RATE, FRAME_RATE = 1000, 30


def record(path: Path, seconds: int) -> None:
    """A VGA camera that sees noise, and a record at 1 kHz."""
    frames = numpy.random.default_rng(0).integers(0, 256, (8, 480, 640, 3), "u1")
    command = ["snapbus", "record", str(path)]
    with daemon(), subprocess.Popen(command, stderr=subprocess.PIPE) as recorder:
        assert recorder.stderr
        recorder.stderr.readline()
        with snapbus.connect() as writer:
            writer.declare("pose", "robot/Pose{n:u64,frame:text,position:f64[3],q:f64[4]}")
            start = time.monotonic()
            for n in range(seconds * RATE):
                time.sleep(max(start + n / RATE - time.monotonic(), 0))
                writer["pose"] = n, "map", [n, 2, 3], [0, 0, 0, 1]
                if n * FRAME_RATE % RATE < FRAME_RATE:
                    writer["camera"] = frames[n % len(frames)]
        recorder.terminate()
    if recorder.returncode:
        raise SystemExit("the recording has gaps")


def convert(source: Path, seconds: int) -> None:
    target = source.with_suffix(".mcap")
    start = time.perf_counter()
    converter = subprocess.Popen([sys.executable, "-m", "snapbus", "mcap", source, target])
    _, status, usage = os.wait4(converter.pid, 0)
    taken = time.perf_counter() - start
    with target.open("rb") as file:
        count = sum(1 for _ in make_reader(file, validate_crcs=True).iter_messages())
    if status or count != seconds * (RATE + FRAME_RATE):
        raise SystemExit(f"the file has {count} messages")
    growth = round(target.stat().st_size / source.stat().st_size, 4)
    report("mcap", "s", taken, recorded=seconds, growth=growth, peak_kib=usage.ru_maxrss)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm", prefix="snapbus-bench-") as buses,
        tempfile.TemporaryDirectory(prefix="snapbus-bench-") as files,
    ):
        os.environ["SNAPBUS_DIR"] = buses
        for length in 1, 10:
            record(Path(files, f"{length}.rec"), length)
            convert(Path(files, f"{length}.rec"), length)
