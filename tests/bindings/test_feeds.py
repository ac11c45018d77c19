"""The feeds of C++ and Rust beside a daemon."""

import signal

import pytest
from building import HERE, cpp, rust

from harness import until


@pytest.fixture(params=["cpp", "rust"])
def program(request, idle, tmp_path):
    if request.param == "cpp":
        return cpp(idle, HERE / "follow.cpp", tmp_path / "follow", "-fsanitize=address")
    return rust(idle, tmp_path, "follow", (HERE / "follow.rs").read_text())


def test_a_feed_goes_on_through_an_expiry_a_restart_and_a_resize(idle, tmp_path, program):
    def put(key, value, *flags):
        idle.run("put", key, value, "--type", "i32", *flags)

    def check(*commits):
        assert [follower.out.next() for _ in commits] == [f"{one} |\n" for one in commits]

    config = tmp_path / "conf"
    config.touch()
    idle.serve("--config", config)
    put("k", 1)
    follower = idle.start(program)
    check("state k=1")

    put("brief", 2, "--ttl", "1ms")
    check("brief=2", "-brief")

    idle.daemon.crash()
    idle.serve("--config", config)
    put("k", 3)
    check("k=3")

    # The follower sleeps through commits on both sides of the resize.
    follower.send_signal(signal.SIGSTOP)
    put("k", 4)
    config.write_text("max-slots = 7\n")
    idle.daemon.send_signal(signal.SIGHUP)
    until(lambda: idle.status()["max_slots"] == 7)
    put("k", 5)
    follower.send_signal(signal.SIGCONT)
    check("k=4", "k=5")
