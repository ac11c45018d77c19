"""The live server for Foxglove."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import socket
import time
from pathlib import Path

import numpy
import pytest
import snapbus
from ros import SNAPBUS, decoder
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from harness import BUILD, PATIENCE, until

PACKAGES = BUILD / "foxglove/node_modules"


def serve(bus, *arguments):
    server = bus.start(*SNAPBUS, "foxglove", "--port", 0, *arguments)
    return re.search(r"ws://\S+", server.err.expect("ws://"))[0]


class Client:
    def __init__(self, connection):
        self.connection = connection
        self.channels, self.decoders, self.values, self.warnings = {}, {}, [], []

    def _take(self):
        data = self.connection.recv(PATIENCE)
        if isinstance(data, bytes):
            self.values.append(self.decoders[data[1]](data[13:]))
            return
        told = json.loads(data)
        gone = told.get("channelIds", [])
        self.channels = {name: one for name, one in self.channels.items() if one["id"] not in gone}
        self.channels |= {one["topic"]: one for one in told.get("channels", [])}
        self.warnings += [told["message"]] if told["op"] == "status" else []

    def until(self, condition):
        while not condition():
            self._take()

    def subscribe(self, topic):
        self.until(lambda: topic in self.channels)
        channel, number = self.channels[topic], len(self.decoders)
        self.decoders[number] = decoder(channel["schemaName"], channel["schema"])
        wish = {"id": number, "channelId": channel["id"]}
        self.connection.send(json.dumps({"op": "subscribe", "subscriptions": [wish]}))


@contextlib.contextmanager
def client_of(url, **options):
    with connect(url, subprotocols=["foxglove.sdk.v1"], proxy=None, max_size=None, **options) as to:
        yield Client(to)


def test_foxgloves_own_packages_decode_every_version_and_every_frame(bus):
    if not PACKAGES.exists() or not shutil.which("node"):
        pytest.skip("it needs Node.js and Foxglove's packages, which .ci/run installs")
    frames = numpy.random.default_rng(35).integers(0, 256, (31, 480, 640, 3), "u1")
    with snapbus.connect() as writer:
        writer.declare("pose", "robot/Pose{n:u64,name:text,q:f32[2]}")
        writer.declare("camera", depth=32)  # so that a stall of the machine loses no frame
        writer.update({"pose": (2**63, "größe", [0, 0.5]), "camera": frames[0]})
        script = Path(__file__).with_name("foxglove_client.cjs")
        node = bus.start("node", script, serve(bus), 1000, 31, env={"NODE_PATH": str(PACKAGES)})
        lines = [node.out.expect("["), node.out.expect("[")]
        for n in range(1, 1000):
            writer["pose"] = 2**63 + n, "größe", [n, 0.5]
            if n % 33 == 0:
                writer["camera"] = frames[n // 33]
            time.sleep(0.001)
        assert node.finish() == 0
    found = [*map(json.loads, lines + node.out.rest().splitlines())]
    poses = [[str(2**63 + n), "größe", n, 0.5] for n in range(1000)]
    images = [[640, 480, "rgb8", hashlib.sha256(frame).hexdigest()] for frame in frames]
    assert [one for one in found if one[0] != 640] == poses
    assert [one for one in found if one[0] == 640] == images


def test_topics_come_and_go_and_only_subscriptions_watch(bus):
    with snapbus.connect() as writer, client_of(serve(bus)) as client:
        writer.update({"a": 1, "b": 2})
        client.until(lambda: len(client.channels) == 2)
        assert not writer.watched("a")
        client.subscribe("/a")
        until(lambda: writer.watched("a"))
        assert not writer.watched("b")
        del writer["a"]
        writer.declare("b", "text")
        writer["b"] = "now text"
        client.until(lambda: [*client.channels] == ["/b"] and "String" in str(client.channels))
        until(lambda: not writer.watched("a"))


def test_no_version_is_missed_while_others_subscribe_or_the_daemon_restarts(bus):
    url = serve(bus, "k/*")
    with snapbus.connect() as writer, client_of(url) as client:
        writer.update({"k/n": 0, "k/other": 0, "hidden": 0})
        client.subscribe("/k/n")
        client.until(lambda: client.values)
        for first in range(1, 1000, 100):
            with client_of(url) as other:
                other.subscribe("/k/other" if first % 200 == 1 else "/k/n")
                for n in range(first, first + 100):
                    writer["k/n"] = n
            if first == 501:
                bus.daemon.stop()
                bus.serve()
        writer.flush()
        client.until(lambda: client.values[-1]["data"] == 1000)
        assert [value["data"] for value in client.values] == [*range(1001)]
        assert {*client.channels} == {"/k/n", "/k/other"}


@pytest.mark.parametrize("ending", ["deletion", "another type"])
def test_the_last_versions_of_a_key_come_before_its_topic_goes(bus, ending):
    with snapbus.connect() as writer, client_of(serve(bus)) as client:
        writer["k"] = 0
        client.subscribe("/k")
        client.until(lambda: client.values)
        first = client.channels["/k"]
        for n in range(1, 3000):
            writer["k"] = n
            if n == 1000:
                del writer["k"]
                client.until(lambda: len(client.values) == 1001)
                time.sleep(0.5)
        del writer["k"]
        if ending == "another type":
            writer.declare("k", "text")
            writer["k"] = "other"
        client.until(lambda: client.channels.get("/k") != first)
        assert [value["data"] for value in client.values] == [*range(3000)]


def test_a_slow_client_delays_nobody_and_is_told(bus):
    url = serve(bus)
    with snapbus.connect() as writer, client_of(url) as fast, client_of(url, max_queue=1) as slow:
        writer["k"] = "x" * (4 << 20)
        for client in fast, slow:
            client.subscribe("/k")
            client.until(lambda client=client: client.values)
        for n in range(30):
            writer["k"] = f"{n:02}" + "x" * (4 << 20)
            fast.until(lambda n=n: fast.values[-1]["data"].startswith(f"{n:02}"))
        slow.until(lambda: slow.warnings and slow.values[-1]["data"].startswith("29"))
        assert "too slow" in slow.warnings[0]
        assert (len(fast.values), fast.warnings) == (31, [])


def test_several_buses_have_their_names_in_their_topics(bus):
    other = bus.sibling("other").serve()
    for one in bus, other:
        one.run("put", "k", one.name)
    with client_of(serve(bus, "--bus", "test", "--bus", "other")) as client:
        client.subscribe("/other/k")
        client.until(lambda: client.values and "/test/k" in client.channels)
        assert client.values == [{"data": "other"}]


def test_a_foreign_page_is_refused(bus):
    url = serve(bus, "--allow-origin", "https://viewer.example")
    for origin in "https://app.foxglove.dev", "https://viewer.example":
        with client_of(url, origin=origin) as client:
            assert "serverInfo" in client.connection.recv(PATIENCE)
    for origin in "https://other.example", "null", "http://127.0.0.1:8000":
        with pytest.raises(InvalidStatus, match="403"), client_of(url, origin=origin):
            pass


def test_another_user_is_refused(bus):
    if os.geteuid():
        pytest.skip("it needs root, to be a second user")
    url = serve(bus)
    os.seteuid(65534)
    try:
        theirs = socket.socket()
    finally:
        os.seteuid(0)
    theirs.connect(("127.0.0.1", int(url.rpartition(":")[2])))
    with pytest.raises(InvalidStatus, match="403"), client_of(url, sock=theirs):
        pass
