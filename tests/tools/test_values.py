"""put, get, del, dump and history."""

import base64
import json
import random
import struct

import pytest

from harness import until, values
from samples import random_type


@pytest.mark.parametrize(
    "type_, typed, printed, raw",
    [
        ("text", "naïve 日本", "naïve 日本", "naïve 日本".encode()),
        ("text", "", "", b""),
        ("i32", "-5", -5, struct.pack("i", -5)),
        ("f64", "-.5e1", -5.0, struct.pack("d", -5)),
        ("f32", "0.3", 0.3, struct.pack("f", 0.3)),
        ("f32", "-Infinity", "-Infinity", struct.pack("f", float("-inf"))),
        ("u64", "18446744073709551615", "18446744073709551615", b"\xff" * 8),
        ("i64", "-9223372036854775808", -(1 << 63), struct.pack("q", -(1 << 63))),
        ("bool", "true", True, b"\1"),
        ("char[4]", "ab", "ab", b"ab\0\0"),
        ("bytes", "hi", "aGk=", b"hi"),
        ("json", '{"a":[1,null]}', {"a": [1, None]}, b'{"a":[1,null]}'),
        ("{a:u8,b:u16[2]}", '{"b":[2,3],"a":1}', {"a": 1, "b": [2, 3]}, b"\1\0\2\0\3\0"),
    ],
)
def test_put_takes_what_users_type(bus, type_, typed, printed, raw):
    bus.run("put", "k", typed, "--type", type_)
    slot = bus.get("k")
    assert (slot["type"], slot["value"], slot["size"]) == (type_, printed, len(raw))
    assert bus.raw("k") == raw


def test_a_key_keeps_its_type(bus):
    bus.run("put", "n", 1, "--type", "u8")
    bus.run("put", "n", 2)
    assert "256" in bus.fails(1, "put", "n", 256)
    bus.run("put", "new", 2)
    assert values(bus.state()) == {"n": ("u8", 2), "new": ("text", "2")}


def test_exit_statuses(bus):
    bus.run("put", "k", "a", "--if-version", 0)
    assert "version" in bus.fails(5, "put", "k", "b", "--if-version", 7)
    bus.run("put", "k", "c", "--if-version", 1)
    assert bus.run("get", "k") == "c\n"
    for verb in ("get", "del", "history"):
        assert "'absent'" in bus.fails(3, verb, "absent")
    bus.fails(2, "put", "k")
    bus.fails(4, "watch", "absent", "--timeout", 0.05)
    assert "--state" in bus.fails(1, "put", "k", "d", "--sync")


def test_an_f32_is_printed_with_the_fewest_digits_that_read_back(bus):
    def narrow(number):
        return struct.unpack("f", struct.pack("f", number))[0]

    def shortest(number):
        rounded = (float(f"{number:.{places}e}") for places in range(9))
        return next(repr(each) for each in rounded if narrow(each) == number)

    chance = random.Random(1)
    numbers = [0.0, -0.0, 1e-4, 1.0001e-4, 0.05, 0.99999994, 10.01, 999999.94, 1e6]
    for _ in range(5000):
        number = chance.uniform(-1, 1) * 10 ** chance.randint(-6, 8)
        numbers += [number, round(number, chance.randint(0, 5))]
    numbers = [narrow(number) for number in numbers]
    bus.load({"key": "k", "type": "f32[]", "value": numbers})
    assert bus.run("get", "k").strip("[]\n").split(",") == [shortest(each) for each in numbers]


def test_del_takes_keys_and_prefixes_in_one_commit(bus):
    bus.load({"slots": [{"key": key, "value": 1} for key in ("a/1", "a/2", "b", "c")]})
    bus.run("del", "a/*", "b")
    assert list(bus.state()) == ["c"]
    assert bus.status()["generation"] == 2


def test_a_large_binary_value_survives_standard_input(bus):
    value = random.Random(1).randbytes(20 << 20)
    bus.run("put", "blob", "-", "--type", "bytes", stdin=value)
    assert bus.raw("blob") == value
    assert base64.b64decode(bus.get("blob")["value"]) == value


def test_control_characters_never_reach_the_terminal(bus):
    nasty = "\x1b\a\r\x7f\x9b\u202e"
    bus.load(
        {"key": "t" + nasty, "type": "text", "value": nasty},
        {"key": "j", "value": {nasty: nasty}},
        {"key": "c", "type": "char[20]", "value": nasty},
    )
    outputs = [bus.fails(3, "get", "absent" + nasty), bus.run("dump", "--layout")]
    for form in ([], ["--json"]):
        outputs += [bus.run("dump", *form), bus.run("watch", "--count", 1, *form)]
        for key in ("t" + nasty, "j", "c"):
            outputs += [bus.run("get", key, *form), bus.run("history", key, *form)]
    for output in outputs:
        assert output, output
        assert not set(nasty) & set(output), output
    assert bus.raw("t" + nasty) == nasty.encode()


def test_dump_aligns_wide_characters_and_outlives_the_writer(bus):
    bus.load(
        {"key": "日本語", "type": "u8", "value": 1}, {"key": "abcdef", "type": "u8", "value": 2}
    )
    assert "writer alive" in bus.run("dump")
    bus.daemon.crash()
    head, titles, first, second = bus.run("dump").splitlines()
    assert "alive" not in head
    assert "writer" in head
    assert titles.split() == ["KEY", "TYPE", "SIZE", "VERSION", "AGE", "VALUE"]
    assert first.index("u8") == second.index("u8") + 3 == titles.index("TYPE")
    bus.fails(1, "status")


def test_dump_shows_stale_keys_hex_and_layout(bus):
    bus.run("put", "old", "AB", "--max-age", "1ms")
    bus.run("put", "fresh", "x", "--max-age", "1h")
    assert until(lambda: bus.run("dump", "--stale", "--keys")) == "old\n"
    assert "stale" in bus.run("dump", "old")
    assert "4142" in bus.run("dump", "old", "--hex").replace(" ", "")
    assert "recent commits" in bus.run("dump", "--layout")


def test_history_holds_the_declared_depth(bus):
    bus.run("put", "k", 0, "--type", "u8", "--depth", 8)
    bus.load(*({"key": "k", "value": number} for number in range(1, 20)))
    slots = map(json.loads, bus.run("history", "k", "--json").splitlines())
    assert [(slot["version"], slot["value"]) for slot in slots] == [
        (number + 1, number) for number in range(12, 20)
    ]


@pytest.fixture
def samples(bus):
    """Fills the bus with 300 random types, and returns each as a C definition."""
    generator = random.Random(7)
    slots, definitions = [], {}
    for number in range(300):
        text, declaration, make = random_type(generator)
        value, c_value = make()
        slots.append({"key": f"k{number}", "type": text, "value": value})
        definitions[f"k{number}"] = f"static {declaration.replace('{}', f'k{number}')} = {c_value};"
    bus.load(*slots)
    return definitions


def test_types_are_laid_out_as_the_c_compiler_does(bus, samples, tmp_path):
    source = ["#include <stdint.h>", "#include <stdio.h>", *samples.values(), "int main(void) {"]
    for name in samples:
        source.append(
            f'for (size_t i = 0; i < sizeof {name}; i++) printf("%02x", ((uint8_t *)&{name})[i]);'
            'puts("");'
        )
    program = tmp_path / "layout"
    bus.execute("cc", "-w", "-xc", "-", "-o", program, stdin="\n".join([*source, "}"]).encode())
    expected = bus.execute(program).stdout.decode().split()
    assert [bus.raw(name).hex() for name in samples] == expected


def test_dump_into_load_reproduces_every_value(bus, samples):
    odd = {
        "text": ("text", b"line\nbreak \0 \xf0\x9f\x99\x82"),
        "not UTF-8": ("text", b"\xff\xfe"),
        "json": ("json", b'{"big":123456789012345678901234567890,"x":1.10}'),
        "not JSON": ("json", b"{"),
        "bytes": ("bytes", bytes(range(256))),
        "empty": ("bytes", b""),
        "floats": ("f64[5]", struct.pack("5d", -0.0, 5e-324, 1e308, float("inf"), float("nan"))),
        "chars": ("char[4]", b"a\0b\xff"),
    }
    for key, (type_, raw) in odd.items():
        bus.run("put", key, "-", "--raw", "--type", type_, stdin=raw)
    other = bus.sibling("other").serve()
    bus.execute("sh", "-c", "snapbus dump --json | snapbus --bus other load")
    assert values(other.state()) == values(bus.state())
    assert other.run("dump", "--hex", "--full").count("\n") == len(samples) + len(odd) + 2
    for key in [*samples, *odd]:
        assert other.raw(key) == bus.raw(key), key
