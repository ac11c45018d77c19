"""The crate's own build of the library has the definitions of Meson's."""

import json
from pathlib import Path

import pytest
from building import CARGO

from harness import ROOT

DEFINITIONS = ["-D_GNU_SOURCE", "-D_FILE_OFFSET_BITS=64"]


@pytest.mark.parametrize("missing", DEFINITIONS)
def test_the_library_does_not_compile_without_a_definition(idle, missing):
    others = [one for one in DEFINITIONS if one != missing]
    command = ["cc", "-std=c11", *others, "-Ilib", "-Iinclude", "-fsyntax-only", "lib/base/clock.c"]
    assert f"with {missing}" in idle.execute(*command, cwd=ROOT, status=1).stderr.decode()


def test_the_crates_own_library_uses_64_bit_offsets(idle):
    env = CARGO | {"SNAPBUS_NO_PKG_CONFIG": "1"}
    done = idle.execute("cargo", "check", "--message-format=json", cwd=ROOT / "lib/rust", env=env)
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    (folder,) = [
        one["out_dir"] for one in messages if "static=snapbus" in one.get("linked_libs", [])
    ]
    needed = idle.execute("nm", "-u", Path(folder) / "libsnapbus.a").stdout.split()
    assert b"fcntl64" in needed
    assert b"fcntl" not in needed


def test_the_stated_rust_is_enough_for_every_dependency(idle):
    command = ["cargo", "metadata", "--all-features", "--format-version=1"]
    command.append("--filter-platform=x86_64-unknown-linux-gnu")
    packages = json.loads(idle.execute(*command, cwd=ROOT / "lib/rust").stdout)["packages"]
    needs = {one["name"]: int((one["rust_version"] or "1.0").split(".")[1]) for one in packages}
    assert [name for name in needs if needs[name] > needs["snapbus"]] == []
