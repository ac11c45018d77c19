"""snapbusd as an operator meets it: configuration, reloading and systemd."""

import json
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from harness import PATIENCE, ROOT, until, values

CLEAN = "# größe\nsize = 64M\nmax-slots = 100\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\ufeffsize = 64M\nmax-slots = 100\n",
        "\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.rstrip(),
        "max-slots=100\n  size\t=\t64M   ; a remark\n",
        "# " + "long " * 200 + "\n" + CLEAN,
    ],
    ids=["clean", "CRLF", "mark", "blank lines", "no newline", "order and blanks", "long line"],
)
def test_a_saved_variant_gives_the_clean_settings(idle, tmp_path, text):
    (tmp_path / "conf").write_bytes(text.encode())
    status = idle.serve("--config", tmp_path / "conf").status()
    assert (status["size"], status["max_slots"]) == (64 << 20, 100)


@pytest.mark.parametrize(
    "line, word",
    [
        ("sise = 1G", "sise"),
        ("size = lots", "lots"),
        ("mode = 0666", "0666"),
        ("state = rig #2.state", "quotation marks"),
        ('state = "rig', "not closed"),
        ("state = “rig”", "stray quotation mark"),
        ("log-size = 1K", "4K to 1G"),
        ('state = "rig" 2.state', "more text"),
        ("[snapbusd] size = 1G", "more text"),
    ],
)
def test_a_bad_setting_names_its_line(idle, tmp_path, line, word):
    (tmp_path / "conf").write_text(f"\n# a remark\n{line}\n")
    message = idle.execute("snapbusd", "--config", tmp_path / "conf", status=None)
    assert message.returncode
    assert b"line 3" in message.stderr
    assert word.encode() in message.stderr
    assert not idle.region.exists()


@pytest.mark.parametrize(
    "value, name",
    [
        ('"rig #2.state"', "rig #2.state"),
        ("'a ;b \"c\"'  # a remark\r", 'a ;b "c"'),
        ("rig#2 # a remark", "rig#2"),
    ],
)
def test_the_name_of_a_state_file_is_taken_whole(idle, tmp_path, value, name):
    (tmp_path / "conf").write_text(f"[snapbusd] ; a remark\nstate = {value}\n")
    idle.serve("--config", "conf", cwd=tmp_path)
    assert (tmp_path / name).exists()


def test_the_manual_the_help_and_the_code_reload_the_same_settings(idle, tmp_path):
    changes = {
        "bus": "other",
        "size": "32M",
        "max-slots": 7,
        "log-size": "64K",
        "mode": "0644",
        "group": "nogroup",
        "writers-group": "nogroup",
        "state": tmp_path / "state",
        "save-interval": "1s",
        "io": "epoll",
        "spin": "1us",
        "cpu": 0,
        "max-clients": 9,
        "max-clients-per-user": 8,
    }
    usage = idle.execute("snapbusd", "--help").stdout.decode()
    assert {*re.findall(r"^  --([\w-]+) [A-Z]", usage, re.M)} == {*changes, "config"}
    in_help = {*re.findall(r"^  --([\w-]+) .*\(\*\)$", usage, re.M)}
    manual = (ROOT / "docs/man/snapbusd.8.scd").read_text()
    in_manual = {*re.findall(r"^- \*([\w-]+)\*$", manual.split("# RELOADING")[1], re.M)}

    config = tmp_path / "conf"
    config.touch()
    idle.serve("--config", config)
    config.write_text("".join(f"{name} = {value}\n" for name, value in changes.items()))
    idle.daemon.send_signal(signal.SIGHUP)
    idle.daemon.err.expect("the configuration is reloaded")
    log = "".join(idle.daemon.err.seen)
    in_code = {*re.findall(r": ([\w-]+) is reloaded", log)}
    assert in_code == in_help == in_manual != set()
    assert {*re.findall(r"([\w-]+) has changed, which needs a restart", log)} == {
        *changes
    } - in_code
    assert idle.status()["max_slots"] == 7


def test_a_start_that_deletes_expired_keys_is_not_logged_as_a_reload(idle):
    idle.serve().run("put", "k", 1, "--ttl", "1s", "--max-age", "1s")
    idle.daemon.stop()
    until(lambda: all(slot["stale"] for slot in idle.state().values()))
    idle.serve()
    until(lambda: not idle.state())
    idle.run("put", "later", 1)
    idle.daemon.stop()
    assert "reloaded" not in idle.daemon.err.rest()


def test_a_reload_takes_effect_and_a_bad_one_does_not(idle, tmp_path):
    config = tmp_path / "conf"
    config.touch()
    idle.serve("--config", config)

    def reload(text, answer):
        config.write_text(text)
        idle.daemon.send_signal(signal.SIGHUP)
        idle.daemon.err.expect(answer)

    idle.start("snapbus", "watch")
    until(lambda: idle.status()["watches"] == 1)
    reload("max-clients = 1\n", "the configuration is reloaded")
    assert "clients" in idle.fails(1, "put", "k", "v")
    reload("max-clients = 100\nnonsense = 1\n", "stay as they were")
    assert "clients" in idle.fails(1, "put", "k", "v")
    reload("max-clients = 100\n", "the configuration is reloaded")
    idle.run("put", "k", "v")


def test_readiness_comes_when_the_bus_can_be_used(idle):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(idle.folder / "notify"))
        manager.settimeout(PATIENCE)
        daemon = idle.start("snapbusd", env={"NOTIFY_SOCKET": manager.getsockname()})
        assert b"READY=1" in manager.recv(4096)
        idle.run("put", "k", "v")
        assert daemon.stop() == 0
        assert b"STOPPING=1" in manager.recv(4096)
    assert idle.run("get", "k") == "v\n"


def test_dump_opens_a_state_file_with_no_bus(idle, tmp_path):
    idle.serve("--state", tmp_path / "state").run("put", "k", 5, "--type", "u8", "--sync")
    assert idle.status()["saved_generation"] == 1
    assert values(idle.sibling("absent").state(tmp_path / "state")) == {"k": ("u8", 5)}


def test_two_daemons_cannot_share_a_state_file(idle, tmp_path):
    idle.serve("--state", tmp_path / "state").run("put", "mine", 1, "--sync")
    other = idle.sibling("other")
    refusal = other.execute("snapbusd", "--state", tmp_path / "state", status=1)
    assert b"another snapbusd saves to" in refusal.stderr
    assert not other.region.exists()
    idle.daemon.crash()
    assert other.serve("--state", tmp_path / "state").run("get", "mine") == "1\n"


def test_each_state_file_that_a_bus_displaces_is_kept(idle, tmp_path):
    idle.serve("--state", tmp_path / "state").run("put", "precious", 1, "--sync")
    for boot in range(2):
        idle.daemon.stop()
        idle.run("rm")
        idle.serve().run("put", "boot", boot)
        idle.daemon.stop()
        idle.serve("--state", tmp_path / "state")
    assert values(idle.state(tmp_path / "state.old2")) == {"boot": ("text", "0")}
    assert "replay" in idle.fails(1, "load", tmp_path / "state.old")
    idle.run("restore", tmp_path / "state.old")
    assert values(idle.state()) == {"boot": ("text", "1"), "precious": ("text", "1")}


@pytest.mark.memory
def test_a_fresh_daemon_needs_under_8_mib_beyond_the_region(bus):
    status = Path(f"/proc/{bus.daemon.pid}/status").read_text()
    kib = [int(re.search(rf"{name}:\s+(\d+)", status)[1]) for name in ("RssAnon", "RssFile")]
    assert sum(kib) < 8 * 1024


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a bus to another user")
def test_ls_and_doctor_show_a_strangers_bus_that_other_verbs_refuse(bus):
    bus.run("put", "brakes", "off")
    bus.daemon.stop()
    bus.region.parent.chmod(0o1777)
    for path in bus.region.parent.iterdir():
        os.chown(path, 65534, 65534)
    assert "SNAPBUS_OWNER=65534" in bus.fails(None, "get", "brakes")
    assert bus.run("get", "brakes", env={"SNAPBUS_OWNER": "nobody"}) == "off\n"
    assert "not trusted: it belongs to uid 65534" in bus.run("ls")
    listed = json.loads(bus.run("ls", "--json"))
    assert listed.items() >= {"owner": 65534, "slots": 1, "trusted": False}.items()
    assert json.loads(bus.run("ls", "--json", env={"SNAPBUS_OWNER": "nobody"}))["trusted"]
    assert "SNAPBUS_OWNER=65534" in bus.run("doctor")


def test_an_earlier_copy_in_the_place_of_the_state_file_is_kept(idle, tmp_path):
    state = tmp_path / "state"
    idle.serve("--state", state).run("put", "limit", 100, "--sync")
    copy = state.read_bytes()
    idle.run("put", "limit", 999)
    idle.daemon.stop()
    state.write_bytes(copy)
    idle.serve("--state", state)
    assert idle.get("limit")["value"] == "999"
    assert values(idle.state(tmp_path / "state.old")) == {"limit": ("text", "100")}


def test_a_state_file_that_has_lost_its_end_is_named(idle, tmp_path):
    state = tmp_path / "state"
    idle.serve("--state", state)
    for number in range(20):
        idle.run("put", "k", number, "--sync")
    idle.daemon.stop()
    idle.run("rm")
    state.write_bytes(state.read_bytes()[:-6000])
    assert b"has lost its last saves" in idle.execute("snapbusd", "--state", state, status=1).stderr
    idle.serve()
    for verb in "info", "dump", "restore":
        assert "ends early" in idle.fails(0, verb, state)


def test_each_verb_that_writes_can_wait_for_the_state_file(idle, tmp_path):
    state = tmp_path / "state"
    idle.serve("--state", state, "--save-interval", "1h")
    idle.run("load", "--sync", stdin=b'{"key":"halt","value":1}')
    assert {*idle.state(state)} == {"halt"}
    idle.run("save", tmp_path / "saved")
    idle.run("del", "halt", "--sync")
    assert not idle.state(state)
    idle.run("restore", tmp_path / "saved", "--sync")
    assert {*idle.state(state)} == {"halt"}
