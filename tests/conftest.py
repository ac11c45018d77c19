import contextlib
import json
import tempfile

import pytest

from harness import FLIGHT, Bus
from nats import Server
from proxy import Proxy


@pytest.fixture
def idle():
    """A bus that does not exist yet, in a folder of its own."""
    processes = []
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix="test-snapbus-") as folder:
        yield Bus(folder, "test", processes)
        for process in reversed(processes):
            process.crash()


@pytest.fixture
def bus(idle):
    return idle.serve()


@pytest.fixture
def server(idle):
    return Server(idle).start()


@pytest.fixture
def proxy(server):
    with contextlib.closing(Proxy(server.port)) as proxy:
        yield proxy


@pytest.fixture
def mirror(idle):
    return idle.sibling("mirror").serve()


@pytest.fixture(scope="session")
def flight():
    """The last state of the flight log, worked out without snapbus."""
    if not FLIGHT.exists():
        pytest.skip(f"the flight log is not at {FLIGHT}")
    state = {}
    for line in FLIGHT.read_text().splitlines():
        slot = json.loads(line)
        before = state.get(slot["key"], {"version": 0})
        state[slot["key"]] = {**before, **slot, "version": before["version"] + 1}
    return state


@pytest.fixture
def path(tmp_path):
    """For a recording."""
    return tmp_path / "test.rec"
