"""Times to live, claims, silence and passive watches, from the command line."""

import json

from harness import until


def test_a_time_to_live_is_shown_loaded_and_kept(bus, tmp_path):
    bus.run("put", "long", 1, "--ttl", "1h")
    bus.run("put", "long", 2)
    assert bus.get("long")["ttl_ns"] == 3600 * 10**9
    copy = bus.sibling("copy").serve("--state", tmp_path / "state")
    copy.run("load", stdin=bus.run("dump", "--json").encode())
    copy.run("put", "short", 1, "--ttl", "20ms", "--sync")
    until(lambda: copy.state().keys() == {"long"})
    assert copy.state(tmp_path / "state")["long"]["ttl_ns"] == 3600 * 10**9
    copy.run("put", "long", 3, "--ttl", "forever")
    assert "ttl_ns" not in copy.get("long")
    assert "--ttl" in bus.fails(2, "put", "k", 1, "--ttl", 0)


def test_claims_needs_a_daemon(idle):
    assert idle.serve().run("claims", "--json") == ""
    idle.daemon.stop()
    assert "no daemon" in idle.fails(1, "claims")


def test_watch_prints_a_key_again_when_it_turns_stale(bus):
    watch = bus.start("snapbus", "watch", "--stale", "--passive", "--json")
    until(lambda: bus.status()["watches"])
    bus.run("put", "k", 1, "--max-age", "300ms")
    while not (slot := json.loads(watch.out.next())["slots"][0])["stale"]:
        pass
    assert slot["version"] == 1
