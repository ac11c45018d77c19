"""Serves buses over Foxglove's WebSocket protocol, for reading only."""

from __future__ import annotations

import asyncio
import collections
import contextlib
import dataclasses
import itertools
import json
import struct
from http import HTTPStatus
from typing import Any

from websockets import ConnectionClosed, Request, Response, Subprotocol
from websockets.asyncio.server import ServerConnection, serve

from .._console import say
from . import gate
from .outgoing import Catalog
from .topics import Bus, Topic

_PROTOCOLS = [Subprotocol("foxglove.sdk.v1"), Subprotocol("foxglove.websocket.v1")]
_DATA_HEAD = struct.Struct("<BIQ")
_BACKLOG_BYTES = 64 << 20
_COST_OF_A_MESSAGE = 100  # bytes, beyond its data


class _Client:
    """What waits to be sent to one client. If it falls behind, only its own messages are lost."""

    def __init__(self, connection: ServerConnection) -> None:
        self.subscriptions: dict[int, _Subscription] = {}
        self.channels: set[int] = set()  # those that it has been told of
        self.has_news = asyncio.Event()
        self._connection = connection
        self._warnings: collections.deque[str] = collections.deque(maxlen=16)
        self._backlog: collections.deque[bytes] = collections.deque()
        self._bytes = 0
        self._dropped = 0

    def warn(self, text: str) -> None:
        self._warnings.append(text)
        self.has_news.set()

    def _take_oldest(self) -> bytes:
        self._bytes -= len(self._backlog[0]) + _COST_OF_A_MESSAGE
        return self._backlog.popleft()

    def add(self, frame: bytes) -> None:
        while self._bytes > _BACKLOG_BYTES:
            self._take_oldest()
            self._dropped += 1
        self._backlog.append(frame)
        self._bytes += len(frame) + _COST_OF_A_MESSAGE
        self.has_news.set()

    async def tell(self, op: str, **fields: Any) -> None:
        await self._connection.send(json.dumps({"op": op, **fields}))

    async def send_backlog(self) -> None:
        if self._dropped:
            self.warn(f"{self._dropped} messages were dropped, since this client is too slow")
            self._dropped = 0
        while self._warnings:
            await self.tell("status", level=1, message=self._warnings.popleft())
        for _ in range(len(self._backlog)):
            if self._backlog:
                await self._connection.send(self._take_oldest())


@dataclasses.dataclass(eq=False)
class _Subscription:
    client: _Client
    number: int
    topic: Topic

    def take(self, date_ns: int, data: bytes) -> None:
        self.client.add(_DATA_HEAD.pack(1, self.number, date_ns) + data)

    def warn(self, text: str) -> None:
        self.client.warn(text)

    def end(self) -> None:
        del self.client.subscriptions[self.number]
        self.topic.bus.unsubscribe(self.topic, self)


def _describe(channel: int, topic: Topic) -> dict[str, Any]:
    return {
        "id": channel,
        "topic": topic.bus.prefix + topic.key.removeprefix("/"),
        "encoding": "cdr",
        "schemaName": topic.message.name,
        "schema": topic.message.definition,
        "schemaEncoding": "ros2msg",
    }


class Server:
    def __init__(self, origins: list[str]) -> None:
        self._origins = origins
        self._clients: set[_Client] = set()
        self._channels: dict[int, Topic] = {}
        self._numbers: dict[Topic, int] = {}
        self._next_numbers = itertools.count(1)
        self._changes = 0  # of the channels

    def topics_have_changed(self, added: list[Topic], removed: list[Topic]) -> None:
        for topic in removed:
            del self._channels[self._numbers.pop(topic)]
            for subscriber in [*topic.subscribers]:
                assert isinstance(subscriber, _Subscription)
                subscriber.end()
        for topic in added:
            self._numbers[topic] = number = next(self._next_numbers)
            self._channels[number] = topic
        self._changes += 1
        for client in self._clients:
            client.has_news.set()

    async def _tell_of_channels(self, client: _Client) -> None:
        gone = sorted(client.channels - self._channels.keys())
        new = [_describe(*one) for one in self._channels.items() if one[0] not in client.channels]
        client.channels = {*self._channels}
        if gone:
            await client.tell("unadvertise", channelIds=gone)
        if new:
            await client.tell("advertise", channels=new)

    async def _send(self, client: _Client) -> None:
        with contextlib.suppress(ConnectionClosed):
            await client.tell("serverInfo", name="snapbus", capabilities=[], metadata={})
            told = None
            while True:
                client.has_news.clear()
                await client.send_backlog()
                if told != self._changes:
                    told = self._changes
                    await self._tell_of_channels(client)
                await client.has_news.wait()

    def _subscribe(self, client: _Client, number: int, channel: int) -> None:
        topic = self._channels.get(channel)
        is_free = number not in client.subscriptions and isinstance(number, int)
        if not topic or not is_free or not 0 <= number < 2**32:
            raise ValueError
        if any(one.topic is topic for one in client.subscriptions.values()):
            raise ValueError
        client.subscriptions[number] = subscription = _Subscription(client, number, topic)
        topic.bus.subscribe(topic, subscription)

    def _obey(self, client: _Client, request: Any) -> None:
        if request["op"] == "subscribe":
            for wish in request["subscriptions"]:
                try:
                    self._subscribe(client, wish["id"], wish["channelId"])
                except ValueError:
                    client.warn("a subscription names a channel that is gone, or is there already")
        elif request["op"] == "unsubscribe":
            for number in client.subscriptions.keys() & request["subscriptionIds"]:
                client.subscriptions[number].end()
        else:
            raise ValueError

    async def _serve_client(self, connection: ServerConnection) -> None:
        client = _Client(connection)
        self._clients.add(client)
        sending = asyncio.create_task(self._send(client))
        try:
            with contextlib.suppress(ConnectionClosed):
                async for text in connection:
                    try:
                        self._obey(client, json.loads(text))
                    except (ValueError, LookupError, TypeError, RecursionError):
                        client.warn("this server takes only 'subscribe' and 'unsubscribe'")
        finally:
            sending.cancel()
            self._clients.remove(client)
            for subscription in [*client.subscriptions.values()]:
                subscription.end()

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        ends = connection.remote_address, connection.local_address
        cause = gate.refusal(*ends, request.headers.get_all("Origin"), self._origins)
        if not cause:
            return None
        say(f"refused a client: {cause}")
        return connection.respond(HTTPStatus.FORBIDDEN, cause + "\n")

    async def run(self, names: list[str], patterns: list[str], port: int) -> None:
        catalog = Catalog()
        buses = [
            Bus(name or None, f"/{name}/" if len(names) > 1 else "/", patterns, catalog, self)
            for name in dict.fromkeys(names or [""])
        ]
        options: dict[str, Any] = {"compression": None, "ping_interval": None, "close_timeout": 1}
        async with serve(
            self._serve_client,
            "127.0.0.1",
            port,
            subprotocols=_PROTOCOLS,
            process_request=self._admit,
            **options,
        ) as server:
            say(f"in Foxglove, open ws://127.0.0.1:{[*server.sockets][0].getsockname()[1]}")
            await asyncio.gather(
                *(job() for bus in buses for job in (bus.list_topics, bus.pass_on_values))
            )
