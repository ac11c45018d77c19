"""Each way to install, tried outside the checkout. Those from git install the last commit."""

import os
import shlex
import sys

import pytest

from harness import ROOT, values

READER = ROOT / "docs/examples/reader.c"


def try_cmake(bus, prefix, work):
    (work / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(user CXX)\n"
        "find_package(snapbus 0.2 REQUIRED)\n"
        f"add_executable(writer {ROOT}/docs/examples/writer.cpp)\n"
        "target_link_libraries(writer snapbus::snapbus)\n"
    )
    bus.execute("cmake", "-S", work, "-B", work / "cmake", f"-DCMAKE_PREFIX_PATH={prefix}")
    bus.execute("cmake", "--build", work / "cmake")
    bus.execute(work / "cmake/writer", env={"SNAPBUS_BUS": "cpp"})
    assert bus.run("get", "robot/pose", "--bus", "cpp") == '{"x":1.5,"y":2.0}\n'


def try_installed(bus, prefix, work, sysroot=""):
    (pc_file,) = prefix.rglob("snapbus.pc")
    library = pc_file.parents[1]
    bus.env["PATH"] = f"{prefix}/bin:/usr/bin"
    bus.env |= {"PKG_CONFIG_PATH": str(pc_file.parent), "PKG_CONFIG_SYSROOT_DIR": str(sysroot)}
    bus.env["LD_LIBRARY_PATH"] = str(library)
    bus.serve().load({"key": "robot/speed", "type": "f64", "value": 2.5})
    assert values(bus.state()) == {"robot/speed": ("f64", 2.5)}
    bus.execute("snapbus-bench", "--version")

    flags = shlex.split(bus.execute("pkg-config", "--cflags", "--libs", "snapbus").stdout.decode())
    for compiler in (["cc"], ["cc", "-static"], ["c++", "-xc++", "-Wall", "-Wpedantic", "-Werror"]):
        bus.execute(*compiler, READER, *flags, "-o", work / "reader")
        assert bus.execute(work / "reader").stdout == b"2.5 m/s\n"
    assert b"snapbus_read@SNAPBUS_0.1" in bus.execute("nm", "-D", work / "reader").stdout
    assert (library / "libsnapbus.so.0").exists()
    try_cmake(bus, prefix, work)
    for part in ("snapbus.1*", "snapbusd.8*", "snapbusd@.service", "_snapbus", "completions/*"):
        assert any((sysroot or prefix).rglob(part)), part


def test_the_debian_packages_are_clean_and_run_a_writer_and_a_reader(idle, tmp_path):
    packages = [*(ROOT / "dist").glob("*.deb")]
    assert len(packages) == 3
    idle.execute("lintian", "--fail-on", "error", *packages)
    for package in packages:
        idle.execute("dpkg", "-x", package, tmp_path / "root")
    try_installed(idle, tmp_path / "root/usr", tmp_path, tmp_path / "root")


def test_an_upgrade_restarts_the_running_instances_and_a_removal_stops_them(idle, tmp_path):
    for program in ("systemctl", "deb-systemd-invoke"):
        (tmp_path / program).write_text(
            f'#!/bin/sh\n[ "$1" = list-units ] && echo "snapbusd@a.service loaded active" ||'
            f' echo "$*" >>{tmp_path}/calls\n'
        )
        (tmp_path / program).chmod(0o755)
    for script, action in ("prerm", "upgrade"), ("postinst", "configure"), ("prerm", "remove"):
        path = ROOT / f"tools/packaging/debian/snapbus.{script}"
        idle.execute("sh", path, action, env={"PATH": f"{tmp_path}:/usr/bin"})
    assert (tmp_path / "calls").read_text().splitlines() == [
        "--system daemon-reload",
        "try-restart snapbusd@a.service",
        "stop snapbusd@a.service",
    ]


def test_a_purge_disables_the_instances(idle, tmp_path):
    enabled = tmp_path / "etc/systemd/system/multi-user.target.wants"
    enabled.mkdir(parents=True)
    for unit in "snapbusd@a.service", "other.service":
        (enabled / unit).symlink_to("/nowhere")
    script = ROOT / "tools/packaging/debian/snapbus.postrm"
    idle.execute("sh", script, "purge", env={"DPKG_ROOT": str(tmp_path)})
    assert [link.name for link in enabled.iterdir()] == ["other.service"]


def test_meson_installs_from_a_git_url(idle, tmp_path):
    idle.execute("git", "clone", ROOT.as_uri(), tmp_path / "source")
    options = [f"--prefix={tmp_path}/prefix", "-Dtests=disabled", "-Dpeers=disabled"]
    idle.execute("meson", "setup", "build", *options, cwd=tmp_path / "source")
    idle.execute("meson", "install", "-C", tmp_path / "source/build")
    idle.execute("rm", "-r", "-f", tmp_path / "source")
    idle.execute(tmp_path / "prefix/bin/snapbus-bench", "--version")
    try_installed(idle, tmp_path / "prefix", tmp_path)


def test_a_subproject_needs_no_other_library(bus, tmp_path):
    bus.execute("git", "clone", ROOT.as_uri(), tmp_path / "subprojects/snapbus")
    (tmp_path / "meson.build").write_text(
        f"project('user', 'c')\n"
        f"executable('reader', '{READER}', dependencies: dependency('snapbus'))"
    )
    nothing = {"PKG_CONFIG_LIBDIR": os.devnull}
    bus.execute("meson", "setup", "build", cwd=tmp_path, env=nothing)
    bus.execute("ninja", "-C", tmp_path / "build")
    bus.run("put", "robot/speed", 3, "--type", "f64")
    assert bus.execute(tmp_path / "build/reader").stdout == b"3 m/s\n"


@pytest.mark.parametrize("source", ["checkout", "wheel", "git"])
def test_pip_installs_a_package_that_writes_and_reads(bus, tmp_path, source):
    bus.execute(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, python = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/python"
    target = f"git+{ROOT.as_uri()}" if source == "git" else ROOT
    if source == "wheel":
        bus.execute(pip, "wheel", ROOT, "-w", tmp_path)
        (target,) = tmp_path.glob("snapbus-*.whl")
    bus.execute(pip, "install", target, cwd=tmp_path)
    bus.run("put", "k", "[1,2]", "--type", "u8[2]")
    script = """import snapbus
with snapbus.connect() as writer:
    writer["k"] = [*reversed(snapbus.Reader()["k"])]
    writer.flush()
print(snapbus.Reader()["k"])"""
    assert bus.execute(python, "-c", script, cwd=tmp_path).stdout == b"[2, 1]\n"
    (module,) = tmp_path.glob("venv/**/snapbus/_native*.so")
    assert b"libsnapbus" not in bus.execute("ldd", module).stdout
    assert (module.parent / "py.typed").exists()


def test_cargo_adds_the_crate_from_a_git_url_and_builds_the_library(idle, tmp_path):
    idle.execute("cargo", "init", "--name", "user", "--vcs", "none", cwd=tmp_path)
    idle.execute("cargo", "add", "snapbus", "--git", ROOT.as_uri(), cwd=tmp_path)
    (tmp_path / "src/main.rs").write_text((ROOT / "lib/rust/examples/tour.rs").read_text())
    done = idle.execute("cargo", "run", cwd=tmp_path, env={"SNAPBUS_NO_PKG_CONFIG": "1"})
    assert done.stdout == b"Driving, with 2 ranges\n"
