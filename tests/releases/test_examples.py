"""The examples of release 0.2 run on today's library, as it built them and compiled again."""

import os
import subprocess

import pytest

from harness import BUILD, ROOT, until


@pytest.fixture(scope="session")
def recompiled(released, tmp_path_factory):
    """A build folder with only the old examples, compiled against today's header and library."""
    build = tmp_path_factory.mktemp("recompiled")
    (build / "docs/examples").mkdir(parents=True)
    flags = ["-O1", "-D_GNU_SOURCE", f"-I{ROOT}/include", f"-L{BUILD}/lib", "-lsnapbus"]
    for source in released.parent.glob("docs/examples/*.c"):
        program = build / "docs/examples" / source.stem
        subprocess.run(["cc", source, "-o", program, *flags], check=True)
    return build


@pytest.fixture(params=["released", "recompiled"])
def relinked(idle, request):
    old = idle.with_programs(request.getfixturevalue(request.param))
    old.env["LD_LIBRARY_PATH"] = str(BUILD / "lib")
    loaded = old.execute("writer", env={"LD_TRACE_LOADED_OBJECTS": "1"}).stdout
    assert os.fsencode(BUILD / "lib/libsnapbus.so.0") in loaded
    return old


def test_the_old_writer_reader_and_follower_run_on_todays_library(relinked):
    follower = relinked.start("follower")
    relinked.execute("writer")
    assert relinked.execute("reader").stdout == b"1.5 m/s\n"
    assert follower.out.next() == "robot/speed changed\n"


@pytest.mark.parametrize(
    "example, words",
    [("robot", b"picture was taken"), ("market", b"balanced"), ("dashboard", b"viewer 19:")],
)
def test_the_old_long_examples_run_on_todays_library(relinked, example, words):
    assert words in relinked.execute(example).stdout


def test_the_old_producer_runs_on_todays_library(relinked, bus):
    relinked.start("machine", 1)
    assert until(bus.state)["machine/memory"]["value"]["total_mib"] > 0


def test_the_old_feed_handlers_run_on_todays_library(relinked, bus):
    assert relinked.execute("failover").stdout.endswith(b"no handler is left, and so no price\n")


def test_the_old_control_loop_runs_on_todays_library(relinked, idle):
    commands = idle.sibling("commands").serve("--size", "1M", "--max-slots", 64)
    commands.run("put", "axis/target", 1.5, "--type", "f64")
    assert relinked.execute("control", "commands", 0.5).stdout == b"at 1.50, after command 1\n"


@pytest.mark.parametrize("relinked", ["released"], indirect=True)
@pytest.mark.parametrize("headers", ["of that release", "of today"])
def test_the_old_cpp_examples_run_on_todays_library(relinked, idle, released, tmp_path, headers):
    include = (ROOT if headers == "of today" else released.parent) / "include"
    for name in ("writer", "tour"):
        source = released.parent / f"docs/examples/{name}.cpp"
        flags = ["-std=c++17", f"-I{include}", f"-L{released}/lib", "-lsnapbus"]
        idle.execute("g++", source, "-o", tmp_path / name, *flags)
    relinked.execute(tmp_path / "writer")
    assert idle.get("robot/pose")["value"] == {"x": 1.5, "y": 2}
    assert relinked.execute(tmp_path / "tour").stdout.startswith(b"2 ranges\n")
