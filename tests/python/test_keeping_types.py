"""Which type an assignment gives a key."""

import collections
import math

import numpy
import pytest
import snapbus

POINT = "{x:f32,y:u8}"


@pytest.mark.parametrize(
    "type_, first, value, result",
    [
        ("f32", 0, 3, "f32"),
        ("f32", 0, 2.5, "f32"),
        ("f32", 0, math.nan, "f32"),
        ("f32", 0, 0.1, "f64"),
        ("f32", 0, 2**24 + 1, "i64"),
        ("f64", 0, 2**53 + 1, "i64"),
        ("f32", 0, True, "bool"),
        ("u8", 0, 255, "u8"),
        ("u8", 0, 256, "i64"),
        ("u8", 0, -1, "i64"),
        ("i8", 0, -128, "i8"),
        ("i8", 0, 128, "i64"),
        ("u8", 0, 1.0, "f64"),
        ("bool", False, 1, "i64"),
        ("bool", False, numpy.array([True]), "bool[1]"),
        ("u8(a,b)", 0, "b", "u8(a,b)"),
        ("char[3]", "", "abc", "char[3]"),
        ("char[3]", "", "abcd", "text"),
        ("bytes", b"", numpy.zeros(2, "u1"), "u8[2]"),
        ("f32[2]", [0, 0], [1, 0.5], "f32[2]"),
        ("f32[2]", [0, 0], numpy.array([1, 0.5]), "f32[2]"),
        ("f32[2]", [0, 0], numpy.array([1, 0.1]), "f64[2]"),
        ("f32[]", [], numpy.array([1, 2, 3]), "f32[]"),
        ("f32[]", [1], numpy.array([]), "f32[]"),
        (POINT, (0, 0), {"x": 1, "y": 2}, POINT),
        (POINT, (0, 0), (1, 2), POINT),
        (POINT, (0, 0), {"x": 0.1, "y": 2}, "json"),
    ],
)
@pytest.mark.parametrize("has_slot", [False, True])
def test_a_key_keeps_a_type_that_the_value_fits(type_, first, value, result, has_slot):
    with snapbus.own() as writer:
        writer.declare("k", type_)
        writer["k"] = first
    with snapbus.own() as writer, snapbus.Reader() as reader:
        if has_slot:
            writer["k"] = reader["k"]
        writer["k"] = value
        assert reader.sample("k").type == result
        if result != POINT and type_ != "u8(a,b)":
            numpy.testing.assert_equal(reader["k"], value)


def test_a_declaration_without_a_type_fixes_the_present_one(writer, reader):
    writer["k"] = numpy.float32(1)
    writer.declare("k")
    writer["k"] = 0.1
    with pytest.raises(ValueError, match="cannot hold"):
        writer["k"] = 1e300
    writer.flush()
    assert reader["k"] == numpy.float32(0.1)


def test_dtypes_and_tuples(writer, reader):
    writer.declare("k", numpy.dtype([("x", "f4"), ("y", "u1")]))
    writer.declare("n", numpy.int16)
    writer.update({"k": collections.namedtuple("Named", "y x")(1, 2), "n": 3})
    with pytest.raises(ValueError, match="exactly the fields x, y"):
        writer["k"] = (1, 2, 3)
    writer.flush()
    assert (reader.sample("k").type, reader["k"].item()) == (POINT, (2, 1))
    assert reader.sample("n").type == "i16"


@pytest.mark.parametrize("is_owner", [True, False])
def test_asking_who_watches_takes_no_slot(idle, is_owner):
    if not is_owner:
        idle.serve("--max-slots", 4)
    with snapbus.own(max_slots=4) if is_owner else snapbus.connect() as writer:
        for number in range(8):
            assert not writer.watched(f"asked/{number}")
            writer[f"written/{number // 2}"] = number
        with snapbus.Reader() as reader, reader.watch("asked/*"):
            assert writer.watched("asked/9")
