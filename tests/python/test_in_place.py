"""Values in place, given times and the wake interval."""

import sys
import time

import numpy
import pytest
import snapbus

from harness import ROOT


def test_a_value_is_filled_and_read_where_it_lies_with_its_time(writer, reader):
    writer.declare("image", "u8[4][6][3]")
    exposed_ns = time.monotonic_ns() - 10**8
    writer.put_in_place("image", lambda image: image.fill(7) or image, time_ns=exposed_ns)
    writer.flush()
    reader.prefault("image")
    sample = reader.read_in_place("image", lambda a: (a.shape, int(a.sum()), a.flags.writeable))
    assert (sample.value, sample.version) == (((4, 6, 3), 7 * 72, False), 1)
    assert abs(sample.time_ns - exposed_ns) < 10**6


@pytest.mark.parametrize("type_, expected", [("f32[][2]", [[1, 1]] * 3), ("bytes", [1, 1, 1])])
def test_a_type_that_varies_takes_a_length(writer, reader, type_, expected):
    writer.declare("k", type_)
    with pytest.raises(TypeError, match="needs a length"):
        writer.put_in_place("k", print)
    writer.put_in_place("k", lambda view: numpy.asarray(view).fill(1), length=3)
    writer.flush()
    assert reader.read_in_place("k", lambda view: view.tolist()).value == expected


def test_a_fill_that_raises_commits_nothing_and_leaves_the_writer_free(writer, reader):
    writer["k"] = numpy.ones(4)

    def fill(array):
        array[0] = 5
        raise LookupError

    with pytest.raises(LookupError) as caught:
        writer.put_in_place("k", fill)
    writer.flush()
    assert (reader["k"].tolist(), caught.type) == ([1] * 4, LookupError)
    with pytest.raises(AttributeError) as caught:
        writer.put_in_place("k", lambda array: array.fil(1))
    with pytest.raises(TypeError, match="declare"):
        writer.put_in_place("new", fill)
    writer.flush()


def test_a_kept_array_can_harm_no_value(writer, reader):
    writer["k"] = numpy.ones(4)
    writer.flush()
    kept = []
    with pytest.raises(BufferError, match="kept"):
        writer.put_in_place("k", kept.append)
    kept[0][:] = 9
    with pytest.raises(BufferError):
        writer["other"] = 1
    kept.clear()
    writer["other"] = 1
    writer.flush()
    assert (reader["k"].tolist(), reader["other"]) == ([1] * 4, 1)
    with pytest.raises(BufferError):
        writer.put_in_place("k", kept.append)
    with pytest.raises(BufferError, match="closes only"):
        writer.close()
    kept[0][:] = 9
    assert reader["k"].tolist() == [1] * 4


def test_a_kept_view_stays_readable_after_its_bus_and_its_reader(reader):
    kept = []
    with snapbus.own() as writer:
        writer["k"] = numpy.ones(4)
        with pytest.raises(BufferError):
            reader.read_in_place("k", lambda array: array[1:])
        with pytest.raises(BufferError):
            reader.read_in_place("k", kept.append)
    snapbus.remove()
    with snapbus.own() as writer:
        writer["k"] = numpy.full(4, 2.0)
    assert reader.read_in_place("k", sum).value == 8
    with pytest.raises(KeyError):
        reader.read_in_place("absent", sum)
    reader.close()
    assert kept[0].tolist() == [1] * 4
    with pytest.raises(ValueError, match="closed"):
        reader.read_in_place("k", sum)


def test_a_read_in_place_moves_with_its_reader_from_a_bus_whose_files_were_deleted(idle, reader):
    for number in (1, 2):
        with snapbus.own() as writer:
            writer["k"] = number
        assert reader.read_in_place("k", int).value == number
        for path in idle.folder.iterdir():
            path.unlink()


def test_what_came_of_overwritten_bytes_is_dropped(reader):
    def look(value):
        seen = int(value)
        if laps.pop():
            for number in range(1, 5):
                writer["k"] = number
            raise ZeroDivisionError
        return seen

    with snapbus.own() as writer:
        writer["k"] = 0
        laps = [False, True]
        assert reader.read_in_place("k", look).value == 4
        laps = [True] * 8
        with pytest.raises(BlockingIOError, match="depth"):
            reader.read_in_place("k", look)


def test_a_given_time_needs_a_frame_and_the_monotonic_clock(writer, reader):
    then_ns = time.monotonic_ns() - 10**9
    writer.put("k", 1.5, time_ns=then_ns)
    writer.flush()
    assert abs(reader.sample("k").time_ns - then_ns) < 10**6
    with pytest.raises(RuntimeError, match="frame"):
        writer.set_time(then_ns)
    with pytest.raises(ValueError, match="wall clock"):
        writer.put("k", 2.5, time_ns=time.time_ns())


def test_a_wake_interval_wakes_once_for_many_commits(reader):
    with snapbus.own(wake_interval=1) as writer, reader.watch("k") as watch:
        for number in range(100):
            with pytest.raises(TimeoutError):
                while True:
                    watch.wait(0)
            writer["k"] = number
        assert reader.status().wakes < 50


def test_the_camera_example(idle):
    output = idle.execute(sys.executable, ROOT / "docs/examples/camera.py").stdout.split()
    assert output[2] == b"200,"
    assert int(output[3]) >= 20
