"""Measures export, replay and seeking on recordings of two sizes, and prints JSON rows.

It needs 1.2 GiB in the temporary folder. Run it where the programs are on the PATH:
meson devenv -C build python3 ../bench/recordings.py
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from programs import Cost, daemon, report, run

ROUNDS = 3
KEYS, BATCH = 100, 10_000
SMALL, LARGE = 10, 100  # batches
SLOT = {"type": "char[1000]"}


def record(path: Path, batches: int) -> None:
    """A million versions of 1,000 bytes make 1 GiB."""
    lines = path.with_suffix(".jsonl")
    with lines.open("w") as file:
        for number in range(BATCH):
            slot = SLOT | {"key": f"k{number % KEYS}", "value": f"{number:01000}"}
            print(json.dumps(slot), file=file)
    command = ["snapbus", "record", str(path)]
    with daemon(), subprocess.Popen(command, stderr=subprocess.PIPE) as recorder:
        assert recorder.stderr
        recorder.stderr.readline()
        for _ in range(batches):
            subprocess.run(["snapbus", "load", lines], check=True)
        recorder.terminate()
        recorder.wait()
    lines.unlink()


def ask(*arguments: str | Path) -> str:
    return subprocess.check_output(["snapbus", *arguments], text=True)


def measure(path: Path, batches: int) -> dict[str, Cost]:
    about = json.loads(ask("info", "--json", path))
    if about["count"] != batches * BATCH:
        raise SystemExit(f"{about['skipped']} versions were skipped")
    late = f"{(about['end_ns'] - about['start_ns']) * 0.99:.0f}ns"
    nowhere = Path(os.devnull)
    costs = {"read": run(nowhere, "info", str(path)), "export": run(nowhere, "export", str(path))}
    for name, flags in {"replay": [], "seek": ["--from", late, "--to", late]}.items():
        with daemon():
            costs[name] = run(nowhere, "replay", str(path), "--speed", "max", *flags)
            status = json.loads(ask("status", "--json"))
        if status["slots"] != KEYS or (not flags and status["generation"] != about["frames"]):
            raise SystemExit(f"the {name} left the wrong state")
    return costs


def main(folder: Path) -> None:
    """The sizes take turns, and a ratio is the median of the rounds' ratios."""
    paths = {batches: folder / f"{batches}.rec" for batches in (SMALL, LARGE)}
    for batches, path in paths.items():
        record(path, batches)
    rounds = [{size: measure(path, size) for size, path in paths.items()} for _ in range(ROUNDS)]
    for verb in ("read", "export", "replay", "seek"):
        for size, path in paths.items():
            base = (size, "read") if verb == "seek" else (SMALL, verb)
            ratio = median(r[size][verb].seconds / r[base[0]][base[1]].seconds for r in rounds)
            seconds = median(r[size][verb].seconds for r in rounds)
            peak_kib = max(r[size][verb].peak_kib for r in rounds)
            bytes_ = path.stat().st_size
            report(verb, "s", seconds, size=bytes_, ratio=round(ratio, 3), peak_kib=peak_kib)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm", prefix="snapbus-bench-") as buses,
        tempfile.TemporaryDirectory(prefix="snapbus-bench-") as files,
    ):
        os.environ["SNAPBUS_DIR"] = buses
        main(Path(files))
