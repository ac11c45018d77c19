"""Draws the 64-byte results among snapbus-bench's rows: draw.py OUTPUT.svg <ROWS.jsonl"""

import json
import statistics
import sys
from typing import Any

import matplotlib.pyplot as plt

Row = dict[str, Any]

# Each title has its rows' scenario, variant and number of keys. None stands for any number.
PANELS = {
    "Every update among 10,000 keys: latency": ("feed", "paced", 10000),
    "Every update among 10,000 keys: flat out": ("feed", "flat out", 10000),
    "One key, to a spinning reader": ("spin", None, None),
    "One key, to a sleeping reader": ("futex", None, None),
    "One read": ("read", None, None),
    "One update, through a server": ("ingest", None, None),
}


def select(rows: list[Row], scenario: str, variant: str | None, keys: int | None) -> list[Row]:
    return [
        row
        for row in rows
        if row["scenario"] == scenario
        and row.get("variant") == variant
        and keys in (None, row.get("keys"))
        and "readers" not in row
    ]


def ratios_to_snapbus(rows: list[Row]) -> list[tuple[float, str]]:
    """Gives each subject's median over the runs, with the fastest subject first."""
    runs: dict[str, list[float]] = {}
    for row in rows:
        if row["subject"] == "snapbus":
            runs["snapbus"] = [1]
            if "ratio" in row:
                runs.setdefault("floor", []).append(1 / row["ratio"])
        elif "ratio_to_snapbus" in row:
            runs.setdefault(row["subject"], []).append(row["ratio_to_snapbus"])
    return sorted((statistics.median(each), name) for name, each in runs.items())


def main() -> None:
    rows = [row for row in map(json.loads, sys.stdin) if row.get("size") == 64]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "snapbus"})
    figure, _ = plt.subplots(3, 2, figsize=(10, 7.5), layout="constrained")
    for axes, (title, choice) in zip(figure.axes, PANELS.items(), strict=True):
        ratios = ratios_to_snapbus(select(rows, *choice))
        colours = ["#d9480f" if name.startswith("snapbus") else "#868e96" for _, name in ratios]
        bars = axes.barh([name for _, name in ratios], [each for each, _ in ratios], color=colours)
        axes.bar_label(bars, fmt="%.2f", padding=3)
        axes.set(title=title, xlabel="time, as a multiple of snapbus's")
        axes.margins(x=0.15)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(sys.argv[1], metadata={"Date": None})


if __name__ == "__main__":
    main()
