"""Each C function has a counterpart in each binding, or a reason. And each binding has a camera."""

import builtins
import functools
import inspect
import re

import snapbus
from building import HERE, cpp, rust

from harness import ROOT

LINES = (HERE / "counterparts.txt").read_text().splitlines()
ROWS = [line.split(" | ") for line in LINES if not line.startswith("#")]


def named(column):
    return [row[column] for row in ROWS if not row[column].startswith("- ")]


def source(folder, pattern):
    return "".join(path.read_text() for path in (ROOT / folder).glob(pattern))


def missing(names, text, block, member):
    """`block` matches the bodies of a type, and `member` a function in one."""

    def exists(name):
        owner, _, own = name.rpartition("::")
        if not owner:
            return re.search(rf"\b{own}\b", text)
        bodies = re.findall(block.replace("TYPE", owner), text, re.M | re.S)
        return any(re.search(member.replace("NAME", own), body) for body in bodies)

    return [name for name in names if not exists(name)]


def test_every_function_has_one_whole_row():
    header = (ROOT / "include/snapbus.h").read_text()
    functions = re.findall(r"^\w.*?\b(snapbus_\w+)\(", header, re.M)
    assert sorted(row[0] for row in ROWS) == sorted(functions)
    assert [row for row in ROWS if len(row) != 4] == []


def test_the_counterparts_in_cpp_exist():
    block = r"class TYPE\b[^;\n]*\n\{.*?^\};"
    assert missing(named(1), source("include/snapbus", "*.hpp"), block, r"[ &*]NAME\(") == []


def test_the_counterparts_in_rust_exist():
    block = r"^(?:impl|pub unsafe trait)[^\n]* TYPE\b[^\n]*\{.*?^\}"
    assert missing(named(2), source("lib/rust/src", "*.rs"), block, r"fn NAME\b") == []


def test_the_counterparts_in_python_exist():
    def exists(name):
        *owners, own = name.split(".")
        owner = functools.reduce(getattr, owners, snapbus)
        if hasattr(owner, own) or hasattr(builtins, own):
            return True
        return f"self.{own}" in inspect.getsource(owner)

    assert [name for name in named(3) if not exists(name)] == []


def test_everything_public_in_python_has_its_help():
    public = {name: getattr(snapbus, name) for name in snapbus.__all__}
    for name, owner in [*public.items()]:
        for own, member in inspect.getmembers(owner) if inspect.isclass(owner) else ():
            if not own.startswith("_") and (
                inspect.isfunction(member) or isinstance(member, property)
            ):
                public[f"{name}.{own}"] = member
    ours = {
        name: one
        for name, one in public.items()
        if getattr(one, "__module__", "snapbus").startswith("snapbus")
    }
    assert [name for name, one in ours.items() if not inspect.getdoc(one)] == []


def test_the_camera_examples_publish_a_dated_frame(idle, tmp_path):
    programs = [
        cpp(idle, ROOT / "docs/examples/camera.cpp", tmp_path / "camera"),
        rust(idle, tmp_path, "camera", (ROOT / "lib/rust/examples/camera.rs").read_text()),
    ]
    for program in programs:
        words = idle.execute(program).stdout.split()
        assert words[2] == b"200,"
        assert int(words[3]) >= 20
        assert idle.raw("camera") == bytes([200, 100, 50]) * 640 * 480
        idle.run("rm")
