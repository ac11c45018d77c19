"""Many commits of one type as a NumPy array."""

from __future__ import annotations

import importlib
import operator
from collections.abc import MutableMapping, Sequence
from typing import Any

from . import _fixed, _native, _values
from ._commit import Commit, Position
from ._feed import FeedEvents, Start

# This is struct row_head of feed.c.
_HEAD = [("key", "u4"), ("stale", "?"), ("version", "u8"), ("time_ns", "i8"), ("generation", "u8")]


class Batch:
    """The puts of some whole commits, in order, with a row for each put.

    `rows` is a NumPy array that is yours to keep. Its fields are `key`, `stale`, `version`,
    `time_ns`, `generation` and `value`. A row's `key` is an index into `keys`, and has the same
    meaning in every batch of one feed. `position` is that of the last commit.
    """

    def __init__(self, rows: Any, keys: Sequence[str], type: str, position: Position) -> None:
        self.rows = rows
        self.keys = keys
        self.type = type
        self.position = position

    def __len__(self) -> int:
        return len(self.rows)

    def apply(self, state: MutableMapping[str, Any]) -> None:
        """Brings a dict of keys and values to the end of the batch, as Commit.apply() does."""
        numpy = _fixed.numpy()
        newest_first = self.rows[::-1]
        keys, indexes = numpy.unique(newest_first["key"], return_index=True)
        values = newest_first["value"]
        for key, index in zip(keys.tolist(), indexes.tolist(), strict=True):
            state[self.keys[key]] = _values.decode(self.type, values[index : index + 1].tobytes())

    def __repr__(self) -> str:
        return f"<Batch {self.position.generation}: {len(self)} rows of {self.type}>"


class Batches(FeedEvents[Batch | Commit]):
    """A feed that yields a Batch for many commits at a time. Reader.batches() makes it.

    A state comes as a Commit instead, in its place in the order. The same holds for a commit that
    has a gap, a deletion or a value of another type.
    """

    def __init__(
        self,
        reader: _native.Handle,
        patterns: tuple[str, ...],
        type: Any,
        max_rows: int,
        start: Start,
        passive: bool,
        log_gaps: bool,
    ) -> None:
        numpy = importlib.import_module("numpy")
        self._type = _values.type_text(type)
        size = _fixed.layout(self._type)[1]
        if not size or "..." in self._type:
            raise TypeError(f"the rows of a batch have one size, and {self._type} varies")
        if operator.index(max_rows) < 1:
            raise ValueError(f"max_rows must be above 0, not {max_rows}")
        self._dtype = numpy.dtype([*_HEAD, ("value", _fixed.dtype(self._type))], align=True)
        self._keys: list[str] = []
        self._taken: list[tuple[bytearray, int, int]] = []
        key_numbers: dict[str, int] = {}
        self._shape = self._type, size, self._dtype.itemsize, max_rows, self._keys, key_numbers
        super().__init__(reader, patterns, start, passive, log_gaps)

    @property
    def position(self) -> Position | None:
        """As Feed.position."""
        return self._position(bool(self._taken or self._events))

    def _pull(self) -> Batch | Commit | None:
        while not self._taken and not self._events:
            if not self._take(self._take_rows):
                return None
        if not self._taken:
            return self._pull_commit()
        data, bus_id, generation = self._taken[0]
        rows = _fixed.numpy().frombuffer(data, self._dtype)
        batch = Batch(rows, self._keys, self._type, Position(bus_id, generation))
        # Last, so that the batch comes again after Ctrl-C.
        self._taken, self._last_position = self._taken[1:], batch.position
        return batch

    def _take_rows(self, feed: _native.Handle) -> bool:
        """After a move to a new bus this is called again, and may have taken something before."""
        if self._taken or self._events:
            return True
        return _native.take_rows(feed, self._taken, self._events, *self._shape)
