"""Who has written each version."""

import contextlib
import json
import os
import sys

import pytest
import snapbus


def test_samples_and_commits_name_their_writers(bus):
    with snapbus.Reader(name="viewer") as reader, snapbus.connect(name="größe") as writer:
        feed = reader.feed(start="now")
        writer["k"] = 1
        del writer["gone"]
        expected = snapbus.Identity("größe", os.geteuid())
        commit = feed.wait(10)
        assert commit.writer == commit.sample("k").writer == expected
        writer.flush()
        assert reader.sample("k").writer == reader.snapshot().sample("k").writer == expected
        bus.run("del", "k")
        assert feed.wait(10).writer.name == "snapbus del"
        names = {json.loads(line)["name"] for line in bus.run("clients", "--json").splitlines()}
        assert names == {"viewer", "größe"}


def test_the_default_name_is_the_scripts(idle, tmp_path):
    (tmp_path / "pricer.py").write_text("import snapbus\nsnapbus.own()['k'] = 1\n")
    idle.execute(sys.executable, tmp_path / "pricer.py")
    assert idle.get("k")["writer"]["name"] == "pricer.py"


def test_failovers_and_fencings_are_counted_and_logged(bus):
    with snapbus.Reader() as reader, snapbus.connect() as second:
        first = snapbus.connect()
        first.claim("k")
        second.claim("k", take_over=True)
        assert (reader.status().failovers, reader.status().fencings) == (1, 1)
        bus.daemon.err.expect("is fenced: its claim was taken over")
        with pytest.raises(snapbus.Fenced):
            first["k"] = 1
        with contextlib.suppress(snapbus.Fenced):
            first.close()
