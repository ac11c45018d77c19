"""What watches cost and tell, and readers in other processes."""

import multiprocessing
import operator
import os
import pickle
import signal
import threading
import time
from pathlib import Path

import numpy
import pytest
import snapbus


def private_bytes():
    _, resident, shared, *_ = map(int, Path("/proc/self/statm").read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.parametrize("values, most", [(True, 1.3), (False, 0.1)])
def test_a_viewer_holds_one_copy_or_none_and_four_descriptors(bus, reader, values, most):
    image = numpy.ones(1 << 20, "f4")
    with snapbus.connect() as writer:
        writer["image"] = image
    memory, descriptors = private_bytes(), len(os.listdir("/proc/self/fd"))
    watches = [reader.watch("image", values=values) for _ in range(20)]
    frames = [watch.wait() for watch in watches]
    assert all(frame["image"][-1] == 1 if values else frame["image"] is None for frame in frames)
    assert private_bytes() - memory < most * 20 * image.nbytes
    assert len(os.listdir("/proc/self/fd")) - descriptors <= 4 * 20


@pytest.mark.parametrize("kind", [bytes, numpy.array])
def test_a_large_value_outlives_refreshes_and_comes_again_when_stale(writer, reader, kind):
    writer.declare("k", "bytes" if kind is bytes else "i64[]", max_age=0.1)
    writer["k"] = kind([1] * 70000)
    with reader.watch("k", stale=True) as watch:
        first = watch.wait(5).sample("k")
        assert first.stale or watch.wait(5)["k"][-1] == 1
        for length in (70000, 3, 90000, 80000):
            writer["k"] = kind([2] * length)
            writer.flush()
            watch.snapshot.refresh()
            assert [*watch.snapshot["k"]] == [2] * length
    assert [*pickle.loads(pickle.dumps(first)).value] == [*first.value] == [1] * 70000


def test_a_watch_tells_of_the_writer(idle, reader):
    with reader.watch("k", writer=True) as watch:
        assert watch.wait(5).writer_alive is False
        for _ in range(2):
            idle.serve()
            assert watch.wait(5).writer_alive is True
            idle.run("put", "k", "x")
            assert watch.wait(5).writer_alive is None
            idle.daemon.crash()
            assert watch.wait(5).writer_alive is False


def test_opening_a_watch_lets_other_threads_run(bus, reader):
    reader.status()
    bus.daemon.send_signal(signal.SIGSTOP)
    thread = threading.Thread(target=reader.watch)
    thread.start()
    turns = 0
    while thread.is_alive():
        turns += 1
        time.sleep(0.001)
    assert turns > 3


def test_a_reader_goes_to_a_spawned_worker():
    with snapbus.own("named") as writer, multiprocessing.get_context("spawn").Pool(1) as pool:
        writer["k"] = 7
        assert pool.apply(operator.getitem, (snapbus.Reader("named"), "k")) == 7
