"""A real nats-server on loopback, and what the tests of the bridge share."""

import contextlib
import re
import shutil
import socket

import pytest

from harness import PATIENCE, until, values


class Server:
    def __init__(self, bus):
        if not shutil.which("nats-server", path=bus.env["PATH"]):
            pytest.skip("nats-server is not installed")
        self.bus, self.port = bus, -1

    def start(self, *flags):
        self.process = self.bus.start("nats-server", "-a", "127.0.0.1", "-p", self.port, *flags)
        line = self.process.err.expect("Listening for client connections")
        self.port = int(re.search(r":(\d+)$", line)[1])
        self.process.err.expect("Server is ready")
        return self

    def publish(self, *messages):
        """Sends pairs of a topic and its bytes, and returns when the server has them."""
        address = "127.0.0.1", self.port
        with socket.create_connection(address, PATIENCE) as client, client.makefile() as lines:
            client.sendall(b'CONNECT {"verbose":false}\r\n')
            for topic, data in messages:
                client.sendall(b"PUB snapbus.%s %d\r\n%s\r\n" % (topic.encode(), len(data), data))
            client.sendall(b"PING\r\n")
            assert "PONG\n" in lines

    def bridge(self, direction, *arguments, proxy=None):
        heartbeat = ["--heartbeat", "100ms"] if direction == "export" else []
        url = f"nats://127.0.0.1:{(proxy or self).port}"
        return "snapbus", "bridge", direction, "--server", url, *heartbeat, *arguments


class Cluster:
    """Servers on ports that stay the same when one starts again."""

    def __init__(self, bus, count, *flags):
        with contextlib.ExitStack() as stack:
            free = [
                stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
            ]
            self.routes = [f"nats://127.0.0.1:{each.getsockname()[1]}" for each in free]
        self.nodes, self.flags = [Server(bus) for _ in range(count)], flags
        for index in range(count):
            self.start(index)

    def start(self, index):
        routes = ["--cluster", self.routes[index], "--routes", ",".join(self.routes)]
        return self.nodes[index].start("--cluster_name", "c", *routes, *self.flags)


def make_certificate(bus, folder, name, host="IP:127.0.0.1"):
    request = f"""req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}
        -addext subjectAltName={host} -keyout {name}.key -out {name}.pem"""
    bus.execute("openssl", *request.split(), cwd=folder)
    return folder / f"{name}.pem", folder / f"{name}.key"


def converges(mirror, source, *patterns):
    expected = values(source.state(*patterns))

    def mirrored():
        state = values(mirror.state(*patterns))
        return {key: slot for key, slot in state.items() if not key.startswith("_bridge/")}

    until(lambda: mirrored() == expected, "the mirror")


def link_turns(mirror, word):
    until(lambda: mirror.run("get", "_bridge/snapbus", status=None) == word + "\n", word)
