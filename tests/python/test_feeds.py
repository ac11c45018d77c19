"""Feeds: where they start, what a commit holds, gaps, and the ways to wait."""

import asyncio
import json
import os
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import snapbus
from feeds import SMALL_LOG, drain, lap

from harness import PATIENCE, until


def values_of(feed):
    return [dict(commit) for commit in drain(feed)]


def test_a_feed_gives_the_state_and_then_every_commit(writer, reader):
    writer["q/a"] = 0
    writer.flush()
    with reader.feed("q/*") as feed:
        for writer["q/a"] in range(1, 20):
            writer["other"] = 0
        with writer.frame():
            del writer["q/a"]
            writer["q/b"] = "text"
        writer.flush()
        state, *puts, last = drain(feed)
    assert (state.is_state, dict(state), state.time_ns) == (True, {"q/a": 0}, 0)
    assert [commit["q/a"] for commit in puts] == [*range(1, 20)]
    assert (last.is_state, last.deleted, last.gaps) == (False, ["q/a"], [])
    sample, (put,) = reader.sample("q/b"), last.puts
    assert (put.key, put.value, put.version, put.time_ns) == ("q/b", "text", 1, sample.time_ns)
    assert last.position == (reader.status().bus_id, sample.generation)
    assert last.generation == sample.generation
    assert sample.time_ns <= last.time_ns <= time.monotonic_ns()


def test_a_feed_starts_from_now_from_the_oldest_commit_or_after_a_saved_position(writer, reader):
    for writer["k"] in range(3):
        writer.flush()
    now = reader.feed(start="now")
    oldest = drain(reader.feed(start="oldest"))
    saved = json.dumps(oldest[0].position)
    writer["k"] = 3
    writer.flush()
    assert [commit["k"] for commit in oldest] == [0, 1, 2]
    assert values_of(now) == [{"k": 3}]
    assert values_of(reader.feed(start=json.loads(saved))) == [{"k": 1}, {"k": 2}, {"k": 3}]


def test_now_is_the_present_also_for_a_reader_that_is_older_than_the_bus(reader):
    with snapbus.own() as writer:
        writer["k"] = 1
        assert drain(reader.feed(start="now")) == []


@pytest.mark.parametrize("start", ["later", 5, None, (1,), (1, -1), (1, "2")], ids=repr)
def test_a_bad_start_is_refused(reader, start):
    with pytest.raises(ValueError, match="'oldest' or a commit's position"):
        reader.feed(start=start)


def test_a_state_of_many_keys_is_one_commit(reader):
    with snapbus.own() as writer:
        writer.update({f"k{number}": number for number in range(10_000)})
        assert values_of(reader.feed()) == [dict(reader.items())]


def test_the_log_size_is_an_option_and_is_in_the_status(reader):
    with pytest.raises(ValueError, match="4 KiB"):
        snapbus.own(log_size=100)
    with snapbus.own(log_size=5000):
        assert reader.status().log_size == 8192


@pytest.mark.parametrize("log_gaps", [True, False])
def test_a_small_log_gives_a_gap_that_leads_to_the_present_state(reader, caplog, log_gaps):
    state = {}
    with snapbus.own(log_size=SMALL_LOG) as writer:
        writer.update({"k/same": 1, "k/gone": 1, "k/new": 1})
        feed = reader.feed("k/*", log_gaps=log_gaps)
        feed.wait(0).apply(state)
        del writer["k/gone"]
        writer["k/new"] = 2
        lap(writer)
        (commit,) = drain(feed)
    commit.apply(state)
    assert commit.gaps == [snapbus.Gap(2, reader.status().generation)]
    assert state == {"k/same": 1, "k/new": 2}
    assert ("a feed has a gap: generations 2 to" in caplog.text) == log_gaps


def test_a_large_value_that_is_lost_is_named_and_costs_no_other_put(reader):
    with snapbus.own(log_size=SMALL_LOG) as writer, reader.feed(start="now") as feed:
        writer["large"] = bytes(2000)
        writer["small"] = 1
        writer["small"] = 2
        for number in range(4):
            writer["large"] = bytes([number]) * 2000
        first, *rest = drain(feed)
    assert first.gaps == [snapbus.Gap(1, 1, "large", 1)]
    assert first.puts == []
    assert [commit.puts[0].value for commit in rest[:3]] == [1, 2, bytes(2000)]
    assert len(rest) == 6


def test_applying_a_lost_value_removes_its_key_until_the_next_put(reader):
    state, has_key = {"k": b"old"}, []
    with snapbus.own(log_size=SMALL_LOG) as writer:
        for _ in range(6):
            writer["k"] = bytes(2000)
        for commit in drain(reader.feed(start="oldest")):
            commit.apply(state)
            has_key.append("k" in state)
    assert has_key == [False, False, True, True, True, True]


def test_a_key_whose_value_was_lost_can_be_deleted(reader):
    state = {"k": b"old"}
    with snapbus.own(log_size=SMALL_LOG) as writer, reader.feed(start="now") as feed:
        writer["k"] = bytes(2000)
        del writer["k"]
        lost, deletion = drain(feed)
    lost.apply(state)
    deletion.apply(state)
    assert (state, deletion.deleted) == ({}, ["k"])


@pytest.mark.parametrize("kind", ["feed", "batches"])
def test_a_feed_on_quiet_keys_resumes_without_a_gap(reader, kind):
    with snapbus.own(log_size=SMALL_LOG) as writer:
        feed = reader.feed("k") if kind == "feed" else reader.batches("k", type="i64")
        assert feed.position is None
        for writer["other"] in range(200):
            drain(feed)
        writer["k"] = 1
        (commit,) = drain(reader.feed("k", start=feed.position))
    assert (dict(commit), commit.gaps) == ({"k": 1}, [])


def test_the_position_of_batches_is_before_a_commit_that_was_not_given(reader):
    with snapbus.own() as writer, reader.batches(type="i64", start="now") as batches:
        writer["k"] = 1
        del writer["k"]
        batch = batches.wait(0)
        assert batches.position == batch.position


@pytest.mark.parametrize("kind", ["feed", "batches"])
def test_applying_every_commit_always_gives_a_state_that_the_bus_had(reader, kind):
    chance, states, state, gaps = random.Random(1), {0: {}}, {}, 0
    may_lack = set()
    with snapbus.own(log_size=SMALL_LOG) as writer:
        feed = reader.feed() if kind == "feed" else reader.batches(type="i64", max_rows=5)
        for number in range(3000):
            with writer.frame():
                for key in chance.sample("abcdef", chance.randint(1, 3)):
                    if chance.random() < 0.1:
                        del writer[key]
                    else:
                        writer[key] = b"%2000d" % number if key == "f" else number
            states[reader.status().generation] = dict(reader.items())
            for item in drain(feed) if chance.random() < 0.05 else ():
                item.apply(state)
                gaps += isinstance(item, snapbus.Commit) and bool(item.gaps)
                if isinstance(item, snapbus.Commit):
                    may_lack = (may_lack | {gap.key for gap in item.gaps}) - state.keys()
                whole = states[item.position.generation]
                assert state == {key: whole[key] for key in whole.keys() - may_lack}
    assert gaps


def test_a_feed_goes_on_through_a_restart_and_a_resize(idle, reader, tmp_path):
    config = tmp_path / "config"
    config.write_text("\n")
    idle.serve("--config", config)
    with reader.feed(start="now") as feed, snapbus.connect() as writer:
        writer["k"] = 1
        writer.flush()
        idle.daemon.crash()
        idle.serve("--config", config)
        writer["k"] = 2
        writer.flush()
        config.write_text("max-slots = 16\nlog-size = 8K\n")
        idle.daemon.send_signal(signal.SIGHUP)
        until(lambda: snapbus.Reader().status().log_size == 8192)
        writer["k"] = 3
        commits = [feed.wait(PATIENCE) for _ in range(3)]
    assert [(commit["k"], commit.gaps) for commit in commits] == [(1, []), (2, []), (3, [])]
    assert values_of(reader.feed(start=commits[0].position)) == [{"k": 2}, {"k": 3}]


def test_a_new_bus_is_a_gap_and_replaces_the_state(reader):
    state, gaps = {}, []
    with reader.feed() as feed:
        for key in ("old", "new"):
            with snapbus.own() as writer:
                writer[key] = 1
                while key not in state:
                    commit = feed.wait(PATIENCE)
                    commit.apply(state)
                    gaps += commit.gaps
            snapbus.remove()
    assert state == {"new": 1}
    assert [gap.first_generation for gap in gaps] == [None]


def test_an_expiry_is_a_deletion(bus, reader):
    with reader.feed(start="now") as feed, snapbus.connect() as writer:
        writer.declare("k", ttl=0.01)
        writer["k"] = 1
        assert dict(feed.wait(PATIENCE)) == {"k": 1}
        assert feed.wait(PATIENCE).deleted == ["k"]


def test_a_passive_feed_is_no_viewer(writer, reader):
    with reader.feed("a"), reader.feed("b", passive=True):
        assert (writer.watched("a"), writer.watched("b")) == (True, False)


def test_asyncio_gets_every_commit_and_a_cancellation_loses_none(writer, reader):
    async def main(feed):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(feed.next(), 0.01)
        for number in range(3):
            asyncio.get_running_loop().call_later(0.01 * number, writer.update, {"k": number})
        seen = []
        async with asyncio.timeout(PATIENCE):
            async for commit in feed:
                seen.append(commit["k"])
                if len(seen) == 3:
                    return seen

    with reader.feed(start="now") as feed:
        assert asyncio.run(main(feed)) == [0, 1, 2]


def test_ctrl_c_ends_a_wait_and_the_feed_goes_on(writer, reader):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with reader.feed(start="now") as feed:
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            feed.wait(PATIENCE)
        writer["k"] = 1
        assert feed.wait(PATIENCE)["k"] == 1


@pytest.mark.parametrize("closed", ["feed", "reader"])
def test_closing_from_another_thread_ends_the_wait_of_a_feed(bus, reader, closed):
    with reader.feed(start="now") as feed, ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(feed.wait, PATIENCE)
        time.sleep(0.02)
        {"feed": feed, "reader": reader}[closed].close()
        with pytest.raises(ValueError, match="the feed is closed"):
            waiting.result(PATIENCE)


def test_a_forked_child_cannot_use_the_feed_and_leaves_it_alone(bus):
    script = """if True:
        import os, snapbus
        reader = snapbus.Reader()
        with reader.feed(start="now") as feed, reader.watch() as watch:
            if not os.fork():
                for events in (feed, watch):
                    try:
                        events.wait(0)
                    except ChildProcessError as error:
                        print(error, flush=True)
                raise SystemExit
            os.wait()
            with snapbus.connect() as writer:
                writer["k"] = 1
            print(feed.wait(30)["k"])
    """
    of_feed, of_watch, value = bus.execute(sys.executable, "-c", script).stdout.splitlines()
    assert (of_feed, value) == (of_watch, b"1")
