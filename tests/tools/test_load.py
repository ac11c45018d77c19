"""load: real input, input as people save it, and bad input."""

import json
import resource

import pytest

from harness import FLIGHT, apply, lines_of, values

SLOTS = [
    {"key": "größe/温度", "type": "{a:u8,b:f32[2]}", "value": {"a": 1, "b": [0.5, -2]}},
    {"key": "note", "type": "text", "value": 'a "quoted" } line\n'},
    {"slots": [{"key": "any", "value": {"x": [1, "}"]}}, {"key": "note", "deleted": True}]},
    {"key": "größe/温度", "value": {"a": 2, "b": [1, 2]}},
]
CLEAN = lines_of(*SLOTS)
VARIANTS = {
    "CRLF": CLEAN.replace(b"\n", b"\r\n"),
    "byte-order mark": b"\xef\xbb\xbf" + CLEAN,
    "blank lines": b"\n" + CLEAN.replace(b"\n", b"\n \t\n\n"),
    "no final newline": CLEAN.rstrip(),
    "escaped keys": "\n".join(map(json.dumps, SLOTS)).encode(),
    "fields in another order": lines_of(*(dict(reversed(slot.items())) for slot in SLOTS)),
    "pretty": "\n".join(json.dumps(slot, indent=2) for slot in SLOTS).encode(),
}


def test_the_flight_log_arrives_exactly_and_a_watch_ends_on_it(bus, flight):
    watch = bus.start("snapbus", "watch", "--json")
    bus.run("load", FLIGHT)
    state = bus.state()
    assert len(state) == 1050
    assert values(state) == values(flight)
    assert all(state[key]["version"] == slot["version"] for key, slot in flight.items())

    watched, frame = {}, {"generation": 0}
    while frame["generation"] < 15584:
        apply(watched, frame := json.loads(watch.out.next()))
    assert {key: {**slot, "skipped": 0} for key, slot in watched.items()} == {
        key: {**slot, "skipped": 0} for key, slot in state.items()
    }


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_saved_variant_gives_the_clean_result(bus, variant):
    bus.run("load", stdin=VARIANTS[variant])
    assert values(bus.state()) == {
        "größe/温度": ("{a:u8,b:f32[2]}", {"a": 2, "b": [1, 2]}),
        "any": ("json", {"x": [1, "}"]}),
    }
    assert bus.raw("any") == b'{"x":[1,"}"]}'
    assert bus.status()["generation"] == 4


@pytest.mark.parametrize(
    "type_, value, words",
    [
        ("{a:u8}", {"a": 256}, ["field 'a'", "256"]),
        ("{a:u8}", {"a": -1}, ["field 'a'", "-1"]),
        ("{a:i32}", {"a": 1.5}, ["field 'a'", "1.5"]),
        ("{a:f32}", {"a": 1e39}, ["field 'a'", "f32"]),
        ("{a:u8,b:u8}", {"a": 1}, ["'b'", "missing"]),
        ("{a:u8}", {"a": 1, "z": 2}, ["'z'"]),
        ("{r:{q:f32[4]}}", {"r": {"q": [1, 2, 3]}}, ["field 'r.q'", "4"]),
        ("{n:char[2]}", {"n": "abc"}, ["field 'n'", "2"]),
        ("u8", "one", ["not a number"]),
        ("bytes", "not base64!", ["base64"]),
        ("u7", 1, ["u7"]),
    ],
)
def test_a_bad_value_names_its_place_and_keeps_the_lines_before(bus, type_, value, words):
    bad = {"slots": [{"key": "half", "value": 2}, {"key": "k", "type": type_, "value": value}]}
    text = lines_of({"key": "before", "value": 1}, bad, {"key": "after", "value": 3})
    message = bus.fails(1, "load", stdin=text)
    for word in ["line 2", "key 'k'", *words]:
        assert word in message
    assert list(bus.state()) == ["before"]


@pytest.mark.parametrize(
    "line, word",
    [
        (b'{"key":"k","value":', "end of file"),
        (b'{"key":"k"}', "value"),
        (b'{"value":1}', "key"),
        (b'{"key":"k","valeu":1}', "valeu"),
        (b"[1]", "object"),
        (b'{"key":"\xff","value":1}', "UTF-8"),
        (b'{"key":"%s","value":1}' % (b"k" * 256), "255"),
        (b'{"key":"k","type":"{%s:u8}","value":1}' % (b"a" * 16384), "16384"),
        (b'{"key":"k","value":%s}' % (b"[" * 1000000), "nest"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_bad_line_names_its_cause(bus, line, word):
    message = bus.fails(1, "load", stdin=b'\n{"key":"before","value":1}\n' + line + b"\n")
    assert "line 3" in message
    assert word in message
    assert list(bus.state()) == ["before"]


def test_utf16_is_named(bus):
    assert "UTF-16" in bus.fails(1, "load", stdin=CLEAN.decode().encode("utf-16"))


@pytest.mark.memory
def test_an_endless_value_is_refused_in_bounded_memory(bus):
    endless = """(printf '{"key":"k","value":"'; tr '\\0' a </dev/zero) | snapbus load"""
    done = bus.execute(
        "sh",
        "-c",
        endless,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (600 << 20, 600 << 20)),
    )
    assert b"line 1" in done.stderr
    assert b"--max-value" in done.stderr


def test_a_full_bus_names_the_line_that_did_not_fit(idle):
    idle.serve("--max-slots", 16)
    text = lines_of(*({"key": f"k{number}", "value": number} for number in range(40)))
    message = idle.fails(1, "load", stdin=text)
    assert "line 17" in message
    assert "16" in message
    assert len(idle.state()) == 16


def test_a_line_from_a_pipe_is_visible_before_the_pipe_ends(bus):
    load = bus.start("snapbus", "load", stdin=-1)
    load.stdin.write(lines_of({"key": "k", "value": 1}))
    load.stdin.flush()
    assert "k" in bus.run("watch", "k", "--count", 1, "--timeout", 60)
    load.stdin.close()
    assert load.finish() == 0


@pytest.mark.parametrize(
    "slot, words",
    [
        ('{"key":"same","value":"%01000.0f"},', "too large for a bus"),
        ('{"key":"k%.0f","value":1},', "limit of 100 slots"),
    ],
    ids=["bytes", "keys"],
)
def test_an_endless_frame_is_refused_once_it_cannot_fit(idle, slot, words):
    idle.serve("--size", "1M", "--max-slots", 100)
    endless = f"""(echo '{{"slots":['; seq -f '{slot}' inf) | snapbus load"""
    assert words in idle.execute("sh", "-c", endless, status=1).stderr.decode()
    assert idle.state() == {}


def test_floats_may_be_bare_words_as_python_writes_them(bus):
    value = {"Name": 'N\\"I', "ranges": [1.5, float("inf"), float("-inf"), float("nan"), 2] * 9000}
    bus.load({"key": "NaN", "type": "{Name:char[4],ranges:f32[]}", "value": value})
    ranges = [1.5, "Infinity", "-Infinity", "NaN", 2] * 9000
    assert bus.get("NaN")["value"] == value | {"ranges": ranges}
    for rest, cause in [
        ('"value":[NaN]', "json has no NaN"),
        ('"type":"u8","value":NaN', "NaN"),
        ('"type":"f32","value":None', "invalid token 'None'"),
        ('"type":"f32","value":1NaN', "1NaN"),
        ('"type":"f32","value":1,"depth":NaN', "depth"),
    ]:
        assert cause in bus.fails(1, "load", stdin=f'{{"key":"k",{rest}}}'.encode())
