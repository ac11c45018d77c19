"""Each way to install, tried outside the checkout. Those from git install the last commit."""

import os
import shlex
import sys

from harness import ROOT, values

READER = ROOT / "docs/examples/reader.c"


def try_cmake(bus, prefix, work):
    (work / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(user CXX)\n"
        "find_package(snapbus 0.2 REQUIRED)\n"
        f"add_executable(writer {ROOT}/docs/examples/writer.cpp)\n"
        "target_link_libraries(writer snapbus::snapbus)\n"
        f"add_executable(feed {ROOT}/docs/examples/feed.cpp)\n"
        "target_link_libraries(feed snapbus::snapbus)\n"
        "install(IMPORTED_RUNTIME_ARTIFACTS snapbus::snapbus LIBRARY DESTINATION lib)\n"
        "function(refuse)\n"
        "  find_package(snapbus ${ARGN} QUIET)\n"
        "  if(snapbus_FOUND)\n"
        '    message(FATAL_ERROR "found for ${ARGN}")\n'
        "  endif()\n"
        "endfunction()\n"
        "refuse(0.1...<0.3)\nrefuse(0.1...0.2)\nset(CMAKE_SIZEOF_VOID_P 4)\nrefuse()\n"
    )
    bus.execute("cmake", "-S", work, "-B", work / "cmake", f"-DCMAKE_PREFIX_PATH={prefix}")
    bus.execute("cmake", "--build", work / "cmake")
    bus.execute(work / "cmake/writer", env={"SNAPBUS_BUS": "cpp"})
    assert bus.run("get", "robot/pose", "--bus", "cpp") == '{"x":1.5,"y":2.0}\n'
    assert b"2.5" in bus.execute(work / "cmake/feed", env={"SNAPBUS_BUS": "feed"}).stdout
    bus.execute("cmake", "--install", work / "cmake", "--prefix", work / "bundle")
    assert (work / "bundle/lib/libsnapbus.so.0").exists()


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


def try_python(bus, venv):
    bus.run("put", "k", "[1,2]", "--type", "u8[2]")
    bus.run("record", venv / "recording", "--duration", 0)
    script = """import snapbus
with snapbus.connect() as writer, snapbus.Reader().feed("k", start="now") as feed:
    writer["k"] = [*reversed(snapbus.Reader()["k"])]
    print([int(number) for number in feed.wait(60)["k"]], *snapbus.Recording("recording"))"""
    assert bus.execute(venv / "bin/python", "-c", script, cwd=venv).stdout == b"[2, 1] k\n"
    (module,) = venv.glob("lib/*/site-packages/snapbus/_native*.so")
    assert b"libsnapbus" not in bus.execute("ldd", module).stdout
    assert (module.parent / "py.typed").exists()
    assert any(module.parents[1].glob("snapbus-*.dist-info/licenses/LICENSE"))


def test_pip_installs_from_a_git_url(bus, tmp_path):
    bus.execute(sys.executable, "-m", "venv", tmp_path)
    bus.execute(tmp_path / "bin/pip", "install", f"git+{ROOT.as_uri()}", cwd=tmp_path)
    try_python(bus, tmp_path)


def test_auditwheel_makes_a_wheel_that_needs_no_other_library(bus, tmp_path):
    bus.execute(sys.executable, "-m", "venv", tmp_path)
    pip, path = tmp_path / "bin/pip", {"PATH": f"{tmp_path}/bin:{bus.env['PATH']}"}
    bus.execute(pip, "install", "auditwheel", "patchelf")
    bus.execute(pip, "wheel", ROOT, "-w", tmp_path)
    bus.execute("auditwheel", "repair", *tmp_path.glob("*.whl"), cwd=tmp_path, env=path)
    (wheel,) = tmp_path.glob("wheelhouse/snapbus-*manylinux*.whl")
    bus.execute(pip, "install", wheel)
    try_python(bus, tmp_path)
    (module,) = tmp_path.glob("lib/*/site-packages/snapbus/_playback*.so")
    assert b"snapbus.libs/libzstd" in bus.execute("ldd", module).stdout


def test_cargo_packs_the_crate_with_the_library(idle, tmp_path):
    env = {"SNAPBUS_NO_PKG_CONFIG": "1", "CARGO_TARGET_DIR": str(tmp_path)}
    listed = idle.execute("cargo", "package", "--list", "--allow-dirty", cwd=ROOT / "lib/rust")
    assert {b"LICENSE", b"libsnapbus/feed/feed.c"} <= {*listed.stdout.split()}
    command = ["cargo", "package", "--workspace", "--allow-dirty", "--no-verify"]
    idle.execute(*command, cwd=ROOT / "lib/rust", env=env)


def test_cargo_adds_the_crate_from_a_git_url_and_builds_it_from_a_vendored_copy(idle, tmp_path):
    idle.execute("cargo", "init", "--name", "user", "--vcs", "none", cwd=tmp_path)
    idle.execute("cargo", "add", "snapbus", "--git", ROOT.as_uri(), cwd=tmp_path)
    idle.execute("cargo", "vendor", "--respect-source-config", cwd=tmp_path)
    (tmp_path / ".cargo").mkdir()
    (tmp_path / ".cargo/config.toml").write_text(
        f'[source.git]\ngit = "{ROOT.as_uri()}"\nreplace-with = "vendored"\n'
        '[source.vendored]\ndirectory = "vendor"\n'
    )
    (tmp_path / "src/main.rs").write_text((ROOT / "lib/rust/examples/feed.rs").read_text())
    done = idle.execute("cargo", "run", cwd=tmp_path, env={"SNAPBUS_NO_PKG_CONFIG": "1"})
    assert done.stdout == b"price/tea is 1.5\nprice/tea is 2.5\n"
