"""The bridge on links that are slow, stalled or cut."""

import json
import os
import random
import signal
import time

import pytest

from harness import apply, lines_of, until, values
from nats import Server, converges, link_turns
from proxy import Proxy


def put_noise(bus, key, size):
    bus.run("put", key, "-", "--type", "bytes", stdin=random.randbytes(size))


def start_both(bus, mirror, server, proxy, slow_side):
    return [
        end.start(*server.bridge(side, proxy=proxy if side == slow_side else None))
        for side, end in {"export": bus, "import": mirror}.items()
    ]


def detail(mirror):
    return mirror.get("_bridge/snapbus/detail")["value"]


@pytest.mark.parametrize("side", ["export", "import"])
def test_a_transfer_resumes_after_cuts_and_a_stall(bus, mirror, server, proxy, side):
    size = 1_500_000
    put_noise(bus, "map", size)
    proxy.rates = {"up": 1_000_000, "down": 1_000_000}
    start_both(bus, mirror, server, proxy, side)
    for share in (0.3, 0.6):
        until(lambda: sum(proxy.bytes.values()) > share * size)  # noqa: B023
        proxy.cut()
    until(lambda: sum(proxy.bytes.values()) > 0.8 * size)
    proxy.flowing.clear()
    until(lambda: detail(mirror)["source"] == "unknown" and detail(mirror)["pending_bytes"])
    proxy.flowing.set()
    until(lambda: "map" in mirror.state("map"))
    assert mirror.raw("map") == bus.raw("map")
    assert sum(proxy.bytes.values()) < 1.3 * size


def test_a_stalled_importer_holds_up_no_other_and_skips_to_the_newest(bus, mirror, server, proxy):
    fast = bus.sibling("fast").serve()
    fast.start(*server.bridge("import"))
    start_both(bus, mirror, server, proxy, "import")
    link_turns(mirror, "up")
    proxy.flowing.clear()
    for _ in range(20):
        put_noise(bus, "image", 100_000)
        converges(fast, bus)
    proxy.flowing.set()
    converges(mirror, bus)
    assert proxy.bytes["down"] < 400_000


@pytest.mark.parametrize("other_clock", [False, True])
def test_the_time_on_the_link_counts_as_age(bus, mirror, server, proxy, other_clock):
    shift = ["unshare", "--time", "--monotonic", "1000"] if other_clock else []
    if bus.execute(*shift, "true", status=None).returncode:
        pytest.skip("a time namespace needs root")
    bus.start(*shift, *server.bridge("export"))
    mirror.start(*server.bridge("import", proxy=proxy))
    link_turns(mirror, "up")
    proxy.flowing.clear()
    bus.run("put", "k", 1, "--max-age", "1s")
    until(lambda: bus.get("k")["stale"])
    until(lambda: detail(mirror)["lag_seconds"] >= 1)
    proxy.flowing.set()
    converges(mirror, bus)
    assert mirror.get("k")["stale"]
    assert -0.5e9 < mirror.get("k")["time_ns"] - bus.get("k")["time_ns"] < 1e6


def test_no_restart_commits_an_unchanged_key_again(bus, mirror, server):
    bus.load({"key": "same", "value": 1}, {"key": "renewed", "value": 1})
    parts = start_both(bus, mirror, server, None, None)
    for number, (side, end) in enumerate({"export": bus, "import": mirror}.items()):
        converges(mirror, bus)
        parts[number].crash()
        time.sleep(0.3)
        bus.load({"key": "renewed", "value": 1}, {"key": side, "value": 1})
        end.start(*server.bridge(side))
    converges(mirror, bus)
    assert (mirror.get("same")["version"], mirror.get("renewed")["version"]) == (1, 3)


def test_keys_that_turn_over_need_no_more_slots_than_the_source(bus, server):
    mirror = bus.sibling("small").serve("--max-slots", 64)

    def turn_over(day):
        gone = [{"key": key, "deleted": True} for key in bus.state()]
        bus.load({"slots": gone + [{"key": f"{day}/{n}", "value": n} for n in range(50)]})

    _, importer = start_both(bus, mirror, server, None, None)
    for day in ("mon", "tue", "wed"):
        if day == "wed":
            importer.stop()
        turn_over(day)
        if day == "wed":
            mirror.start(*server.bridge("import"))
        converges(mirror, bus)
        link_turns(mirror, "up")


def test_a_key_that_grows_needs_no_room_for_its_old_value(bus, server):
    mirror = bus.sibling("small").serve("--size", "16M", "--max-slots", 64)
    start_both(bus, mirror, server, None, None)
    for size in (4_000_000, 5_000_000):
        bus.run("put", "map", "-", "--type", "bytes", "--depth", 2, stdin=bytes(size))
        converges(mirror, bus)


def test_a_value_that_goes_back_is_as_old_on_a_mirror_and_in_a_replay(
    bus, mirror, server, tmp_path
):
    bus.run("put", "k", 1, "--max-age", "1s")
    bus.run("save", tmp_path / "state")
    start_both(bus, mirror, server, None, None)
    until(lambda: bus.get("k")["stale"])
    bus.run("put", "k", 2)
    converges(mirror, bus)
    bus.run("restore", tmp_path / "state")
    converges(mirror, bus)
    assert mirror.get("k")["stale"]
    bus.run("record", tmp_path / "log", "--duration", 0)
    bus.run("put", "k", 3)
    bus.run("replay", tmp_path / "log")
    assert bus.get("k")["stale"]


def test_an_importer_returns_to_an_earlier_exporter(bus, mirror, server):
    other = bus.sibling("other").serve()
    bus.run("put", "first", 1)
    other.run("put", "second", 2)
    first, _ = start_both(bus, mirror, server, None, None)
    converges(mirror, bus)
    first.send_signal(signal.SIGSTOP)
    second = other.start(*server.bridge("export"))
    converges(mirror, other)
    first.send_signal(signal.SIGCONT)
    second.stop()
    converges(mirror, bus)


def test_the_lag_grows_while_only_the_answers_are_held_up(bus, mirror, server, proxy):
    start_both(bus, mirror, server, proxy, "import")
    link_turns(mirror, "up")
    proxy.rates["up"] = 200
    until(lambda: put_noise(bus, "k", 100_000) or detail(mirror)["lag_seconds"] > 0.2)
    assert mirror.get("_bridge/snapbus")["value"] == "up"


def test_a_key_that_the_prefix_makes_too_long_is_left_out(bus, mirror, server):
    bus.load({"key": "k" * 252, "value": 1}, {"key": "short", "value": 2})
    bus.start(*server.bridge("export"))
    mirror.start(*server.bridge("import", "--prefix", "robot7/")).err.expect("too long")
    until(lambda: mirror.state("robot7/short"))


def test_the_detail_tells_a_dead_writer_from_a_dead_link(bus, mirror, server):
    exporter, _ = start_both(bus, mirror, server, None, None)

    def shows(word, source):
        until(lambda: mirror.state("_bridge/*") and detail(mirror)["source"] == source, source)
        link_turns(mirror, word)

    shows("up", "alive")
    bus.daemon.crash()
    shows("up", "dead")
    bus.serve().daemon.stop()
    shows("up", "stopped")
    bus.run("rm")
    shows("down", "absent")
    bus.serve()
    shows("up", "alive")
    exporter.crash()
    shows("down", "unknown")


def test_an_importer_is_sent_only_its_patterns(bus, mirror, server, proxy):
    put_noise(bus, "large", 1_000_000)
    bus.run("put", "small", 1)
    bus.start(*server.bridge("export"))
    mirror.start(*server.bridge("import", "small", proxy=proxy))
    converges(mirror, bus, "small")
    assert proxy.bytes["down"] < 100_000


@pytest.mark.parametrize("denied", ["snapbus.pull", "snapbus.to.*"])
def test_a_refused_subject_is_named_once(bus, mirror, tmp_path, denied):
    user = {"user": "u", "password": "p", "permissions": {"publish": {"deny": [denied]}}}
    (tmp_path / "conf").write_text(json.dumps({"authorization": {"users": [user]}}))
    server = Server(bus).start("-c", tmp_path / "conf")
    for end in bus, mirror:
        end.env |= {"NATS_USER": "u", "NATS_PASSWORD": "p"}
    parts = start_both(bus, mirror, server, None, None)
    refused = parts[denied == "snapbus.pull"]
    assert f'"{denied}"' in refused.err.expect("the server refuses")
    # An importer that stops sends another pull, and a new importer gets another subject.
    assert parts[1].stop() == 0
    mirror.start(*server.bridge("import")).err.expect("connected")
    assert parts[0].stop() == 0
    assert denied not in "".join(part.err.rest() for part in parts)


def test_a_cut_handshake_is_tried_again(bus, mirror, tmp_path):
    request = """req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ours
        -addext subjectAltName=IP:127.0.0.1 -keyout key -out pem"""
    bus.execute("openssl", *request.split(), cwd=tmp_path)
    server = Server(bus).start("--tls", "--tlscert", tmp_path / "pem", "--tlskey", tmp_path / "key")
    proxy = Proxy(server.port)
    proxy.cuts_after = 0
    for side, end, port in ("export", bus, proxy.port), ("import", mirror, server.port):
        url = f"tls://127.0.0.1:{port}"
        end.start("snapbus", "bridge", side, "--server", url, "--tls-ca", tmp_path / "pem")
    for number in range(2):
        bus.run("put", "k", number)
        converges(mirror, bus)
        proxy.cuts_after = 0
        proxy.cut()
    proxy.close()


def random_frames(generator, states):
    """Frames that put and delete keys. `states` gets the state after each, by its number."""
    state = {}
    for number in range(1 << 60):
        slots = [{"key": "number", "type": "u64", "value": number}]
        for key in {f"k{generator.randrange(40)}" for _ in range(4)}:
            text = generator.randbytes(generator.choice([1, 50, 10_000])).hex()
            is_gone = key in state and generator.random() < 0.3
            slots.append(
                {"key": key} | ({"deleted": True} if is_gone else {"type": "text", "value": text})
            )
        states[number] = values(apply(state, {"slots": slots}))
        yield {"slots": slots}


@pytest.mark.parametrize("seed", range(int(os.environ.get("SNAPBUS_LINK_SEEDS", 1))))
def test_whatever_breaks_the_mirror_shows_only_states_of_the_source(bus, mirror, server, seed):
    generator, states = random.Random(seed), {}
    frames = random_frames(generator, states)
    ends = {"export": bus, "import": mirror}
    proxies = {side: Proxy(server.port, 2_000_000, 2_000_000) for side in ends}
    parts = {side: ends[side].start(*server.bridge(side, proxy=proxies[side])) for side in ends}
    watch = mirror.start("snapbus", "watch", "--json", "k*", "number")
    faults = ["cut", "stall", "freeze", "kill", "stop", "server", "daemon"] * 3
    for fault in generator.sample(faults, len(faults)):
        side = generator.choice([*ends])
        if fault == "cut":
            proxies[side].cut()
        elif fault == "stall":
            proxies[side].flowing.clear()
        elif fault == "freeze":
            parts[side].send_signal(signal.SIGSTOP)
        elif fault == "server":
            server.process.crash()
            server.start()
        elif fault == "daemon":
            ends[side].daemon.crash()
            ends[side].serve()
        else:
            parts[side].crash() if fault == "kill" else parts[side].stop()
            parts[side] = ends[side].start(*server.bridge(side, proxy=proxies[side]))
        for step in range(generator.randrange(2, 16)):
            bus.run("load", stdin=lines_of(next(frames), next(frames)))
            time.sleep(0.03)
            if step and generator.random() < 0.2:
                proxies[side].flowing.set()
        proxies[side].flowing.set()
        parts[side].send_signal(signal.SIGCONT)
    converges(mirror, bus)
    shown, numbers = {}, [-1]
    while numbers[-1] < max(states):
        numbers.append(apply(shown, json.loads(watch.out.next()))["number"]["value"])
        assert values(shown) == states[numbers[-1]]
    assert numbers == sorted(numbers)
    assert len(numbers) > 10
    assert [part.poll() for part in parts.values()] == [None, None]
    for proxy in proxies.values():
        proxy.close()
