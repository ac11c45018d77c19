"""C, C++, Rust and Python together, and what `snapbus type` prints for them."""

import itertools
import re
import sys

import pytest
from building import HERE, LINK, STRICT, cpp, rust

from harness import ROOT, values

SAMPLE = (
    "{id:u8,t:u64,mode:i16(down=-1,idle,fault=9),name:char[5],"
    "corners:{x:f32,seen:bool}[2],grid:i8[2][3]}"
)
CLOUD = "{t:u64,id:u8,points:f32[][3]}"
AWKWARD = [
    SAMPLE,
    CLOUD,
    "{class:u8(new,int=3),type:char[2][3],self:{a:f64},rest:{x:f32}[]}",
    "{only:u16[]}",
    "i64(least=-9223372036854775808)",
    "f32[2][3]",
    "f64[]",
    "text",
    "bytes",
    "a/B{h:{s:text,n:u64},v:f32[][3],w:u8[2][],b:bytes[],c:char[][4],m:u8(on)[],t:text[2]}",
    "{a:u8,b:bytes}",
    "a.P{x:f32}[]",
    "text[]",
    "{n:u8,on:bool[]}",
]


def emit(bus, type_, language, name):
    return bus.run("type", type_, "--emit", language, "--name", name)


def relayed(sample, cloud):
    """What each relay does."""
    sample["t"] += sample["id"]
    sample["mode"] = "fault" if sample["mode"] == "down" else "down"
    sample["name"] = chr(ord(sample["name"][0]) + 1) + sample["name"][1:]
    sample["corners"][1]["seen"] ^= True
    sample["grid"][1][0] -= 1
    cloud["points"].append([sample["corners"][1]["x"], cloud["id"], cloud["points"][0][2]])


def test_records_pass_between_each_pair_of_languages(bus, tmp_path):
    definitions = emit(bus, SAMPLE, "c", "Sample") + emit(bus, CLOUD, "c", "Cloud")
    (tmp_path / "emitted.h").write_text(definitions)
    bus.execute("cc", *STRICT, f"-I{tmp_path}", HERE / "relay.c", *LINK, "-o", tmp_path / "c")
    relays = [
        [tmp_path / "c"],
        [cpp(bus, HERE / "relay.cpp", tmp_path / "cpp")],
        [rust(bus, tmp_path, "relay", (HERE / "relay.rs").read_text())],
        [sys.executable, HERE / "relay.py"],
    ]
    corners = [{"x": 0.5, "seen": True}, {"x": -2.0, "seen": False}]
    sample = {"id": 3, "t": 2**52, "mode": "idle", "name": "Abcde", "corners": corners}
    sample["grid"] = [[1, 2, 3], [-4, 5, 6]]
    cloud = {"t": 5, "id": 200, "points": [[1.0, 2.0, 3.5]]}
    bus.load(
        {"key": "0/sample", "type": SAMPLE, "value": sample},
        {"key": "0/cloud", "type": CLOUD, "value": cloud},
    )
    for step, relay in enumerate(itertools.chain(*itertools.permutations(relays, 2))):
        bus.execute(*relay, step, step + 1)
        relayed(sample, cloud)
        assert values(bus.state(f"{step + 1}/*")) == {
            f"{step + 1}/sample": (SAMPLE, sample),
            f"{step + 1}/cloud": (CLOUD, cloud),
        }


@pytest.fixture(params=["awkward", "flight"])
def types(request):
    if request.param == "awkward":
        return AWKWARD
    return sorted({slot["type"] for slot in request.getfixturevalue("flight").values()})


def test_emitted_definitions_compile_alone(idle, tmp_path, types):
    """Each asserts its own offsets and size."""
    commands = {
        "c": ["cc", "-std=c11", *STRICT, "-fsyntax-only", "-xc"],
        "c++": ["g++", "-std=c++17", *STRICT, "-fsyntax-only", "-xc++"],
        "rust": ["rustc", "--edition=2021", "--crate-type=lib", "-Dwarnings"],
    }
    for language, command in commands.items():
        text = "".join(emit(idle, one, language, f"T{i}x") for i, one in enumerate(types))
        assert text.count("assert") > len(types)
        (tmp_path / "all").write_text(text)
        idle.execute(*command, "all", cwd=tmp_path)


def test_emitted_definitions_give_their_types_back(idle, tmp_path, types):
    names = {f"T{i}x": one for i, one in enumerate(types)}
    source = "#include <snapbus.hpp>\n"
    source += "".join(emit(idle, one, "c++", name) for name, one in names.items())
    calls = "".join(f"puts(snapbus::type_text<{name}>().c_str());" for name in names)
    (tmp_path / "all.cpp").write_text(f"{source}int main() {{ {calls} }}")
    programs = [cpp(idle, tmp_path / "all.cpp", tmp_path / "all")]

    source = "".join(emit(idle, one, "rust", name) for name, one in names.items())
    source = source.replace("derive(", "derive(Value, ").replace("// #[snapbus", "#[snapbus")
    calls = "".join(f'println!("{{}}", <{name}>::type_text());' for name in names)
    source += f"use snapbus::Value; fn main() {{ {calls} }}"
    programs.append(rust(idle, tmp_path, "texts", source))
    for program in programs:
        texts = idle.execute(program).stdout.decode().split()
        assert [idle.run("type", text).strip() for text in texts] == types


def code_in(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def test_the_manuals_code_runs(idle, tmp_path):
    examples = ROOT / "docs/examples"
    assert code_in("README.md", "cpp") == [(examples / "writer.cpp").read_text()]
    idle.execute(cpp(idle, examples / "writer.cpp", tmp_path / "writer"))
    assert idle.get("robot/pose")["value"] == {"x": 1.5, "y": 2}
    sources = [(examples / name).read_text() for name in ("tour.cpp", "feed.cpp")]
    assert code_in("docs/cpp.md", "cpp") == sources
    output = idle.execute(cpp(idle, examples / "tour.cpp", tmp_path / "tour")).stdout
    assert output.startswith(b"2 ranges\n")
    tour, feed = code_in("docs/rust.md", "rust")
    assert tour == (ROOT / "lib/rust/examples/tour.rs").read_text()
    assert idle.execute(rust(idle, tmp_path, "tour", tour)).stdout == b"Driving, with 2 ranges\n"
    assert feed == (ROOT / "lib/rust/examples/feed.rs").read_text()
    prices = b"price/tea is 1.5\nprice/tea is 2.5\n"
    assert idle.execute(cpp(idle, examples / "feed.cpp", tmp_path / "feed")).stdout == prices
    assert idle.execute(rust(idle, tmp_path, "feed", feed)).stdout == prices
