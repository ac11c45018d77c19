"""The keys of a bus as topics, of which only those with a subscriber are read."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import time
from typing import Protocol

from .. import _messages
from .._commit import Commit
from .._feed import Feed
from .._reader import Reader
from .._snapshot import Frame, Sample
from .outgoing import Catalog, Message

_LISTING_SECONDS = 0.2
_LINGERING_SECONDS = 2  # so that a key which expires now and then keeps its subscribers


class Subscriber(Protocol):
    def take(self, date_ns: int, data: bytes) -> None: ...
    def warn(self, text: str) -> None: ...


@dataclasses.dataclass(eq=False)
class Topic:
    """A key while it has one type."""

    bus: Bus
    key: str
    type: str
    message: Message
    # With the bus and the version that each has had already.
    subscribers: dict[Subscriber, tuple[int, int]] = dataclasses.field(default_factory=dict)
    ended_at: float | None = None  # when the feed came to the key's deletion, or to another type


class Listener(Protocol):
    def topics_have_changed(self, added: list[Topic], removed: list[Topic]) -> None: ...


class Bus:
    def __init__(
        self, name: str | None, prefix: str, patterns: list[str], catalog: Catalog, to: Listener
    ) -> None:
        self.prefix = prefix
        self._reader = Reader(name, lazy=True, name="snapbus foxglove")
        self._listing = self._reader.watch(
            *patterns, interval=_LISTING_SECONDS, passive=True, values=False
        )
        self._catalog = catalog
        self._listener = to
        self._topics: dict[str, Topic] = {}
        self._types: dict[str, str] = {}  # as the listing has them, which can be ahead of the feed
        self._unsettled: set[str] = set()  # the keys whose topics may differ from that
        self._wanted_has_changed = asyncio.Event()

    def _may_remove(self, topic: Topic) -> bool:
        if not topic.subscribers or topic.ended_at is None:
            return not topic.subscribers
        return topic.key in self._types or time.monotonic() > topic.ended_at + _LINGERING_SECONDS

    def _settle(self) -> None:
        added, removed = [], []
        for key in sorted(self._unsettled):
            topic, type = self._topics.get(key), self._types.get(key)
            if topic and topic.type != type:
                if not self._may_remove(topic):
                    continue
                removed.append(self._topics.pop(key))
            if type and key not in self._topics:
                self._topics[key] = Topic(self, key, type, self._catalog.message(key, type))
                added.append(self._topics[key])
            self._unsettled.remove(key)
        if added or removed:
            self._listener.topics_have_changed(added, removed)

    def _list(self, frame: Frame) -> None:
        for key in frame.deleted:
            self._types.pop(key, None)
        self._types.update((key, frame.sample(key).type) for key in frame)
        self._unsettled.update(frame.deleted, frame)

    def _give(self, topic: Topic, sample: Sample, bus_id: int, offset_ns: int) -> None:
        place = bus_id, sample.version
        topic.ended_at = None if sample.type == topic.type else time.monotonic()
        waiting = [one for one, had in topic.subscribers.items() if had[0] != bus_id or had < place]
        if not waiting or sample.type != topic.type or sample._data is None:
            return
        date_ns = max((sample.time_ns or time.monotonic_ns()) + offset_ns, 0)
        try:
            data = topic.message.serialize(bytes(sample._data), date_ns)
        except _messages.InvalidValue as error:
            for subscriber in waiting:
                subscriber.warn(str(error.of(sample.key, sample.version)))
            return
        for subscriber in waiting:
            topic.subscribers[subscriber] = place
            subscriber.take(date_ns, data)

    def subscribe(self, topic: Topic, subscriber: Subscriber) -> None:
        """It gets the present value, and then each later version."""
        topic.subscribers[subscriber] = 0, 0
        self._wanted_has_changed.set()

    def unsubscribe(self, topic: Topic, subscriber: Subscriber) -> None:
        del topic.subscribers[subscriber]
        self._wanted_has_changed.set()

    def _give_present_value(self, topic: Topic) -> None:
        """Only to new subscribers, since the others are still to get the versions before."""
        new = {one: had for one, had in topic.subscribers.items() if had == (0, 0)}
        if not new:
            return
        theirs = dataclasses.replace(topic, subscribers=new)
        try:
            sample = self._reader.sample(topic.key)
            self._give(theirs, sample, self._reader.status().bus_id, _offset_ns())
        except (KeyError, FileNotFoundError):
            theirs.ended_at = time.monotonic()
        if len(new) == len(topic.subscribers):
            topic.ended_at = theirs.ended_at
        topic.subscribers.update(new)

    def _pass_on(self, commit: Commit) -> None:
        for gap in commit.gaps:
            concerned = [topic for key, topic in self._topics.items() if gap.key in (None, key)]
            for subscriber in {one for topic in concerned for one in topic.subscribers}:
                subscriber.warn(f"messages are missing: {gap}")
        for key in self._topics.keys() & (self._topics if commit.is_state else commit.deleted):
            self._topics[key].ended_at = time.monotonic()
        offset_ns = _offset_ns()
        for sample in commit.puts:
            if topic := self._topics.get(sample.key):
                self._give(topic, sample, commit.position.bus_id, offset_ns)

    async def _follow(self, feed: Feed) -> None:
        async for commit in feed:
            self._pass_on(commit)

    async def pass_on_values(self) -> None:
        """Each feed takes over from the last, so no subscriber misses a version."""
        position = None
        while True:
            self._wanted_has_changed.clear()
            topics = [topic for topic in self._topics.values() if topic.subscribers]
            if not topics:
                position = None
                await self._wanted_has_changed.wait()
                continue
            keys = [topic.key for topic in topics]
            with self._reader.feed(*keys, start=position or "now", log_gaps=False) as feed:
                for topic in topics:
                    self._give_present_value(topic)
                async with asyncio.TaskGroup() as tasks:
                    following = tasks.create_task(self._follow(feed))
                    await self._wanted_has_changed.wait()
                    following.cancel()
                position = feed.position

    async def list_topics(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LISTING_SECONDS if self._unsettled else None):
                    self._list(await self._listing.next())
            self._settle()


def _offset_ns() -> int:
    """From the clock of a value's time to the wall clock."""
    return time.time_ns() - time.monotonic_ns()
