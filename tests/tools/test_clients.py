"""Who has written a value, and who is connected."""

import json
import os
import pwd
import re
import signal
import subprocess

from harness import lines_of, until
from recordings import counting, record, suspend

USER = pwd.getpwuid(os.geteuid()).pw_name


def identity(name):
    return {"name": name, "uid": os.geteuid(), "user": USER}


def clients(bus):
    return {row["name"]: row for row in map(json.loads, bus.run("clients", "--json").splitlines())}


def test_get_history_and_log_name_the_writer_of_each_version(bus):
    bus.run("put", "n", 1, "--type", "u8")
    bus.load({"key": "n", "value": 2})
    assert bus.get("n")["writer"] == identity("snapbus load")
    history = [
        json.loads(line)["writer"] for line in bus.run("history", "n", "--json").splitlines()
    ]
    assert history == [identity("snapbus put"), identity("snapbus load")]
    assert f"snapbus put ({USER})" in bus.run("history", "n")
    bus.run("del", "n")
    assert bus.run("log").endswith(f"n  deleted by snapbus del ({USER})\n")


def test_a_recording_a_cut_and_a_back_up_keep_the_writers(bus, tmp_path):
    bus.run("put", "early", 1)
    record(bus, tmp_path / "rec", [*counting(1), {"key": "n", "deleted": True}])
    bus.run("cut", tmp_path / "rec", tmp_path / "cut")
    frames = map(json.loads, bus.run("export", tmp_path / "cut").splitlines())
    names = [slot["writer"]["name"] for frame in frames for slot in frame["slots"]]
    assert names == ["snapbus put", "snapbus load", "snapbus load"]
    bus.run("save", tmp_path / "state")
    assert bus.state(tmp_path / "state")["early"]["writer"] == identity("snapbus put")


def test_clients_lists_each_kind_with_its_patterns(bus):
    watcher = bus.start("snapbus", "watch", "a/*", 'b"\x1b')
    loader = bus.start("snapbus", "load", stdin=subprocess.PIPE)
    loader.stdin.write(lines_of({"key": "k", "value": 1}))
    loader.stdin.flush()
    until(lambda: {*clients(bus)} == {"snapbus watch", "snapbus load"} and bus.state())
    found = clients(bus)
    watch, producer = found["snapbus watch"], found["snapbus load"]
    assert (watch["kind"], watch["pid"], watch["user"]) == ("watch", watcher.pid, USER)
    assert watch["patterns"] == ["a/*", 'b"\x1b']
    assert (producer["kind"], producer["queued"], producer["ring_size"]) == ("producer", 0, 1 << 20)
    assert 'a/* b"\\x1b\n' in bus.run("clients")
    loader.stdin.close()


def test_a_suspended_feed_shows_how_far_behind_it_is_and_what_it_has_lost(idle):
    bus = idle.serve("--log-size", "8K")
    follower = bus.start("snapbus", "log", "--follow", "n")
    until(lambda: "snapbus log" in clients(bus))

    def progress():
        row = clients(bus)["snapbus log"]
        return row["behind"], row["lost"]

    bus.load(*counting(1), *counting(500, "other"))
    until(lambda: progress()[0] == 0)
    earlier = progress()[1]
    suspend(follower)
    bus.load(*counting(10, start=2))
    assert progress() == (10, earlier)
    bus.load(*counting(1000, start=12))
    behind, lost = progress()
    assert behind == 1010
    assert 1010 - 128 <= lost - earlier < 1010
    metric = rf'snapbus_client_behind_commits{{.*pid="{follower.pid}",name="snapbus log".*}} 1010\n'
    assert re.search(metric, bus.run("clients", "--prometheus"))
    follower.send_signal(signal.SIGCONT)
    until(lambda: progress() == (0, earlier + 1010))
