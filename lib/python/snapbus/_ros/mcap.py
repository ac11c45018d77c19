"""A recording as an MCAP file of ROS 2 messages, with a channel for each key and type."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import BinaryIO

from mcap.writer import Writer

from .. import _messages, _native
from .._console import Progress, say
from .._recording import FACTS, Column, RecordedGap, scan
from .._span import Span
from .outgoing import Catalog, Message

_ORDER = [*FACTS].index("order")
_MOST_CHANNELS = 0xFFFF


def _matches(pattern: str, key: str) -> bool:
    """A pattern may be spelt as a topic is, with a slash before it."""
    pattern, key = pattern.removeprefix("/"), key.removeprefix("/")
    return key.startswith(pattern[:-1]) if pattern.endswith("*") else key == pattern


class Converter:
    def __init__(self, output: BinaryIO, patterns: Sequence[str], span: Span) -> None:
        self._writer = Writer(output)
        self._patterns = patterns
        self._span = span
        self._catalog = Catalog()
        self._schemas: dict[tuple[str, str], int] = {}
        self._channels: dict[tuple[str, str], tuple[int, Message]] = {}
        self._progress = Progress()

    def _covers(self, key: str) -> bool:
        return not self._patterns or any(_matches(pattern, key) for pattern in self._patterns)

    def _add_channel(self, key: str, type: str) -> None:
        if len(self._channels) == _MOST_CHANNELS:
            raise ValueError("MCAP holds 65,535 channels: name fewer keys")
        message = name, definition, _ = self._catalog.message(key, type)
        if (name, definition) not in self._schemas:
            schema = self._writer.register_schema(name, "ros2msg", definition.encode())
            self._schemas[name, definition] = schema
        notes = {"snapbus.type": type, "offered_qos_profiles": ""}
        channel = self._writer.register_channel(
            "/" + key.removeprefix("/"), "cdr", self._schemas[name, definition], notes
        )
        self._channels[key, type] = channel, message

    def _add_message(self, column: Column, facts: tuple[int, ...], data: bytes) -> None:
        version, time_ns, frame_ns, *_ = facts
        if (column.key, column.type) not in self._channels:
            self._add_channel(column.key, column.type)
        channel, message = self._channels[column.key, column.type]
        date_ns = max(time_ns or frame_ns, 0)
        try:
            serialized = message.serialize(data, date_ns)
        except _messages.InvalidValue as error:
            raise error.of(column.key, version) from None
        self._writer.add_message(channel, max(frame_ns, 0), serialized, date_ns, version % 2**32)
        self._progress.step()

    def _add(self, batch: list[Column]) -> None:
        columns = [column for column in batch if self._covers(column.key)]
        rows = [(column, facts, data) for column in columns for facts, data in column.rows()]
        for column, facts, data in sorted(rows, key=lambda row: row[1][_ORDER]):
            if self._span.covers(facts[2]):
                self._add_message(column, facts, data)

    def _report(self, gaps: list[RecordedGap]) -> None:
        gaps = [gap for gap in gaps if not gap.version or self._covers(gap.key)]
        gaps = [gap for gap in gaps if self._span.covers(gap.time_ns)]
        if gaps:
            listed = json.dumps([gap._asdict() for gap in gaps])
            self._writer.add_metadata("snapbus", {"gaps": listed})
            say(
                f"warning: changes are missing in {len(gaps)} places: 'snapbus info' lists the gaps"
            )

    def convert(self, path: str) -> int:
        """Returns the number of messages."""
        self._writer.start("ros2", f"snapbus {_native.version}")
        with self._progress:
            _, cut, gaps = scan(path, None, self._add)
        if cut:
            raise ValueError(f"{cut}; 'snapbus cut' makes a whole recording of the good part")
        if not self._progress.count:
            raise ValueError(f"{path} has no value of those keys in that time")
        for pattern in self._patterns:
            if not any(_matches(pattern, key) for key, _ in self._channels):
                say(f"warning: nothing in that time matches {pattern}")
        self._report(gaps)
        self._writer.finish()  # type: ignore[no-untyped-call]
        return self._progress.count
