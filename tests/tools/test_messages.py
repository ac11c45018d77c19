"""Records with strings and arrays anywhere, in the verbs."""

import csv
import io
import json
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import values

TYPE = "robot/Joints{header:{stamp:i64,frame:text},name:text[],gains:{p:f64,tag:bytes}[],ok:bool}"
VALUE = {
    "header": {"stamp": 2**62 + 1, "frame": 'größe "1"'},
    "name": ["hip", "", "knee\n"],
    "gains": [{"p": 1.5, "tag": "AP8="}, {"p": -2.0, "tag": ""}],
    "ok": True,
}


@pytest.fixture
def joints(bus):
    bus.run("put", "k", json.dumps(VALUE), "--type", TYPE)
    return bus


def raw(bus, key):
    return bus.execute("snapbus", "get", key, "--raw").stdout


def test_the_order_of_the_fields_in_json_does_not_change_the_bytes(joints):
    joints.run("put", "other", json.dumps(dict(reversed(VALUE.items()))), "--type", TYPE)
    assert raw(joints, "other") == raw(joints, "k")
    assert joints.get("k")["value"] == json.loads(joints.run("get", "k")) == VALUE


def test_get_gives_one_field(joints):
    assert joints.run("get", "k", "--field", "header.stamp") == f"{2**62 + 1}\n"
    assert joints.run("get", "k", "--field", "name[0]") == "hip\n"
    assert joints.run("get", "k", "--field", "name[2]", "--raw") == "knee\n"
    assert json.loads(joints.run("get", "k", "--field", "gains", "--json")) == VALUE["gains"]
    assert "length is 3" in joints.fails(1, "get", "k", "--field", "name[3]")
    assert "'header.seq'" in joints.fails(1, "get", "k", "--field", "header.seq")


def test_put_changes_one_field(joints):
    changes = {"header.frame": "map", "name[1]": "ankle", "gains[1].p": 3, "ok": "false"}
    for path, text in changes.items():
        joints.run("put", "k", "--field", path, text)
    assert joints.get("k")["value"] == {
        "header": {"stamp": 2**62 + 1, "frame": "map"},
        "name": ["hip", "ankle", "knee\n"],
        "gains": [VALUE["gains"][0], {"p": 3, "tag": ""}],
        "ok": False,
    }
    joints.run("put", "k", "--field", "gains", "[]")
    assert joints.get("k")["value"]["gains"] == []
    assert "field 'header.stamp'" in joints.fails(1, "put", "k", "--field", "header.stamp", 1.5)
    assert "no key" in joints.fails(3, "put", "none", "--field", "p", 1)
    joints.run("put", "scan", '{"t":1,"r":[1,2,3]}', "--type", "{t:u8,r:f32[]}")
    joints.run("put", "scan", "--field", "r", "[7]")
    assert joints.get("scan")["value"] == {"t": 1, "r": [7]}


def test_puts_of_different_fields_at_once_all_count(bus):
    bus.run("put", "k", json.dumps([0] * 24), "--type", "u8[24]")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: bus.run("put", "k", "--field", f"[{i}]", i + 1), range(24)))
    assert bus.get("k")["value"] == [*range(1, 25)]


def test_a_recording_exports_a_column_for_each_field_and_replays(joints, tmp_path):
    joints.run("record", tmp_path / "a.rec", "--duration", 0.1)
    (row,) = csv.DictReader(io.StringIO(joints.run("export", tmp_path / "a.rec", "--format=csv")))
    assert (row["header.stamp"], row["header.frame"]) == (str(2**62 + 1), 'größe "1"')
    assert (json.loads(row["name"]), row["ok"]) == (VALUE["name"], "true")
    joints.run("replay", tmp_path / "a.rec", "--prefix", "again/")
    assert values(joints.state("again/*")) == {"again/k": (TYPE, VALUE)}
    assert 'field="header.stamp"' in joints.run("dump", "--prometheus")


def test_bytes_that_are_no_value_are_named_by_every_verb(bus, tmp_path):
    good = struct.pack("II6s", 8, 5, b"hello")
    bad = struct.pack("II6s", 8, 2**32 - 1, b"hello")
    put = "put", "k", "-", "--raw", "--type", "{name:text}"
    assert "field 'name'" in bus.fails(1, *put, stdin=bad)
    bus.run(*put, stdin=good)
    with bus.region.open("r+b") as region:
        content = region.read()
        at = -1
        while (at := content.find(good, at + 1)) >= 0:
            region.seek(at)
            region.write(bad)
    assert "field 'name' has a count" in bus.fails(1, "get", "k")
    assert "not valid" in bus.run("dump", "--full")
    assert "field 'name'" in bus.state()["k"]["error"]
    assert "field 'name'" in bus.fails(1, "load", stdin=bus.run("dump", "--json").encode())
    bus.run("record", tmp_path / "a.rec", "--duration", 0.1)
    assert "of 'k' is not valid" in bus.fails(1, "export", tmp_path / "a.rec", "--format=csv")
