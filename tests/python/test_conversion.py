"""Values between C and Python, in both directions."""

import random
import re
import sys

import numpy
import pytest
import snapbus

from harness import FLIGHT, ROOT, values
from samples import random_type


def same(value, printed):
    """Compares a Python value with what `snapbus get --json` prints for it."""
    if isinstance(value, numpy.void):
        return [*printed] == [*value.dtype.names] and all(
            same(value[n], printed[n]) for n in printed
        )
    if isinstance(value, numpy.ndarray):
        return len(value) == len(printed) and all(map(same, value, printed))
    if isinstance(value, bytes):
        return value.decode() == printed
    if isinstance(value, numpy.floating):
        return numpy.array_equal(value, type(value)(printed), equal_nan=True)
    return value == type(value)(printed)


def test_every_record_type_of_the_flight_log(bus, reader, flight):
    bus.run("load", FLIGHT)
    topics = [key for key in flight if key.startswith("uorb/")]
    assert len(topics) == 70
    assert len(reader) == 1050
    for key in topics:
        slot, sample = bus.get(key), reader.sample(key)
        assert (sample.type, sample.version) == (slot["type"], slot["version"])
        assert same(reader[key], slot["value"]), key
        assert reader[key].tobytes() == bus.raw(key)

    copy = bus.sibling("copy")
    with snapbus.own("copy") as writer, writer.frame():
        for key in topics:
            writer[key] = reader[key]
    assert values(copy.state()) == values(bus.state("uorb/*"))


@pytest.mark.parametrize(
    "value, type_, printed",
    [
        ("größe", "text", "größe"),
        ("", "text", ""),
        (b"\0\xff", "bytes", "AP8="),
        (b"", "bytes", ""),
        (b"x", "bytes", "eA=="),
        (True, "bool", True),
        (-5, "i64", -5),
        (1 << 63, "u64", str(1 << 63)),
        (0.1, "f64", 0.1),
        ({"a": [1, None]}, "json", {"a": [1, None]}),
        (None, "json", None),
        (numpy.float32(0.5), "f32", 0.5),
        (numpy.arange(6, dtype=">u2").reshape(2, 3).T, "u16[3][2]", [[0, 3], [1, 4], [2, 5]]),
        (numpy.array([b"ab", b"c"]), "char[2][2]", ["ab", "c"]),
        (numpy.array([(1, 2.5)], "u1,f8"), "{f0:u8,f1:f64}[1]", [{"f0": 1, "f1": 2.5}]),
    ],
    ids=repr,
)
def test_writing_infers_the_type(idle, writer, reader, value, type_, printed):
    writer["k"] = value
    writer.flush()
    assert values(idle.state()) == {"k": (type_, printed)}
    assert numpy.array_equal(reader["k"], value)
    writer.declare("k", "f64[3]")  # the reader must notice each change of type and size
    writer["k"] = numpy.zeros(3)
    writer.flush()
    assert reader["k"].shape == (3,)
    writer.declare("k", type_)
    writer["k"] = value
    writer.flush()
    assert numpy.array_equal(reader["k"], value)


def test_random_types_agree_with_c_with_and_without_numpy(bus, reader, tmp_path):
    generator = random.Random(11)
    types = [random_type(generator) for _ in range(200)]
    bus.load(
        *({"key": f"c/{n}", "type": one[0], "value": one[2]()[0]} for n, one in enumerate(types))
    )
    script = """if True:
        import re, sys
        if sys.argv[1] == "plain":
            sys.modules["numpy"] = None
        import snapbus
        with snapbus.Reader() as reader, snapbus.connect() as writer:
            for key, value in reader.snapshot("c/*").items():
                type = reader.sample(key).type
                nested = type.endswith(("]", "}")) and not re.fullmatch(r"char.\\d+.", type)
                assert hasattr(value, "dtype") == (nested and sys.argv[1] == "numpy"), type
                writer.declare(sys.argv[1] + key[1:], type)
                writer[sys.argv[1] + key[1:]] = value
    """
    expected = list(values(bus.state("c/*")).values())
    for way in ("plain", "numpy"):
        bus.execute(sys.executable, "-c", script, way)
        assert list(values(bus.state(f"{way}/*")).values()) == expected


@pytest.mark.parametrize(
    "type_, value, words",
    [
        ("u8", 256, "256"),
        ("i32", 1.5, "1.5"),
        ("f32", 1e39, "f32"),
        ("bool", 2, "True"),
        ("char[2]", "abc", "2 bytes"),
        ("u8[2]", [1, 2, 3], "2 elements"),
        ("u8[2]", numpy.array([1, 300]), r"\[1\]"),
        ("i32[1]", numpy.array([1.5]), "1.5"),
        ("{a:u8,b:{c:u8}}", {"a": 1, "b": {"d": 2}}, r"\.b needs"),
    ],
    ids=repr,
)
def test_a_declared_type_refuses_what_it_cannot_hold(reader, type_, value, words):
    with snapbus.own() as writer:
        writer.declare("k", type_)
        with pytest.raises(ValueError, match=f"'k'.*{words}"):
            writer["k"] = value
    assert "k" not in reader


def test_an_array_is_converted_to_the_declared_type_and_read_in_place(writer, reader):
    writer.declare("image", "f32[512][512]")
    writer["image"] = image = numpy.arange(512 * 512).reshape(512, 512)
    writer.flush()
    target = numpy.empty((512, 512), "f4")
    assert reader.read_into("image", target).value is target
    assert (target == image).all()
    reader["image"][0, 0] = 7  # the caller's own copy
    assert reader["image"][0, 0] == 0
    with pytest.raises(TypeError, match=r"f32\[512\]\[512\]"):
        reader.read_into("image", numpy.empty((512, 512), "i4"))
    with pytest.raises(ValueError):
        reader.read_into("image", bytearray(10))


def test_the_plot_example_draws_a_live_key(bus, tmp_path):
    bus.start("machine", 1000)
    picture = tmp_path / "plot.png"
    picture.touch(0o644)
    plot = [ROOT / "docs/examples/plot.py", "machine/cpu", "busy_percent", "--save", picture]
    bus.execute(sys.executable, *plot, env={"MPLBACKEND": "agg", "MPLCONFIGDIR": str(tmp_path)})
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert picture.stat().st_mode & 0o777 == 0o600


def test_the_manuals_code_runs(idle):
    manual = (ROOT / "docs/python.md").read_text()
    scripts = re.findall(r"^```python\n(.*?)^```", manual, re.M | re.S)
    outputs = [idle.execute(sys.executable, "-c", script).stdout for script in scripts]
    assert outputs == [b"", b"", b"", b"1 {'job/done': True}\n", b"", b""]
