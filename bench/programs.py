"""Measures `load`, `dump --json` and an idle daemon, and prints JSON rows.

Run it where the programs are on the PATH: meson devenv -C build python3 ../bench/programs.py
"""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

IDLE_SECONDS = 20


def report(scenario: str, unit: str, figure: float, **more: int) -> None:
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


def run(keys: int, output: Path, *arguments: str) -> None:
    """The memory is the peak resident size, which includes what it has read of the region."""
    with output.open("w") as file:
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(["snapbus", *arguments], stdout=file).pid, 0)
    if status:
        raise SystemExit(f"snapbus {arguments[0]} failed")
    report(arguments[0], "s", time.perf_counter() - start, keys=keys, peak_kib=usage.ru_maxrss)


def load_and_dump(folder: Path, keys: int) -> None:
    with (folder / "in").open("w") as file:
        for number in range(keys):
            print(json.dumps({"key": f"k{number}", "type": "u64", "value": number}), file=file)
    with daemon("--max-slots", str(keys)):
        run(keys, folder / "out", "load", str(folder / "in"))
        run(keys, folder / "out", "dump", "--json")
    check = f'[.slots[] | select(.key == "k\\(.value)")] | length == {keys}'
    subprocess.run(["jq", "-e", check, folder / "out"], check=True, capture_output=True)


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
        for count in (100_000, 1_000_000):
            load_and_dump(Path(scratch), count)
        idle()
