"""Many commits as one NumPy array, and the commits that cannot be rows."""

import numpy
import pytest
import snapbus
from feeds import SMALL_LOG, drain, lap

QUOTE = numpy.dtype([("bid", "f8"), ("size", "u4")])


def test_the_rows_have_the_key_version_time_and_generation_of_each_put(writer, reader):
    with reader.batches("q/*", type=QUOTE, start="now") as batches, reader.feed("q/*") as feed:
        for key in ("q/a", "q/b"):
            writer.declare(key, QUOTE)
        for number in range(1000):
            writer["q/b" if number % 3 else "q/a"] = (number / 2, number)
        writer.flush()
        (batch,) = drain(batches)
        commits = drain(feed)[1:]
    rows, puts = batch.rows, [commit.puts[0] for commit in commits]
    assert [batch.keys[key] for key in rows["key"]] == [put.key for put in puts]
    for field in ("version", "time_ns", "generation", "stale"):
        assert rows[field].tolist() == [getattr(put, field) for put in puts]
    assert rows["value"]["size"].tolist() == [*range(1000)]
    assert batch.position == commits[-1].position


@pytest.mark.parametrize(
    "type_, value",
    [("u8", 7), ("f32[3]", [1, 2, 3]), ("char[5]", "ab"), ("{a:u8,b:f64}", (1, 2))],
)
def test_a_batch_applies_the_values_that_a_read_gives(reader, type_, value):
    state = {}
    with snapbus.own() as writer, reader.batches(type=type_, start="now") as batches:
        writer.declare("k", type_)
        writer["k"] = writer["k"] = value
        batch = batches.wait(0)
    batch.apply(state)
    assert len(batch) == 2
    numpy.testing.assert_equal(state["k"], reader["k"])


def test_a_batch_never_ends_inside_a_commit(reader):
    with snapbus.own() as writer, reader.batches(type="i64", max_rows=4, start="now") as batches:
        for number in range(5):
            writer.update(dict.fromkeys("abc", number))
        assert [len(batch) for batch in drain(batches)] == [6, 6, 3]


@pytest.mark.parametrize("change", ["deletion", "type"])
def test_a_commit_that_cannot_be_rows_comes_whole_and_in_its_place(reader, change):
    with snapbus.own() as writer, reader.batches(type="i64") as batches:
        writer.update({"a": 1, "b": 1, "c": 1})
        with writer.frame():
            writer["a"] = 2
            if change == "deletion":
                del writer["b"]
            else:
                writer["d"] = 0.5
            writer["c"] = 2
        writer["a"] = 3
        state, before, commit, after = drain(batches)
    assert state.is_state
    assert (before.rows["value"].tolist(), after.rows["value"].tolist()) == ([1, 1, 1], [3])
    if change == "deletion":
        assert (dict(commit), commit.deleted) == ({"a": 2, "c": 2}, ["b"])
    else:
        assert dict(commit) == {"a": 2, "c": 2, "d": 0.5}
    assert (commit.sample("a").version, commit.sample("a").generation) == (2, 2)


def test_a_gap_comes_as_a_commit(reader, caplog):
    with snapbus.own(log_size=SMALL_LOG) as writer:
        batches = reader.batches(type="i64", start="now")
        lap(writer)
        (commit,) = drain(batches)
    assert (commit.gaps, dict(commit)) == ([snapbus.Gap(1, 200)], {"other": 199})
    assert "a feed has a gap" in caplog.text


@pytest.mark.parametrize("type_", ["text", "f64[]", "{a:f64,...}"])
def test_a_type_that_varies_is_refused(reader, type_):
    with pytest.raises((TypeError, ValueError)):
        reader.batches(type=type_)
