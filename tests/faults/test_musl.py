"""The library and the daemon on musl, on one bus with the native programs."""

import platform
import subprocess
from pathlib import Path

import pytest

from harness import ROOT

HEADERS = "linux asm-generic liburing liburing.h ini.h xxhash.h zstd.h zstd_errors.h"
LIBRARIES = ("liburing", "inih", "libxxhash", "libzstd")

# Debian's static libraries call these of glibc, in place of the plain ones.
CHECKED_CALLS = """#include <string.h>
void *__memcpy_chk(void *to, const void *from, size_t size) { return memcpy(to, from, size); }
void *__memmove_chk(void *to, const void *from, size_t size) { return memmove(to, from, size); }
void *__memset_chk(void *to, int byte, size_t size) { return memset(to, byte, size); }
"""


@pytest.fixture(scope="module")
def musl(tmp_path_factory):
    """The build folder. It sees none of glibc's headers."""
    folder = tmp_path_factory.mktemp("musl")
    triplet = f"{platform.machine()}-linux-gnu"
    for name in [*HEADERS.split(), f"{triplet}/asm"]:
        (folder / Path(name).name).symlink_to(f"/usr/include/{name}")
    (folder / "checked.c").write_text(CHECKED_CALLS)
    subprocess.run(["musl-gcc", "-fPIC", "-c", "checked.c"], cwd=folder, check=True)
    for name in LIBRARIES:
        archive = f"/usr/lib/{triplet}/lib{name.removeprefix('lib')}.a"
        (folder / f"{name}.pc").write_text(
            f"Name: {name}\nDescription:\nVersion: 1\nLibs: {archive}\n"
        )
    (folder / "native").write_text(
        f"[binaries]\nc = 'musl-gcc'\ncmake = 'false'\n[built-in options]\n"
        f"c_args = ['-idirafter', '{folder}']\nc_link_args = ['{folder}/checked.o']\n"
    )
    setup = ["meson", "setup", folder / "build", ROOT, "--native-file", folder / "native"]
    subprocess.run(["env", f"PKG_CONFIG_LIBDIR={folder}", *setup, "-Dwerror=true"], check=True)
    subprocess.run(["ninja", "-C", folder / "build"], check=True)
    return folder / "build"


def test_a_musl_daemon_producer_and_reader_work_with_native_ones(idle, musl, tmp_path):
    (tmp_path / "conf").write_text(f"state = {tmp_path}/state\n")
    foreign = idle.with_programs(musl).serve("--config", tmp_path / "conf")
    assert "musl" in Path(f"/proc/{foreign.daemon.pid}/maps").read_text()
    foreign.start("ledger", "produce")
    for reader in idle, foreign:
        reader.execute("ledger", "audit", 500)
    idle.run("put", "k", 1, "--sync")
    assert foreign.daemon.stop() == 0
    assert "k" in idle.state(tmp_path / "state")


def test_the_daemon_takes_nothing_from_inih_that_only_debians_has(idle, musl):
    needed = idle.execute("nm", "-u", musl / "daemon/snapbusd.p/system_config.c.o").stdout.split()
    assert [name for name in needed if name.startswith(b"ini_")] == [b"ini_parse_stream"]
