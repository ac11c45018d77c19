"""The bridge, against a real nats-server on loopback."""

import random
import signal
import struct

import pytest

from harness import FLIGHT, until, values
from nats import Server, converges, link_turns


def test_the_flight_log_and_8_mib_reach_an_early_and_a_late_importer(bus, mirror, server, flight):
    mirror.start(*server.bridge("import"))
    bus.start(*server.bridge("export"))
    link_turns(mirror, "up")
    bus.run("load", FLIGHT)
    blob = random.Random(3).randbytes(8 << 20)
    bus.run("put", "blob", "-", "--type", "bytes", stdin=blob)
    late = bus.sibling("late").serve()
    late.start(*server.bridge("import"))
    for importer in (mirror, late):
        converges(importer, bus)
        assert importer.raw("blob") == blob
        assert values(importer.state("param/*", "uorb/*")) == values(flight)


def test_the_mirror_stays_consistent_while_each_part_is_killed(bus, mirror, server):
    producer = bus.start("ledger", "produce")
    parts = {
        "server": server.process,
        "export": bus.start(*server.bridge("export")),
        "import": mirror.start(*server.bridge("import")),
    }
    auditor = mirror.start("ledger", "audit", 1 << 40)
    for name in [*parts] * 2:
        bus.run("put", "victim", "x")
        until(lambda: "victim" in mirror.state("victim"))
        parts[name].crash()
        bus.run("del", "victim")
        if name == "server":
            parts[name] = server.start().process
        else:
            parts[name] = (bus if name == "export" else mirror).start(*server.bridge(name))
        until(lambda: "victim" not in mirror.state("victim"), f"a delete after the {name} died")
        assert mirror.execute("ledger", "audit", 20).returncode == 0
    producer.crash()
    converges(mirror, bus)
    assert auditor.poll() is None, auditor.err.rest()


def test_a_dead_link_is_logged_and_published(bus, mirror, server):
    exporter = bus.start(*server.bridge("export"))
    importer = mirror.start(*server.bridge("import"))
    link_turns(mirror, "up")
    exporter.send_signal(signal.SIGSTOP)
    importer.err.expect("the link is down")
    link_turns(mirror, "down")
    exporter.send_signal(signal.SIGCONT)
    link_turns(mirror, "up")


def test_a_new_source_bus_replaces_the_mirror(bus, mirror, server):
    bus.start(*server.bridge("export"))
    mirror.start(*server.bridge("import"))
    bus.run("put", "old", 1)
    converges(mirror, bus)
    bus.daemon.stop()
    bus.run("rm")
    bus.serve().run("put", "new", 2)
    converges(mirror, bus)


def test_an_importer_claims_and_writes_only_its_patterns(bus, mirror, server):
    bus.load({"key": "robot/x", "value": 1}, {"key": "secret", "value": 2})
    mirror.load({"key": "local", "value": 3}, {"key": "far/robot/leftover", "value": 4})
    bus.start(*server.bridge("export"))
    mirror.start(*server.bridge("import", "--prefix", "far/", "robot/*", "--replace"))
    status = {
        f"far/_bridge/snapbus{ending}" for ending in ("", "/detail", "/.imported", "/.routes")
    }
    until(lambda: {*mirror.state()} == {"local", "far/robot/x", *status})
    assert "claim" in mirror.fails(1, "put", "far/robot/x", 5)


def refusal(mirror, server, *arguments):
    """The message of an importer that must end without a commit."""
    before = mirror.state()
    importer = mirror.start(*server.bridge("import", *arguments))
    message = importer.err.next()
    assert "--replace" in message
    assert importer.finish() == 1
    assert values(mirror.state()) == values(before)
    return message


def test_an_importer_refuses_to_replace_local_keys_and_names_some(bus, mirror, server):
    bus.run("put", "k0", "remote")
    bus.start(*server.bridge("export"))
    mirror.load(*({"key": f"k{number}", "value": "local"} for number in range(5)))
    message = refusal(mirror, server)
    assert "5 local keys" in message
    assert message.count("'k") == 3


@pytest.mark.parametrize("key", ["a/imported", "a/new"])
def test_an_importer_refuses_a_key_that_was_written_since_its_last_run(bus, mirror, server, key):
    bus.load({"key": "a/imported", "value": 1}, {"key": "a/untouched", "value": 1})
    bus.start(*server.bridge("export"))
    importer = mirror.start(*server.bridge("import"))
    converges(mirror, bus)
    importer.stop()
    mirror.run("put", key, 2)
    assert f"1 local key that it did not import, such as '{key}'" in refusal(mirror, server)


def test_an_importer_with_wider_patterns_refuses_the_keys_that_they_add(bus, mirror, server):
    bus.run("put", "a", 1)
    mirror.run("put", "b", 2)
    bus.start(*server.bridge("export"))
    importer = mirror.start(*server.bridge("import", "a"))
    converges(mirror, bus, "a")
    importer.stop()
    assert "1 local key that it did not import, such as 'b'" in refusal(mirror, server)


def import_once(bus, mirror, server, *arguments):
    """Runs an importer with the prefix r/ until it has brought a new value of the key a."""
    value = f"run {bus.status()['generation']}"
    bus.run("put", "a", value)
    importer = mirror.start(*server.bridge("import", "--prefix", "r/", *arguments))
    importer.err.expect("the link is up")
    until(lambda: mirror.run("get", "r/a", status=None) == value + "\n")
    importer.stop()


def test_an_importer_still_knows_its_keys_after_narrower_runs(bus, mirror, server):
    bus.run("put", "b", 1)
    bus.start(*server.bridge("export"))
    for arguments in ([], ["a"], ["a*", "--replace"], []):
        import_once(bus, mirror, server, *arguments)


def test_a_narrower_run_does_not_adopt_a_key_that_was_written_meanwhile(bus, mirror, server):
    bus.load({"key": "b", "value": 1}, {"key": "c", "value": 1})
    bus.start(*server.bridge("export"))
    import_once(bus, mirror, server)
    mirror.run("put", "r/b", 2)
    import_once(bus, mirror, server, "a")
    message = refusal(mirror, server, "--prefix", "r/")
    assert "give another --prefix" in message
    assert "1 local key that it did not import, such as 'r/b'" in message


def test_an_importer_says_once_that_its_daemon_has_ended(bus, mirror, server):
    bus.start(*server.bridge("export"))
    importer = mirror.start(*server.bridge("import"))
    importer.err.expect("the link is up")
    mirror.daemon.stop()
    importer.err.expect("no daemon")
    assert "".join(importer.err.seen).count("daemon has ended") <= 1


def test_an_importer_knows_its_keys_in_a_bus_that_came_from_a_state_file(bus, server, tmp_path):
    mirror = bus.sibling("saved").serve("--state", tmp_path / "state")
    bus.start(*server.bridge("export"))
    importer = mirror.start(*server.bridge("import"))
    for key in "abc":
        bus.run("put", key, 1)
        converges(mirror, bus)
    importer.crash()
    mirror.daemon.stop()
    mirror.run("rm")
    bus.run("del", "a")
    mirror.serve("--state", tmp_path / "state").start(*server.bridge("import"))
    converges(mirror, bus)


def test_a_mirror_is_exported_again_without_its_note(bus, mirror, server):
    bus.run("put", "k", 1)
    bus.start(*server.bridge("export"))
    mirror.start(*server.bridge("import"))
    mirror.start(*server.bridge("export", "--subject", "onward"))
    far = bus.sibling("far").serve()
    far.start(*server.bridge("import", "--subject", "onward"))
    converges(far, bus)
    assert "_bridge/snapbus/.imported" in mirror.state()
    assert "_bridge/snapbus/.imported" not in far.state()


def test_garbage_on_the_subject_changes_nothing(bus, mirror, server):
    bus.run("put", "k", "before")
    bus.start(*server.bridge("export"))
    importer = mirror.start(*server.bridge("import"))
    converges(mirror, bus)
    generator = random.Random(5)
    topics = ("out.beat", "pull") * 75
    server.publish(*((topic, generator.randbytes(generator.randrange(200))) for topic in topics))
    bus.run("put", "k", "after")
    converges(mirror, bus)
    assert importer.poll() is None


BEAT_OF_PROTOCOL_1 = struct.pack("4sHH6QII", b"rbdg", 1, 3, 7, 7, 1, 0, 0, 0, 1, 100)
PULL_OF_PROTOCOL_1 = struct.pack("4sI4Q3qIHH", b"sbdg", 1, 0, 7, 0, 0, 1, 0, 0, 0, 0, 0)
HEAD_OF_PROTOCOL_3 = struct.pack("4sH", b"rbdg", 3)


@pytest.mark.parametrize(
    "side, topic, message, protocol, advice",
    [
        ("import", "out.beat", BEAT_OF_PROTOCOL_1, 1, "on that bridge's machine"),
        ("export", "pull", PULL_OF_PROTOCOL_1, 1, "on that bridge's machine"),
        ("import", "out.beat", HEAD_OF_PROTOCOL_3, 3, "on this machine"),
        ("export", "pull", HEAD_OF_PROTOCOL_3, 3, "on this machine"),
    ],
    ids=["older exporter", "older importer", "newer exporter", "newer importer"],
)
def test_a_bridge_of_another_protocol_is_refused_with_both_numbers(
    bus, mirror, server, side, topic, message, protocol, advice
):
    parts = {"export": bus.start(*server.bridge("export"))}
    parts["import"] = mirror.start(*server.bridge("import"))
    link_turns(mirror, "up")
    server.publish((topic, message))
    line = parts[side].err.expect("refusing")
    assert f"speaks protocol {protocol}, since this bridge speaks protocol 2: install" in line
    assert advice in line
    bus.run("put", "k", "after")
    converges(mirror, bus)


def test_two_exporters_on_one_subject_are_reported(bus, mirror, server):
    exporter = bus.start(*server.bridge("export"))
    bus.sibling("rival").serve().start(*server.bridge("export"))
    for process in (exporter, mirror.start(*server.bridge("import"))):
        assert "two exporters" in process.err.expect("exporters")


def test_a_wrong_password_is_refused_and_never_shown(bus, mirror, tmp_path):
    server = Server(bus).start("--user", "robot", "--pass", "right-secret")
    env = {"NATS_USER": "robot", "NATS_PASSWORD": "wrong-secret"}
    message = bus.fails(1, *server.bridge("export")[1:], env=env)
    assert "refused the user, password" in message
    assert "secret" not in message
    message = bus.fails(2, "bridge", "export", "--server", "nats://robot:secret@127.0.0.1:1")
    assert "NATS_PASSWORD" in message
    assert "robot:secret" not in message

    (tmp_path / "password").write_bytes(b"right-secret\r\n")
    login = ["--user", "robot", "--password-file", tmp_path / "password"]
    bus.run("put", "k", "v")
    bus.start(*server.bridge("export", *login))
    mirror.start(*server.bridge("import", *login))
    converges(mirror, bus)


@pytest.mark.parametrize(
    "url, options, status, cause",
    [
        ("TLS://{}", [], 1, "cannot connect"),
        ("{}", [], 2, "tls://HOST:PORT"),
        ("wss://{}", [], 2, "tls://HOST:PORT"),
        ("nats+tls://{}", [], 2, "tls://HOST:PORT"),
        (" tls://{}", [], 2, "tls://HOST:PORT"),
        ("nats://{0},tls://{0}", [], 2, "all tls://"),
        ("tls://{0},{0}", [], 2, "tls://HOST:PORT"),
        ("nats://{}", ["--tls-key", "key.pem"], 2, "--tls-cert"),
    ],
)
def test_a_wish_for_encryption_never_gives_plain_text(bus, server, url, options, status, cause):
    url = url.format(f"127.0.0.1:{server.port}")
    exporter = bus.start("snapbus", "bridge", "export", "--server", url, *options)
    assert cause in exporter.err.next()
    assert exporter.finish() == status


@pytest.mark.parametrize("port", ["99999", "0", "", "12x"])
def test_an_impossible_port_is_refused(bus, port):
    url = f"nats://127.0.0.1:{port}"
    assert "from 1 to 65535" in bus.fails(2, "bridge", "export", "--server", url)


def test_tls_trusts_only_the_given_authority(bus, mirror, tmp_path):
    for name in ("ours", "theirs"):
        request = f"""req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}
            -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"""
        bus.execute("openssl", *request.split(), cwd=tmp_path)
    ours = tmp_path / "ours.pem"
    server = Server(bus).start("--tls", "--tlscert", ours, "--tlskey", tmp_path / "ours.key")
    url = ["--server", f"tls://127.0.0.1:{server.port}"]
    bus.run("put", "k", "v")
    message = bus.fails(1, "bridge", "export", *url, "--tls-ca", tmp_path / "theirs.pem")
    assert "certificate" in message
    bus.start("snapbus", "bridge", "export", *url, "--tls-ca", ours)
    mirror.start("snapbus", "bridge", "import", *url, "--tls-ca", ours)
    converges(mirror, bus)


def test_a_mirror_and_a_replay_keep_a_stale_value_stale(bus, mirror, server, tmp_path):
    bus.run("put", "old", 1, "--max-age", "2s")
    until(lambda: bus.get("old")["stale"])
    bus.run("put", "new", 1, "--max-age", "1h")
    bus.run("record", tmp_path / "log", "--duration", 0.1)
    replayed = bus.sibling("replayed").serve()
    replayed.run("replay", tmp_path / "log")
    assert replayed.get("old")["stale"]
    assert not replayed.get("new")["stale"]

    mirror.start(*server.bridge("import"))
    bus.start(*server.bridge("export"))
    link_turns(mirror, "up")
    assert mirror.get("old")["stale"]
    assert not mirror.get("new")["stale"]
