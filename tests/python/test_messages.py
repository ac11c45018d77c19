"""Records with strings and arrays anywhere."""

import json
import random
import struct

import numpy
import pytest
import snapbus
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

MESSAGES = get_typestore(Stores.ROS2_JAZZY).fielddefs
SCALARS = {"bool": "bool", "byte": "u8", "char": "u8", "string": "text"}
SCALARS |= {f"float{bits}": f"f{bits}" for bits in (32, 64)}
SCALARS |= {f"{u}int{bits}": f"{u or 'i'}{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}
JOINTS = "{header:{stamp:i64,frame:text},name:text[],position:f64[],blob:bytes}"


def type_of(node):
    kind, detail = node
    if kind == Nodetype.BASE:
        return SCALARS[detail[0]]
    if kind == Nodetype.NAME:
        fields = ",".join(f"{name}:{type_of(field)}" for name, field in MESSAGES[detail][1])
        return f"{detail}{{{fields}}}"
    return f"{type_of(detail[0])}[{detail[1] if kind == Nodetype.ARRAY else ''}]"


def random_scalar(type, chance):
    if type == "bool":
        return chance.random() < 0.5
    if type == "text":
        return "".join(chance.choices('aß"\\\n\0€𝄞 ', k=chance.randrange(6)))
    bits = int(type[1:])
    if type[0] == "f":
        return chance.randrange(-(2**20), 2**20) / 8
    return chance.getrandbits(bits) - (2 ** (bits - 1) if type[0] == "i" else 0)


def random_value(node, chance):
    kind, detail = node
    if kind == Nodetype.BASE:
        return random_scalar(SCALARS[detail[0]], chance)
    if kind == Nodetype.NAME:
        return {name: random_value(field, chance) for name, field in MESSAGES[detail][1]}
    count = detail[1] if kind == Nodetype.ARRAY else chance.randrange(4)
    return [random_value(detail[0], chance) for _ in range(count)]


def plain(value):
    if isinstance(value, numpy.void):
        return {name: plain(value[name]) for name in value.dtype.names}
    if isinstance(value, dict):
        return {name: plain(field) for name, field in value.items()}
    if isinstance(value, list | numpy.ndarray):
        return [plain(element) for element in value]
    return value.item() if isinstance(value, numpy.generic) else value


def test_every_message_of_ros_passes_through_python_a_bus_and_json(bus, reader):
    assert len(MESSAGES) == 162
    chance = random.Random(34)
    sent = {}
    with snapbus.connect() as writer:
        for name in MESSAGES:
            for number in range(4):
                key = f"{name}/{number}"
                writer.declare(key, type_of((Nodetype.NAME, name)))
                writer[key] = sent[key] = random_value((Nodetype.NAME, name), chance)
    assert {key: plain(reader[key]) for key in sent} == sent
    dumped = json.loads(bus.run("dump", "--json"))["slots"]
    # The tools write a u64 above 2**63 as a string.
    printed = json.loads(json.dumps(sent), parse_int=lambda n: int(n) if int(n) < 2**63 else n)
    assert {slot["key"]: slot["value"] for slot in dumped if "raw" not in slot} == printed
    bus.load(*(slot | {"key": "loaded/" + slot["key"]} for slot in dumped))
    with snapbus.connect() as writer:
        for key in sent:
            writer.declare("again/" + key, reader.sample(key).type)
            writer["again/" + key] = reader[key]
    for key in sent:
        copies = [reader.sample(prefix + key)._data for prefix in ("", "loaded/", "again/")]
        assert copies[0] == copies[1] == copies[2], key


def test_numbers_are_arrays_and_a_wrong_part_is_named(writer, reader):
    good = {"header": (1, "map"), "name": ("a", "b"), "position": numpy.arange(3), "blob": b"\0"}
    writer.declare("k", JOINTS)
    writer["k"] = good
    writer.flush()
    value = reader["k"]
    assert (value["position"].dtype, value["position"].tolist()) == ("f8", [0, 1, 2])
    assert value["header"] == {"stamp": 1, "frame": "map"}
    assert (value["name"], value["blob"]) == (["a", "b"], b"\0")
    for field, wrong, words in [
        ("name", "ab", "name needs a sequence"),
        ("name", ["a", 1], r"name\[1\] is text"),
        ("position", [1, "x"], r"position\[1\]"),
        ("header", {"stamp": 1}, "exactly the fields stamp, frame"),
        ("position", b"12345678", "not bytes"),
        ("blob", "text", "blob needs bytes"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            writer["k"] = good | {field: wrong}


def test_spans_that_share_their_bytes_are_refused():
    count = 10000
    data = struct.pack("II", 8, count) + struct.pack("II", 8, count) * count
    with pytest.raises(ValueError, match=r"field '\[0\]' starts at byte 8"):
        snapbus._values.decode("u8[][]", data)


def test_pandas_has_a_column_for_each_field_and_exact_integers(bus, tmp_path):
    recorder = bus.start("snapbus", "record", tmp_path / "a.rec")
    recorder.err.expect("recording")
    stamp = 2**62 + 1
    with snapbus.connect() as writer:
        writer.declare("k", "{id:u8,position:f64[]}")
        writer["k"] = {"id": 7, "position": [1.0]}
        writer.declare("k", JOINTS)
        writer["k"] = {"header": (stamp, "map"), "name": ["a"], "position": [2, 3], "blob": b"x"}
    recorder.stop()
    frame = snapbus.Recording(tmp_path / "a.rec")["k"].to_pandas()
    assert frame["header.stamp"].isna().tolist() == [True, False]
    assert (frame["id"].iloc[0], int(frame["header.stamp"].iloc[1])) == (7, stamp)
    assert (frame["header.frame"].iloc[1], frame["name"].iloc[1]) == ("map", ["a"])
    assert [row.tolist() for row in frame["position"]] == [[1], [2, 3]]
