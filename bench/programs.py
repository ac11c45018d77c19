"""Measures `load`, `dump --json` and an idle daemon, and prints JSON rows.

Run it where the programs are on the PATH: meson devenv -C build python3 ../bench/programs.py
"""

import contextlib
import itertools
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

FEW, MANY = 100_000, 1_000_000
ROUNDS = 5
IDLE_SECONDS = 20


class Cost(NamedTuple):
    seconds: float
    peak_kib: int  # resident, which includes what the program has read of the region


def report(scenario: str, unit: str, figure: float, **more: float) -> None:
    row = {"scenario": scenario, "subject": "snapbus", "unit": unit, "median": round(figure, 4)}
    print(json.dumps(row | more), flush=True)


@contextlib.contextmanager
def daemon(*flags: str) -> Iterator[Path]:
    with subprocess.Popen(["snapbusd", *flags], stderr=subprocess.DEVNULL) as process:
        try:
            subprocess.run(["snapbus", "status", "--wait", "10"], check=True, capture_output=True)
            yield Path(f"/proc/{process.pid}")
        finally:
            process.terminate()
    subprocess.run(["snapbus", "rm"], check=True)


def run(output: Path, *arguments: str) -> Cost:
    with output.open("w") as file:
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(["snapbus", *arguments], stdout=file).pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"snapbus {arguments[0]} failed")
    return Cost(seconds, usage.ru_maxrss)


def load_and_dump(folder: Path, keys: int) -> dict[str, Cost]:
    lines, output = folder / "in", folder / "out"
    with lines.open("w") as file:
        for number in range(keys):
            print(json.dumps({"key": f"k{number}", "type": "u64", "value": number}), file=file)
    with daemon("--max-slots", str(keys)):
        costs = {"load": run(output, "load", str(lines)), "dump": run(output, "dump", "--json")}
    check = f'[.slots[] | select(.key == "k\\(.value)")] | length == {keys}'
    subprocess.run(["jq", "-e", check, output], check=True, capture_output=True)
    return costs


def scale(folder: Path) -> None:
    """The sizes take turns, and a ratio is the median of the rounds' ratios to the smaller."""
    rounds = [{keys: load_and_dump(folder, keys) for keys in (FEW, MANY)} for _ in range(ROUNDS)]
    for verb, keys in itertools.product(("load", "dump"), (FEW, MANY)):
        seconds = median(each[keys][verb].seconds for each in rounds)
        ratio = median(each[keys][verb].seconds / each[FEW][verb].seconds for each in rounds)
        peak_kib = max(each[keys][verb].peak_kib for each in rounds)
        report(verb, "s", seconds, keys=keys, ratio=round(ratio, 2), peak_kib=peak_kib)


def idle() -> None:
    with daemon() as process:
        start_ns = int((process / "schedstat").read_text().split()[0])
        time.sleep(IDLE_SECONDS)
        used_ns = int((process / "schedstat").read_text().split()[0]) - start_ns
        sizes = re.findall(r"Rss(?:Anon|File):\s+(\d+)", (process / "status").read_text())
    report("idle", "% of a core", used_ns / IDLE_SECONDS / 1e7, rss_kib=sum(map(int, sizes)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix="snapbus-bench-") as scratch:
        os.environ["SNAPBUS_DIR"] = scratch
        scale(Path(scratch))
        idle()
