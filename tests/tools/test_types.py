"""Enums and arrays that vary in the tools, and `snapbus type`."""

import pytest

from harness import values

CLOUD = "{mode:u8(idle,driving,fault=9),points:f32[][2]}"


@pytest.mark.parametrize(
    "type_, value",
    [
        ("f32[]", []),
        ("char[][3]", ["ab", "abc"]),
        ("{x:i8(down=-1,up=1)}[]", [{"x": "down"}, {"x": 0}]),
        (CLOUD, {"mode": "fault", "points": [[1.5, 2.0]] * 300}),
    ],
)
def test_a_value_comes_back_through_json_a_recording_and_a_restore(idle, tmp_path, type_, value):
    idle.serve("--state", tmp_path / "state").load({"key": "k", "type": type_, "value": value})
    idle.run("record", tmp_path / "log", "--duration", 0.05)
    idle.daemon.stop()
    idle.run("rm")
    idle.serve("--state", tmp_path / "state")
    assert values(idle.state()) == values(idle.state(tmp_path / "log")) == {"k": (type_, value)}
    assert "is intact" in idle.run("doctor")


def test_put_takes_names_and_numbers_and_names_a_mistake(bus):
    bus.run("put", "mode", "driving", "--type", "u8(idle, driving)")
    assert (bus.run("get", "mode"), bus.raw("mode")) == ("driving\n", b"\1")
    bus.run("put", "mode", 0)
    assert bus.get("mode")["value"] == "idle"
    assert "none of: idle, driving" in bus.fails(1, "put", "mode", "parked")
    wrong = '{"mode":"idle","points":[[1]]}'
    assert "points[0]" in bus.fails(1, "put", "cloud", wrong, "--type", CLOUD)
    assert "for each element" in bus.fails(1, "put", "cloud", "abcde", "--raw", "--type", CLOUD)


def test_type_takes_a_key_or_a_text(idle):
    assert idle.run("type", "{ a: u8( x=0 ) }") == "{a:u8(x)}\n"
    assert "expected ':'" in idle.fails(2, "type", "{a}")
    idle.serve().load({"key": "u8", "type": "f32[]", "value": []})
    idle.load({"key": "gps/last_fix", "type": "{t:u64}", "value": {"t": 1}})
    assert idle.run("type", "u8") == "f32[]\n"
    assert "struct LastFix {" in idle.run("type", "gps/last_fix", "--emit", "c")
    assert "no key" in idle.fails(3, "type", "absent")
    assert "rust" in idle.fails(2, "type", "u8", "--emit", "go")
    assert "--name" in idle.fails(2, "type", "u8", "--emit", "c", "--name", "a b")
