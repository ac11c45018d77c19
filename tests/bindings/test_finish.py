"""The close that waits and reports."""

import errno

from building import HERE, cpp, rust

from harness import values


def check(bus, program):
    assert bus.execute(program).stdout.decode() == f"error {errno.EPERM}, lost 1\n"
    assert values(bus.state()) == {"free": ("u8", 7)}


def test_rust_reports_a_refused_commit_at_the_close(bus, tmp_path):
    check(bus, rust(bus, tmp_path, "finish", (HERE / "finish.rs").read_text()))


def test_cpp_reports_a_refused_commit_at_the_close(bus, tmp_path):
    check(bus, cpp(bus, HERE / "finish.cpp", tmp_path / "finish", "-fsanitize=address"))
