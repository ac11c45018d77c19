"""As messages.cpp."""

import sys

import snapbus

_, source, target = sys.argv
with snapbus.Reader() as reader, snapbus.connect() as writer:
    for name in ("JointState", "Path", "DiagnosticArray"):
        sample = reader.sample(f"{source}/{name}")
        message = sample.value
        message["header"]["frame_id"] += "+"
        writer.declare(f"{target}/{name}", sample.type)
        writer[f"{target}/{name}"] = message
