"""Draws the 64-byte results among snapbus-bench's rows: draw.py OUTPUT.svg <ROWS.jsonl"""

import json
import statistics
import sys

import matplotlib.pyplot as plt

PANELS = {
    "spin": "One way, to a spinning reader",
    "futex": "One way, to a sleeping reader",
    "read": "One read",
    "ingest": "One update, through a server",
}


def main() -> None:
    rows = [row for row in map(json.loads, sys.stdin) if row.get("size") == 64]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "snapbus"})
    figure, _ = plt.subplots(2, 2, figsize=(10, 5), layout="constrained")
    for axes, (scenario, title) in zip(figure.axes, PANELS.items(), strict=True):
        runs: dict[str, list[float]] = {}
        for row in rows:
            if row["scenario"] != scenario or "variant" in row or "readers" in row:
                continue
            if row["subject"] == "snapbus":
                runs["snapbus"] = [1]
                if "ratio" in row:
                    runs.setdefault("floor", []).append(1 / row["ratio"])
            elif row["subject"] != "floor":
                runs.setdefault(row["subject"], []).append(row["ratio_to_snapbus"])
        ratios = sorted((statistics.median(each), name) for name, each in runs.items())
        colours = ["#d9480f" if name == "snapbus" else "#868e96" for _, name in ratios]
        bars = axes.barh([name for _, name in ratios], [each for each, _ in ratios], color=colours)
        axes.bar_label(bars, fmt="%.2f", padding=3)
        axes.set(title=title, xlabel="time, as a multiple of snapbus's")
        axes.margins(x=0.15)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(sys.argv[1], metadata={"Date": None})


if __name__ == "__main__":
    main()
