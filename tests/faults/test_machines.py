"""32-bit and aarch64 builds beside the native one, on one bus.

qemu-user keeps this machine's memory ordering, so this checks layouts and not weak ordering.
"""

import subprocess

import pytest

from harness import ROOT, until

MACHINES = {
    "i686": ("x86", ["/usr/i686-linux-gnu/lib/ld-linux.so.2", "--library-path"], "/lib"),
    "aarch64": ("aarch64", ["qemu-aarch64", "-L"], ""),
}


@pytest.fixture(scope="module", params=MACHINES)
def foreign(request, tmp_path_factory):
    """The command that runs the ledger, built for another machine."""
    cpu, (family, runner, suffix) = request.param, MACHINES[request.param]
    folder = tmp_path_factory.mktemp(cpu)
    (folder / "cross").write_text(
        f"[binaries]\nc = '{cpu}-linux-gnu-gcc'\nar = '{cpu}-linux-gnu-ar'\n"
        f"[properties]\nneeds_exe_wrapper = true\n[host_machine]\nsystem = 'linux'\n"
        f"cpu_family = '{family}'\ncpu = '{cpu}'\nendian = 'little'\n"
    )
    options = ["--cross-file", folder / "cross", "-Dprograms=false", "-Dwerror=true"]
    subprocess.run(["meson", "setup", folder / "build", ROOT, *options], check=True)
    subprocess.run(["ninja", "-C", folder / "build"], check=True)
    return [*runner, f"/usr/{cpu}-linux-gnu{suffix}", folder / "build/tests/ledger"]


def test_its_producer_and_reader_share_a_native_daemon(bus, foreign):
    producer = bus.start(*foreign, "produce")
    auditors = [bus.start(*ledger, "audit", 2000) for ledger in (foreign, ["ledger"])]
    assert [(auditor.finish(), auditor.err.rest()) for auditor in auditors] == [(0, "")] * 2
    assert producer.poll() is None


def test_it_takes_over_a_native_bus_and_hands_it_back(idle, foreign):
    for owner, auditor in [(["ledger"], foreign), (foreign, ["ledger"])] * 2:
        writer = idle.start(*owner, "own")
        until(lambda pid=writer.pid: f"pid {pid}" in idle.run("dump", "none", status=None))
        idle.execute(*auditor, "audit", 500)
        writer.crash()
    assert "is intact" in idle.run("doctor")
