"""Enums, and arrays that vary."""

import numpy
import pytest

CLOUD = "{t:u64,mode:u8(idle,driving),points:f32[][3]}"


@pytest.mark.parametrize("length", [0, 1, 500])
def test_the_length_follows_the_value(writer, reader, length):
    points = numpy.arange(3.0 * length).reshape(length, 3)
    writer.declare("points", "f32[][3]")
    writer.declare("cloud", CLOUD)
    for given in (points, points.tolist()):
        writer["points"] = given
        writer["cloud"] = {"t": 7, "mode": "driving", "points": given}
        writer.flush()
        assert reader["points"].dtype == "f4"
        assert numpy.array_equal(reader["points"], points)
        assert numpy.array_equal(reader.snapshot()["cloud"]["points"], points)
    writer["cloud"] = reader["cloud"]
    writer.flush()
    assert (reader["cloud"]["t"], reader["cloud"]["mode"]) == (7, 1)
    assert reader.sample("cloud").size == 12 + 12 * length
    room = numpy.zeros((600, 3), "f4")
    reader.read_into("points", room)
    assert numpy.array_equal(room[:length], points)


def test_an_enum_takes_names_and_numbers(writer, reader):
    writer.declare("mode", "i8(down=-1,idle,up)")
    for given, name in [("down", "down"), (1, "up"), (5, None)]:
        writer["mode"] = given
        writer.flush()
        assert getattr(reader["mode"], "name", None) == name
    assert reader["mode"] == 5
    with pytest.raises(ValueError, match="none of down, idle, up"):
        writer["mode"] = "left"


@pytest.mark.parametrize("value", [3, {"t": 1, "mode": 0}, {"t": 1, "mode": 0, "points": [[1]]}])
def test_a_wrong_value_is_named(writer, value):
    writer.declare("cloud", CLOUD)
    with pytest.raises(ValueError, match="points"):
        writer["cloud"] = value
