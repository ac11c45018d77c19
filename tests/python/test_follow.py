"""Following one key, through the log and through the key's history."""

import threading

import numpy
import pytest
import snapbus
from feeds import SMALL_LOG, drain

from harness import PATIENCE


def test_follow_gives_every_version_whatever_the_depth(writer, reader):
    writer.declare("k", "u32", depth=2)
    with reader.follow("k") as follower:
        for writer["k"] in range(100):
            pass
        del writer["k"]
        writer.flush()
        assert ([sample.value for sample in drain(follower)], follower.lost) == ([*range(100)], 0)
        threading.Timer(0.02, writer.update, [{"k": 100}]).start()
        assert follower.wait(PATIENCE).value == 100


def test_follow_starts_with_the_oldest_version_in_the_history(writer, reader):
    writer.declare("k", "u32", depth=4)
    for writer["k"] in range(1, 7):
        writer.flush()
    seen = [(sample.value, sample.skipped) for sample in drain(reader.follow("k"))]
    assert seen == [(3, 2), (4, 0), (5, 0), (6, 0)]


@pytest.mark.parametrize("depth, lost", [(4, 496), (512, 0)])
def test_follow_takes_from_the_history_what_the_log_has_lost(reader, depth, lost):
    with snapbus.own(log_size=SMALL_LOG) as writer, reader.follow("k") as follower:
        writer.declare("k", "u32", depth=depth)
        for rounds in (1, 2):
            for writer["k"] in range(500):
                pass
            assert [sample.value for sample in drain(follower)] == [*range(lost, 500)]
            assert follower.lost == rounds * lost


def test_follow_counts_large_values_that_a_deletion_took(reader):
    with snapbus.own(log_size=SMALL_LOG) as writer, reader.follow("k") as follower:
        writer["k"] = writer["k"] = bytes(2000)
        del writer["k"]
        writer["k"] = b"small"
        (sample,) = drain(follower)
        assert (sample.value, sample.skipped, follower.lost) == (b"small", 2, 2)


def test_follow_starts_again_on_a_new_bus(reader):
    with reader.follow("k") as follower:
        for number in range(2):
            with snapbus.own() as writer:
                writer["k"] = number
                assert follower.wait(PATIENCE).value == number
            snapbus.remove()


def test_an_array_that_follow_gives_is_writable(writer, reader):
    with reader.follow("k") as follower:
        writer["k"] = numpy.zeros(3)
        assert follower.wait(PATIENCE).value.flags.writeable
