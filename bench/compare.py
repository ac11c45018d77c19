"""Compares two files of snapbus-bench's JSON rows: compare.py BEFORE.jsonl AFTER.jsonl

Each figure is AFTER's as a multiple of BEFORE's. A file may hold several runs, whose median counts.
The last column compares the rows' ratios to their bases, which vary less between runs than times.
"""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

Runs = list[dict[str, Any]]

NAMES = ("scenario", "subject", "variant")
COUNTS = ("size", "keys", "readers", "rate", "patterns", "claims", "producers")
FIGURES = ("median", "p99", "ratio")


def load(path: str) -> dict[str, Runs]:
    rows: dict[str, Runs] = {}
    for row in map(json.loads, Path(path).read_text().splitlines()):
        parts = [row[name] for name in NAMES if name in row]
        parts += [f"{name} {row[name]}" for name in COUNTS if name in row]
        rows.setdefault(", ".join(parts), []).append(row)
    return rows


def multiple(before: Runs, after: Runs, figure: str) -> str:
    if figure not in before[0] or figure not in after[0]:
        return ""
    old = statistics.median(row[figure] for row in before)
    new = statistics.median(row[figure] for row in after)
    return f"{new / old:.2f}" if old else ""


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    before = load(sys.argv[1])
    after = load(sys.argv[2])
    labels = [label for label in after if label in before]
    if not labels:
        sys.exit("The two files have no row in common.")
    width = max(map(len, labels))
    print(" " * width, *(f"{figure:>7}" for figure in FIGURES))
    for label in labels:
        multiples = (multiple(before[label], after[label], figure) for figure in FIGURES)
        print(label.ljust(width), *(f"{each:>7}" for each in multiples))


if __name__ == "__main__":
    main()
