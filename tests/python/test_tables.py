"""Tables, and writing many keys at once."""

import random
import threading

import numpy
import pytest
import snapbus

QUOTE = numpy.dtype([("bid", "f8"), ("size", "u2"), ("venue", "S3")], align=True)
KEYS = [f"q/{number:03}" for number in range(200)]


def quotes(bid):
    return numpy.array([(bid, row, b"X") for row in range(len(KEYS))], QUOTE)


def test_a_table_follows_a_model_of_keys_that_come_and_go(writer, reader):
    chance, model = random.Random(1), {}
    table = reader.table("q/*")
    writer["other"] = "not in the table"
    for step in range(200):
        before, written = {*model}, set()
        with writer.frame():
            for key in chance.sample(KEYS[:12], chance.randrange(4)):
                if chance.random() < 0.2:
                    del writer[key]
                    model.pop(key, None)
                else:
                    writer[key] = model[key] = step
                    written.add(key)
        writer.flush()
        rows = table.refresh()
        assert [*zip(table.keys, table.values, strict=True)] == sorted(model.items())
        assert [table.keys[row] for row in rows] == sorted(written)
        assert (table.added, table.deleted) == (
            sorted({*model} - before),
            sorted(before - {*model}),
        )
    samples = [reader.sample(key) for key in table.keys]
    assert [*table.versions] == [sample.version for sample in samples]
    assert [*table.times_ns] == [sample.time_ns for sample in samples]


def test_an_update_is_one_commit_and_a_table_one_generation(writer, reader):
    writer.update(KEYS, quotes(0))

    def write():
        for bid in range(1, 300):
            writer.update(KEYS, quotes(bid))
        writer.flush()

    writer.flush()
    table = reader.table("q/*")
    thread = threading.Thread(target=write)
    thread.start()
    while table.values["bid"][0] < 299:
        table.refresh()
        assert {*table.values["bid"]} == {table.generation - 1}
    thread.join()
    assert numpy.array_equal(table.values, quotes(299))
    assert not table.values.flags.writeable


def test_update_gives_each_key_the_type_that_an_assignment_would(writer, reader):
    writer.declare("a", "f32")
    writer.update({"a": 0.1, "b": numpy.uint8(1), "c": numpy.uint8(1)})
    for keys, rows, types in [
        ("bc", [2, 3], ["f32", "u8", "u8"]),
        ("ab", [4, 5], ["f32", "u8", "u8"]),
        ("ad", [0.1, 0.1], ["f32", "u8", "u8"]),
    ]:
        writer.update([*keys], numpy.array(rows))
        writer.flush()
        assert [reader.sample(key).type for key in "abc"] == types
        assert [reader[key] for key in keys] == pytest.approx(rows)
    generation = reader.status().generation
    with pytest.raises(ValueError, match="2 keys and 1 values"):
        writer.update(["b", "c"], [1])
    with pytest.raises(ValueError, match="cannot hold"):
        writer.update(["b", "a"], numpy.array([1, 1e300]))
    with pytest.raises(ValueError, match="'c' is .*300.*declare"):
        writer.update(["b", "c"], numpy.array([2, 300]))
    writer.update([], numpy.zeros(0))
    writer.flush()
    assert reader.status().generation == generation


def test_types_that_a_table_cannot_hold_are_named(writer, reader):
    writer.update({"q/a": 1, "q/b": 2})
    writer.flush()
    table = reader.table("q/*")
    writer.declare("q/b", "f64")
    writer.update({"q/a": 5, "q/b": 0.5})
    writer.flush()
    with pytest.raises(TypeError, match="'q/b' is f64"):
        table.refresh()
    assert [*table.values] == [1, 2]
    writer.declare("q/a", "f64")
    writer["q/a"] = 1.5
    writer.flush()
    assert [*table.refresh()] == [0, 1]
    assert (table.type, [*table.values]) == ("f64", [1.5, 0.5])
    writer["text"] = "x"
    writer.flush()
    with pytest.raises(TypeError, match="text varies"):
        reader.table("text")


def test_a_data_frame_of_grown_records_with_their_staleness(writer, reader):
    writer.declare("q/a", "{at:{x:f32},q:u8[2],name:char[4],more:u8}", max_age=1e-9)
    writer.declare("q/b", "{at:{x:f32},q:u8[2],name:char[4]}")
    writer.update({"q/a": ((1.5,), (2, 3), "é", 9), "q/b": ((4,), (5, 6), "b")})
    writer.flush()
    table = reader.table("q/*", type="{at:{x:f32},q:u8[2],name:char[4],...}")
    assert table.to_pandas().loc["q/a"].to_dict() == {
        "at.x": 1.5,
        "q[0]": 2,
        "q[1]": 3,
        "name": "é",
    }
    assert [*table.stale] == [True, False]


def test_a_table_follows_a_new_bus_and_closes_with_its_reader():
    with snapbus.own() as writer:
        writer.update(["a", "b"], numpy.ones((2, 3), "f4"))
    with snapbus.Reader() as reader:
        table = reader.table()
        snapbus.remove()
        with snapbus.own() as writer:
            writer["b"] = numpy.zeros(3, "f4")
        assert [*table.refresh()] == [0]
        assert (table.deleted, table.values.tolist()) == (["a"], [[0, 0, 0]])
    with pytest.raises(ValueError, match="closed"):
        table.refresh()


def test_a_reopening_within_a_refresh_mixes_no_types(reader, monkeypatch):
    with snapbus.own() as writer:
        writer["a"] = 0.5
    sort = snapbus._native.sort_table

    def replace_bus_and_sort(table):
        monkeypatch.setattr(snapbus._native, "sort_table", sort)
        snapbus.remove()
        with snapbus.own() as writer:
            writer["a"] = 7
        assert reader["a"] == 7
        return sort(table)

    monkeypatch.setattr(snapbus._native, "sort_table", replace_bus_and_sort)
    table = reader.table()
    table.refresh()
    assert (table.type, [*table.values]) == ("i64", [7])
