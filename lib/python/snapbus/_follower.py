"""Every version of one key."""

from __future__ import annotations

import errno
from typing import TYPE_CHECKING

from . import _native, _values
from ._feed import FeedEvents
from ._snapshot import Sample, following

if TYPE_CHECKING:
    from ._native import _Event, _Sample

_AFTER_VERSION = 3


class Follower(FeedEvents[Sample]):
    """Yields every version of one key in order, from the oldest in its history.

    The versions come from the bus's log, or from the key's history if the log lacks them. A
    sample's `skipped` counts the versions before it that were in neither, and `lost` is their sum.
    """

    def __init__(self, reader: _native.Handle, key: str) -> None:
        self._name = key
        self._key = _native.open_key(reader, key)
        super().__init__(reader, (key,))
        self._version = 0  # the last one that was given or counted as lost
        self._skipped = 0  # versions that were lost before a deletion, and are in no sample yet
        self.lost = 0

    def close(self) -> None:
        """Ends a wait of another thread or task with ValueError."""
        self._handle.close()
        self._key.close()

    def _pull(self) -> Sample | None:
        has_more = True
        while self._events or has_more:
            if not self._events:
                has_more = self._take(_native.take_events, self._events)
            elif sample := self._handle_event(self._events[0]):
                return sample
        return None

    def _handle_event(self, event: _Event) -> Sample | None:
        """The event stays first in the list until all the versions up to its own are given."""
        _, kind, _, fields, version, first_version, bus_id, _, _, gap_start, _ = event
        expected = max(self._version + 1, first_version)
        if fields and version >= expected:
            older = self._from_history(expected, version, bus_id) if version > expected else None
            return self._give(older or fields, expected)
        if kind == _native.EVENT_DELETE and version >= expected:
            self._skipped += version + 1 - expected
            self.lost += version + 1 - expected
            self._version = version
        elif kind == _native.EVENT_GAP and not gap_start:  # the versions of a new bus start again
            self._version = 0
        del self._events[0]
        return None

    def _from_history(self, first: int, end: int, bus_id: int) -> _Sample | None:
        """The oldest version from `first` and before `end` that the history of that bus has."""
        try:
            fields = following(self._reader, _native.read, self._key, _AFTER_VERSION, first - 1)
            present_bus_id = following(self._reader, _native.status, self._reader)[2]
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENODATA, errno.EAGAIN):
                raise
            return None
        return fields if first <= fields[2] < end and present_bus_id == bus_id else None

    def _give(self, fields: _Sample, expected: int) -> Sample:
        sample = Sample(self._name, fields)
        if _values.decoder(sample.type)[2] and isinstance(sample._data, bytes):
            sample._data = bytearray(sample._data)  # an array is the caller's to change
        missing = sample.version - expected
        sample.skipped = self._skipped + missing
        self._version, self._skipped, self.lost = sample.version, 0, self.lost + missing
        return sample
