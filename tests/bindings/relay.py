"""As relay.cpp."""

import sys

import numpy
import snapbus

_, source, target = sys.argv
with snapbus.Reader() as reader, snapbus.connect() as writer:
    sample, cloud = reader[f"{source}/sample"].copy(), reader[f"{source}/cloud"]
    sample["t"] += sample["id"]
    sample["mode"] = 9 if sample["mode"] == -1 else -1
    sample["name"] = bytes([sample["name"][0] + 1]) + sample["name"][1:]
    sample["corners"][1]["seen"] ^= True
    sample["grid"][1][0] -= 1
    added = [sample["corners"][1]["x"], cloud["id"], cloud["points"][0][2]]
    points = numpy.vstack([cloud["points"], added])
    for name in ("sample", "cloud"):
        writer.declare(f"{target}/{name}", reader.sample(f"{source}/{name}").type)
    writer[f"{target}/sample"] = sample
    writer[f"{target}/cloud"] = {"t": cloud["t"], "id": cloud["id"], "points": points}
    writer.flush()
