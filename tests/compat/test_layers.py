"""The check of the layers fails on each kind of fault, in a small tree of its own."""

import json
import subprocess
from pathlib import Path

import pytest


def check(root, files):
    commands = []
    for number, (name, code) in enumerate(files.items()):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(code)
        if name.endswith(".c"):
            commands.append({"file": name, "output": f"{number}.o"})
            subprocess.run(["cc", "-c", name, "-o", f"{number}.o"], cwd=root, check=True)
    (root / "compile_commands.json").write_text(json.dumps(commands))
    command = [Path(__file__).with_name("layers"), root, root]
    return subprocess.run(command, capture_output=True, text=True)


def calling(name, other):
    return f"void {other}(void); void {name}(void) {{ {other}(); }}"


PAIRS = [
    ("lib/region/a.c", "lib/owner/b.c"),
    ("daemon/claims/a.c", "daemon/producers/b.c"),
    ("tools/support/a.c", "tools/verbs/b.c"),
]


@pytest.mark.parametrize("lower, upper", PAIRS)
def test_a_call_to_a_lower_layer_passes(tmp_path, lower, upper):
    done = check(tmp_path, {lower: "void a(void) {}", upper: calling("b", "a")})
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("lower, upper", PAIRS)
def test_a_call_to_a_higher_layer_fails(tmp_path, lower, upper):
    done = check(tmp_path, {lower: calling("a", "b"), upper: "void b(void) {}"})
    assert (done.returncode, done.stdout) == (1, f"{lower} calls {upper}, which comes after it\n")


@pytest.mark.parametrize("folder", ["lib/wake", "lib/python", "daemon/producers", "tools/verbs"])
def test_a_circle_within_one_layer_fails(tmp_path, folder):
    done = check(tmp_path, {f"{folder}/a.c": calling("a", "b"), f"{folder}/b.c": calling("b", "a")})
    assert done.returncode == 1
    assert "call each other" in done.stdout


def test_an_include_of_a_higher_layer_fails(tmp_path):
    done = check(tmp_path, {"daemon/claims/a.h": '#include "bus.h"', "daemon/bus.h": ""})
    assert done.stdout == "daemon/claims/a.h includes daemon/bus.h, which comes after it\n"


def test_the_daemon_may_not_touch_the_fields_of_a_writer(tmp_path):
    done = check(tmp_path, {"daemon/bus.h": "writer->time_ns = 0;"})
    assert "uses writer->time_ns" in done.stdout
