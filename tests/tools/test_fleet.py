"""The bridge on a cluster, in both directions, with keys that expire and logins that change."""

import json
import os
import random
import signal
import time

import pytest

from harness import apply, lines_of, until, values
from nats import Cluster, Server, converges, link_turns, make_certificate
from proxy import Proxy


def bridge(direction, url, *arguments):
    heartbeat = ["--heartbeat", "100ms"] * (direction == "export")
    return "snapbus", "bridge", direction, "--server", url, *heartbeat, *arguments


def url_of(server, start="nats://127.0.0.1"):
    return f"{start}:{server.port}"


def passes_a_value(bus, mirror):
    bus.run("put", "k", random.random())
    converges(mirror, bus)


def test_a_list_is_tried_until_a_server_answers(bus, mirror, server):
    gone = Server(bus).start()
    gone.process.stop()
    urls = f"{url_of(gone)}, {url_of(server)}"
    bus.start(*bridge("export", urls))
    mirror.start(*bridge("import", urls))
    passes_a_value(bus, mirror)


def test_a_refusal_is_named_although_the_other_servers_are_down(bus):
    gone = Server(bus).start()
    gone.process.stop()
    server = Server(bus).start("--user", "u", "--pass", "secret")
    for urls in ([gone, server], [server, gone]) * 2:
        exporter = bus.start(*bridge("export", ",".join(map(url_of, urls))))
        assert f": {url_of(server)} refused the user" in exporter.err.next()
        assert exporter.finish() == 1


@pytest.mark.parametrize("is_secure", [False, True])
def test_it_moves_to_an_announced_server(bus, mirror, tmp_path, is_secure):
    pem, key = make_certificate(bus, tmp_path, "ours", "DNS:localhost")
    cluster = Cluster(bus, 2, *["--tls", "--tlscert", pem, "--tlskey", key] * is_secure)
    first, second = (url_of(node, "nats://localhost") for node in cluster.nodes)
    login = ["--tls-ca", pem] * is_secure
    bus.start(*bridge("export", second, *login))
    mirror.start(*bridge("import", first, *login))
    passes_a_value(bus, mirror)
    cluster.nodes[0].process.crash()
    passes_a_value(bus, mirror)


def test_it_leaves_a_lame_duck_before_that_stops(bus, mirror):
    cluster = Cluster(bus, 2)
    duck, other = cluster.nodes
    parts = [
        end.start(*bridge(side, url_of(duck)))
        for side, end in (("export", bus), ("import", mirror))
    ]
    probe = bus.sibling("probe").serve()
    probe.start(*bridge("import", url_of(other)))
    passes_a_value(bus, probe)
    passes_a_value(bus, mirror)
    duck.process.send_signal(signal.SIGUSR2)
    for part in parts:
        part.err.expect(f"connected to {url_of(other)}")
        assert "has ended" not in "".join(part.err.seen)
    passes_a_value(bus, mirror)


def test_the_servers_reason_for_closing_is_logged(bus, tmp_path):
    (tmp_path / "conf").write_text("max_subscriptions: 1")
    server = Server(bus).start("-c", tmp_path / "conf")
    bus.start(*server.bridge("export")).err.expect("maximum subscriptions exceeded")


def test_a_changed_password_is_read_again(bus, mirror, tmp_path):
    server, password = Server(bus), tmp_path / "password"
    for number, secret in enumerate(["first", "second"]):
        server.start("--user", "u", "--pass", secret)
        password.write_text(secret)
        for side, end in [("export", bus), ("import", mirror)] * (number == 0):
            end.start(*server.bridge(side, "--user", "u", "--password-file", password))
        passes_a_value(bus, mirror)
        password.unlink()
        server.process.stop()


def test_a_refused_client_certificate_is_named_and_a_new_one_is_read(bus, mirror, tmp_path):
    pem, key = make_certificate(bus, tmp_path, "server")
    server = Server(bus)

    def trust_a_new_client():
        client, _ = make_certificate(bus, tmp_path, "client")
        server.start("--tlsverify", "--tlscert", pem, "--tlskey", key, "--tlscacert", client)

    def login(name):
        files = ["--tls-cert", tmp_path / f"{name}.pem", "--tls-key", tmp_path / f"{name}.key"]
        return [url_of(server, "tls://127.0.0.1"), "--tls-ca", pem, *files]

    trust_a_new_client()
    make_certificate(bus, tmp_path, "stranger")
    for refused in (login("stranger"), login("stranger")[:3]):
        exporter = bus.start(*bridge("export", *refused))
        assert exporter.finish() == 1
        assert "certificate" in exporter.err.rest()
    bus.start(*bridge("export", *login("client")))
    mirror.start(*bridge("import", *login("client")))
    passes_a_value(bus, mirror)
    server.process.stop()
    trust_a_new_client()
    passes_a_value(bus, mirror)


def test_a_permit_lapses_on_the_mirror_and_on_its_relay_without_a_link(bus, mirror, server):
    far = bus.sibling("far").serve()
    exporter = bus.start(*server.bridge("export"))
    mirror.start(*server.bridge("import"))
    mirror.start(*server.bridge("export", "--subject", "onward"))
    far.start(*server.bridge("import", "--subject", "onward"))
    bus.run("put", "permit", "yes", "--ttl", "1h")
    converges(far, bus)
    bus.run("put", "permit", "brief", "--ttl", "2s")
    source = bus.get("permit")
    until(lambda: far.get("permit")["value"] == "brief")
    exporter.crash()
    far.daemon.send_signal(signal.SIGSTOP)
    assert far.get("permit")["time_ns"] < source["time_ns"] + 1e6
    until(lambda: not mirror.state("permit"))
    until(lambda: far.get("permit")["stale"])


def test_a_key_that_no_longer_expires_stays_on_the_mirror(bus, mirror, server):
    bus.start(*server.bridge("export"))
    mirror.start(*server.bridge("import"))
    for number, ttl in enumerate(["1h", "forever"]):
        bus.run("put", "k", number, "--ttl", ttl)
        converges(mirror, bus)
        assert {"ttl_ns", "max_age_ns"} & {*mirror.get("k")} == (
            {"ttl_ns", "max_age_ns"} if ttl == "1h" else set()
        )


def connect(server, source, end, *patterns):
    prefix = ["--subject", source.name, "--prefix", f"{source.name}/"]
    return end.start(*server.bridge("import", *prefix, *patterns))


def speeds(bus):
    return sorted(key for key in bus.state() if key.endswith("speed"))


def settle(buses, expected):
    """Twice, since a key that comes back would do so beside the second value."""
    for value in ("1", "2"):
        for bus in buses:
            bus.run("put", "speed", value)
        for bus, keys in zip(buses, expected, strict=True):
            until(
                lambda b=bus, k=keys, v=value: values(b.state(*k)) == dict.fromkeys(k, ("text", v))
            )
    assert [speeds(bus) for bus in buses] == expected


def test_no_key_comes_back_in_a_ring_of_three(idle, server):
    a, b, c = buses = [idle.sibling(name).serve() for name in "abc"]
    for source, end in (a, b), (b, c), (c, a):
        source.start(*server.bridge("export", "--subject", source.name))
        connect(server, source, end)
    expected = [["c/b/speed", "c/speed"], ["a/c/speed", "a/speed"], ["b/a/speed", "b/speed"]]
    settle(buses, [[*keys, "speed"] for keys in expected])


def test_no_key_comes_back_through_narrow_patterns(idle, server):
    a, b = buses = [idle.sibling(name).serve() for name in "ab"]
    a.start(*server.bridge("export", "--subject", "a", "speed", "b/sp*", "b/a/*"))
    b.start(*server.bridge("export", "--subject", "b", "speed", "a/speed"))
    connect(server, a, b, "speed", "b/*")
    connect(server, b, a)
    settle(buses, [["b/speed", "speed"], ["a/speed", "speed"]])


def test_no_key_comes_back_to_a_bus_that_was_restored(idle, server, tmp_path):
    a, b = idle.sibling("a").serve("--state", tmp_path / "state"), idle.sibling("b").serve()
    exporter, _ = (bus.start(*server.bridge("export", "--subject", bus.name)) for bus in (a, b))
    connect(server, a, b)
    connect(server, b, a)
    settle([a, b], [["b/speed", "speed"], ["a/speed", "speed"]])
    exporter.stop()
    for value in ("3", "4"):
        a.daemon.stop()
        a.run("rm")
        a.serve("--state", tmp_path / "state")
        b.run("put", "speed", value)
        until(lambda v=value: a.get("b/speed")["value"] == v)
        assert speeds(a) == ["b/speed", "speed"]


def test_a_bus_that_was_filled_from_a_back_up_is_another_bus(idle, server, tmp_path):
    a, b, copy = (idle.sibling(name).serve() for name in ("a", "b", "copy"))
    for source, end in (a, b), (b, a):
        source.start(*server.bridge("export", "--subject", source.name))
        connect(server, source, end)
    settle([a, b], [["b/speed", "speed"], ["a/speed", "speed"]])
    a.run("save", tmp_path / "saved")
    copy.run("restore", tmp_path / "saved")
    connect(server, b, copy, "--replace")
    until(lambda: speeds(copy) == ["b/a/speed", "b/speed", "speed"])


def test_buses_that_mirror_each_other_do_not_pass_equal_routes_to_and_fro(idle, server):
    a, b = buses = [idle.sibling(name).serve() for name in "ab"]
    for source, end in (a, b), (b, a):
        source.start(*server.bridge("export", "--subject", source.name))
        connect(server, source, end)
    versions = []
    for _ in range(3):
        settle(buses, [["b/speed", "speed"], ["a/speed", "speed"]])
        versions.append(a.get("b/_bridge/b/.routes")["version"])
    assert versions[1] == versions[2]


@pytest.mark.memory
def test_importers_share_one_copy_of_the_keys(bus, server):
    def memory_mib():
        with open(f"/proc/{exporter.pid}/status") as status:
            return next(int(line.split()[1]) >> 10 for line in status if "RssAnon" in line)

    bus.run("put", "large", "-", "--type", "bytes", "--depth", 2, stdin=bytes(20 << 20))
    bus.run("put", "small", 1)
    exporter = bus.start(*server.bridge("export"))
    for number in range(4):
        mirror = bus.sibling(f"mirror{number}").serve()
        mirror.start(*server.bridge("import", "small"))
        link_turns(mirror, "up")
    assert memory_mib() < 35


def test_an_importer_that_was_away_for_many_deletions_gets_the_whole_state(idle, server):
    bus, fast, slow = (idle.sibling(name).serve("--max-slots", 150_000) for name in "abc")
    bus.load({"key": "early", "value": 1})
    bus.start(*server.bridge("export"))
    fast.start(*server.bridge("import", "k"))
    importer = slow.start(*server.bridge("import", "early", "k"))
    converges(slow, bus)
    importer.send_signal(signal.SIGSTOP)
    for _ in range(3):
        bus.run("put", "k", random.randbytes(50_000).hex())
        converges(fast, bus, "k")
    bus.run("del", "early")
    bus.load({"slots": [{"key": f"x{n}", "type": "u8", "value": 1} for n in range(140_000)]})
    for change in (["put", "k", 1], ["del", "x*", "k"]):
        bus.run(*change)
        converges(fast, bus, "k")
    importer.send_signal(signal.SIGCONT)
    converges(slow, bus)


class Machine:
    """A bus that is exported, and that imports its partner. It notes each state that it has had."""

    def __init__(self, idle, name, cluster):
        self.bus, self.states, self._state = idle.sibling(name).serve(), {}, {}
        self.proxies = [Proxy(node.port, 2_000_000, 2_000_000) for node in cluster.nodes]
        self.parts = {}

    def start(self, side, partner):
        urls = ",".join(map(url_of, self.proxies))
        own = ["--subject", self.bus.name]
        theirs = ["--subject", partner.bus.name, "--prefix", "far/"]
        self.parts[side] = self.bus.start(
            *bridge(side, urls, *(own if side == "export" else theirs))
        )

    def commit(self, generator):
        number = len(self.states)
        slots = [{"key": "number", "type": "u64", "value": number}]
        for key in sorted({f"k{generator.randrange(20)}" for _ in range(3)}):
            is_gone = key in self._state and generator.random() < 0.3
            text = generator.randbytes(generator.choice([1, 5000])).hex()
            slots.append({"key": key} | ({"deleted": True} if is_gone else {"value": text}))
        self.states[number] = {
            key: slot["value"] for key, slot in apply(self._state, {"slots": slots}).items()
        }
        permit = {"key": f"permit{generator.randrange(5)}", "value": 1, "ttl_ns": 300_000_000}
        self.bus.run("load", stdin=lines_of({"slots": [*slots, permit]}))


def check_mirror(watch, source):
    shown, numbers = {}, [-1]
    while numbers[-1] < max(source.states):
        apply(shown, json.loads(watch.out.next()))
        state = {key.removeprefix("far/"): slot["value"] for key, slot in shown.items()}
        numbers.append(state["number"])
        assert state == source.states[numbers[-1]]
    assert numbers == sorted(numbers)
    assert len(numbers) > 3


@pytest.mark.parametrize("seed", range(int(os.environ.get("SNAPBUS_LINK_SEEDS", 1))))
def test_whatever_breaks_in_a_cluster_two_mirrors_stay_true(idle, seed):
    generator, cluster = random.Random(seed), Cluster(idle, 3)
    a, b = (Machine(idle, name, cluster) for name in "ab")
    partners = {a: b, b: a}
    watches = {}
    for machine, partner in partners.items():
        machine.start("export", partner)
        machine.start("import", partner)
        watches[machine] = machine.bus.start(
            "snapbus", "watch", "--json", "far/k*", "far/number", "far/far/k*"
        )
    faults = ["cut", "stall", "kill", "daemon"] * 2 + [0, 1, 2]
    for fault in generator.sample(faults, len(faults)):
        machine, side = generator.choice([a, b]), generator.choice(["export", "import"])
        if fault == "kill":
            machine.parts[side].crash()
            machine.start(side, partners[machine])
        elif fault == "daemon":
            machine.bus.daemon.crash()
            machine.bus.serve()
        elif fault in ("cut", "stall"):
            for proxy in machine.proxies:
                proxy.cut() if fault == "cut" else proxy.flowing.clear()
        else:
            cluster.nodes[fault].process.stop()
        for _ in range(generator.randrange(2, 10)):
            for each in partners:
                each.commit(generator)
            time.sleep(0.04)
        for each, partner in partners.items():
            for permit in each.bus.state("far/permit*").values():
                assert permit["ttl_ns"] == permit["max_age_ns"] == 300_000_000
            if isinstance(fault, int):
                last = f"{max(partner.states)}\n"
                until(lambda e=each, n=last: e.bus.run("get", "far/number", status=None) == n)
        for proxy in machine.proxies:
            proxy.flowing.set()
        if isinstance(fault, int):
            cluster.start(fault)
    for machine, partner in partners.items():
        check_mirror(watches[machine], partner)
        until(lambda m=machine: not m.bus.state("far/permit*"))
        assert [part.poll() for part in machine.parts.values()] == [None, None]
    for proxy in a.proxies + b.proxies:
        proxy.close()
