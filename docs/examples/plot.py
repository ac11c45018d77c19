"""Plots a key live, at display cadence: python3 plot.py machine/cpu busy_percent"""

import argparse
import collections
import contextlib
import os

import matplotlib.pyplot as plt
import numpy
import snapbus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("key")
    parser.add_argument("field", nargs="?", help="of a record; an array shows its first element")
    parser.add_argument("--save", metavar="FILE", help="write a picture after five frames, and end")
    arguments = parser.parse_args()

    figure, axes = plt.subplots()
    axes.set(title=arguments.key, xlabel="seconds ago", ylabel=arguments.field)
    (line,) = axes.plot([], [])
    points: collections.deque[tuple[int, float]] = collections.deque(maxlen=600)

    with snapbus.Reader(lazy=True) as reader, reader.watch(arguments.key) as watch:
        while plt.get_fignums() and not (arguments.save and len(points) == 5):
            with contextlib.suppress(TimeoutError, KeyError):  # no change, or a deleted key
                sample = watch.wait(timeout=0).sample(arguments.key)
                value = sample.value[arguments.field] if arguments.field else sample.value
                points.append((sample.time_ns, numpy.ravel(value)[0]))
                times, values = numpy.transpose(points)
                line.set_data((times - times[-1]) / 1e9, values)
                axes.relim()
                axes.autoscale_view()
            plt.pause(1 / 30)  # the window sets the pace, and versions in between are skipped
    if arguments.save:
        os.umask(0o077)  # the picture shows values of a bus that may be private
        if os.path.isfile(arguments.save):  # an old file would keep its mode
            os.remove(arguments.save)
        figure.savefig(arguments.save)


if __name__ == "__main__":
    main()
