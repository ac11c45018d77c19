"""The rules for keys. A rule's group binds the bus's owner too, so these need no second user."""

import os
import signal

import pytest

from harness import lines_of, until, values

FOREIGN = 60003
RULES = "[keys limit/*]\ntype = i64\nmax-age = 1h\n"


@pytest.fixture
def conf(tmp_path):
    return tmp_path / "conf"


def serve(bus, conf, text):
    conf.write_bytes(text.encode())
    return bus.serve("--config", conf)


def reload(bus, conf, text):
    conf.write_text(text)
    bus.daemon.send_signal(signal.SIGHUP)
    bus.daemon.err.expect("the configuration is reloaded")


def test_another_type_is_refused_by_the_rules_name_and_logged(idle, conf):
    bus = serve(idle, conf, RULES)
    bus.run("put", "limit/a", 5, "--type", "i64")
    message = bus.fails(1, "put", "limit/a", 5.5, "--type", "f64")
    assert "the rule [keys limit/*] gives 'limit/a' the type i64, not f64" in message
    assert "'snapbus put'" in bus.daemon.err.expect("[keys limit/*]")
    bus.run("put", "limit/a", 6)
    assert values(bus.state()) == {"limit/a": ("i64", 6)}


def test_each_setting_comes_from_the_longest_pattern_that_has_it(idle, conf):
    narrow = "[keys limit/fx/*]\ntype = f32\ndepth = 5\n[keys limit/fx/x]\nmax-age = forever\n"
    bus = serve(idle, conf, narrow + RULES + "[keys *]\ndepth = 2\n")
    for key, type_ in ("limit/a", "i64"), ("limit/fx/a", "f32"), ("limit/fx/x", "f32"):
        bus.run("put", key, 1, "--type", type_, "--max-age", "1s", "--depth", 64)
    found = {key: (slot["depth"], slot.get("max_age_ns")) for key, slot in bus.state().items()}
    assert found == {"limit/a": (2, 3600e9), "limit/fx/a": (8, 3600e9), "limit/fx/x": (8, None)}


def test_a_plain_put_does_not_bring_a_heartbeat_back_for_ever(idle, conf):
    bus = serve(idle, conf, "[keys beat]\nttl = 20ms\n")
    for generation in 2, 4:
        bus.run("put", "beat", 1)
        until(lambda: not bus.state())
        assert bus.status()["generation"] == generation


def test_no_verb_changes_a_key_of_a_foreign_group(idle, conf, tmp_path):
    bus = serve(idle, conf, "")
    bus.run("put", "quote", 1)
    bus.run("save", tmp_path / "without")
    bus.run("put", "limit/a", 1)
    bus.run("save", tmp_path / "state")
    bus.run("record", tmp_path / "rec", "--duration", 0)
    bus.run("put", "limit/a", 2)
    before = bus.state()
    reload(bus, conf, f"[keys limit/*]\nwriters-group = {FOREIGN}\n")
    for command in (
        ["put", "limit/a", 3],
        ["del", "l*"],
        ["replay", tmp_path / "rec"],
        ["restore", tmp_path / "state"],
        ["restore", tmp_path / "without", "--delete"],
    ):
        assert "[keys limit/*]" in bus.fails(1, *command)
    assert "[keys limit/*]" in bus.fails(1, "load", stdin=lines_of({"key": "limit/b", "value": 1}))
    assert bus.state() == before
    reload(bus, conf, f"[keys limit/*]\nwriters-group = {os.getegid()}\n")
    bus.run("del", "l*")
    assert [*bus.state()] == ["quote"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + RULES,
        RULES.replace("\n", "\r\n"),
        '  [ Keys\t"limit/*" ]  # a remark\n  Max_Age: 1h ; why\n',
        f"[keys {'x' * 200}]\ndepth = 2\n{RULES}[snapbusd]\nsize = 8M\n",
    ],
    ids=["mark", "CRLF", "blanks and case", "other sections"],
)
def test_a_saved_variant_gives_the_same_rule(idle, conf, text):
    bus = serve(idle, conf, text)
    bus.run("put", "limit/a", 1, "--type", "i64")
    assert bus.get("limit/a")["max_age_ns"] == 3600e9


@pytest.mark.parametrize(
    "line, words",
    [
        ("[keys limit/*]", "two sections"),
        ("[keys a/*/b]", "'*'"),
        ("[keys a b]", "one pattern"),
        ("[keys \u201ca\u201d]", "quotation marks"),
        ("[keys]", "[keys PATTERN]"),
        ("size = 1G", "before the rules"),
        ("type = u8", "twice"),
        ("depth = 1", "2 to"),
        ("ttl = 0", "cannot be 0"),
        ("writers-group = no-such-group", "no group"),
    ],
)
def test_a_bad_rule_names_its_line(idle, conf, line, words):
    conf.write_text(f"{RULES}{line}\n")
    message = idle.start("snapbusd", "--config", conf).err.next()
    assert "line 4" in message
    assert words in message
