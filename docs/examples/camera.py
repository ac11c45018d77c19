"""Publishes a VGA frame with its sensor's time, and reads it. Neither side copies the frame."""

import time
from typing import Any

import snapbus


def expose(image: Any) -> None:
    image[:] = 200, 100, 50


with snapbus.own() as writer, snapbus.Reader() as reader:
    writer.declare("camera", "u8[480][640][3]")
    exposed_ns = time.monotonic_ns() - 20_000_000
    writer.put_in_place("camera", expose, time_ns=exposed_ns)

    reader.prefault("camera")
    sample = reader.read_in_place("camera", lambda image: image[..., 0].mean())
    print(f"red is {sample.value:.0f}, {(time.monotonic_ns() - sample.time_ns) // 10**6} ms old")
