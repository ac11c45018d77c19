"""A bus as a read-only mapping."""

from __future__ import annotations

import errno
import functools
import os
from collections.abc import Callable, ItemsView, Iterator, Mapping, ValuesView
from typing import Any, NamedTuple

from . import _native, _values
from ._batches import Batches
from ._feed import Feed, Start
from ._follower import Follower
from ._identity import client_name
from ._in_place import Lender
from ._snapshot import Closing, Sample, Snapshot, following, monotonic
from ._table import Table
from ._watch import Viewers, Watch

_NEWEST, _BY_VERSION, _BY_TIME = range(3)
_HANDLES_KEPT = 1 << 17


class Status(NamedTuple):
    """Facts about a bus and its writer. `size`, `used` and `log_size` are in bytes.

    `writer_release` is the release of the writer's snapbus, as text such as "0.3.0".
    """

    alive: bool
    crashed: bool
    bus_id: int
    generation: int
    writer_pid: int
    size: int
    used: int
    max_slots: int
    slots: int
    epoch: int
    wakes: int
    watches: int
    producers: int
    dropped_frames: int
    refused_frames: int
    saved_generation: int
    saved_time_ns: int
    save_error: int
    wall_offset_ns: int
    lost_frames: int
    dropped_log_lines: int
    log_size: int
    failovers: int
    fencings: int
    writer_release: str


class Reader(Mapping[str, Any], Closing):
    """Maps keys to their newest values. Threads may share it.

    With `lazy`, the bus need not exist yet. With `owner`, it must belong to that user id. A reader
    follows a bus that is removed and created again: `status().bus_id` then changes, and versions
    start again. `snapbus clients` lists its watches and feeds by `name`, or by the script's.
    """

    def __init__(
        self,
        bus: str | None = None,
        *,
        lazy: bool = False,
        owner: int | None = None,
        name: str | None = None,
    ) -> None:
        self._handle = _native.open_reader(
            bus, lazy, -1 if owner is None else owner, client_name(name)
        )
        self._keys: dict[str, _native.Handle] = {}
        self._name = bus or os.environ.get("SNAPBUS_BUS") or "default"
        self._options: dict[str, Any] = {"lazy": lazy, "owner": owner, "name": name}
        self._lender = Lender(self._handle, self._name, -1 if owner is None else owner)

    def close(self) -> None:
        """Frees what it holds. A later call that needs the bus raises ValueError."""
        self._handle.close()
        self._handle.lender = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickling opens the bus of the same name."""
        return functools.partial(type(self), **self._options), (self._name,)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def _read(self, key: str, *query: Any) -> Sample:
        if (handle := self._keys.get(key)) is None:
            if len(self._keys) >= _HANDLES_KEPT:
                self._keys.clear()
            handle = self._keys[key] = _native.open_key(self._handle, key)

        def read() -> Sample:
            try:
                return Sample(key, _native.read(handle, *query))
            except OSError as error:
                if error.errno in (errno.ENOENT, errno.ENODATA):
                    raise KeyError(f"{key}: {error.strerror}") from None
                raise

        return following(self._handle, read)

    def __getitem__(self, key: str) -> Any:
        try:
            return _native.newest_value(self._keys[key])
        except (KeyError, OSError):
            pass
        return self._read(key, _NEWEST, 0).value

    def sample(self, key: str, *, version: int | None = None, at_ns: int | None = None) -> Sample:
        """The newest value with its version and time; or, from the history, another one."""
        if version is not None and at_ns is not None:
            raise ValueError("give a version or a time, not both")
        if version is not None:
            return self._read(key, _BY_VERSION, version)
        return self._read(
            key, *((_NEWEST, 0) if at_ns is None else (_BY_TIME, monotonic("at_ns", at_ns)))
        )

    def read_into(self, key: str, target: Any) -> Sample:
        """Copies the newest value into a writable buffer, which becomes the sample's value.

        An array must have the key's dtype and shape, or be a flat one of bytes. After an exception
        its content is undefined.
        """
        sample = self._read(key, _NEWEST, 0, target)
        _values.check_target(key, sample.type, sample.size, target)
        sample.value = target
        return sample

    def read_in_place(self, key: str, function: Callable[[Any], Any]) -> Sample:
        """Calls `function` with the newest value where it lies in the bus, with no copy.

        It gets a read-only NumPy array, or a memoryview for bytes, text, JSON and types with spans.
        Its result becomes the sample's value. If the writer overwrites the value meanwhile, that
        result or exception is dropped and the function is called again, so it should change
        nothing else. If it keeps or returns a view of the array, this raises BufferError.
        """
        self.status()  # which raises if the reader is closed
        return self._lender.read(key, function)

    def prefault(self, key: str) -> None:
        """Faults in the key's memory, so that its reads take no page fault until it grows."""
        handle = _native.open_key(self._handle, key)
        self._lender.prefault(key)
        following(self._handle, _native.prefault, handle)

    def _copy(self, patterns: tuple[str, ...], values: bool) -> Snapshot:
        snapshot = Snapshot(self._handle, patterns, 0 if values else _native.NO_VALUES)
        snapshot.refresh()
        return snapshot

    def snapshot(self, *patterns: str) -> Snapshot:
        """A consistent copy of the keys that match."""
        return self._copy(patterns, True)

    def table(self, *patterns: str, type: Any = None) -> Table:
        """The keys that match as NumPy arrays. They have one type: this one, if it is given."""
        table = Table(self._handle, patterns, type)
        table.refresh()
        return table

    def feed(
        self, *patterns: str, start: Start = "state", passive: bool = False, log_gaps: bool = True
    ) -> Feed:
        """Every commit of the keys that match, in order.

        It starts with the present "state", from "now", from the "oldest" commit in the log, or
        after the `position` of a commit. A `passive` feed does not count for watched(). With
        `log_gaps`, a commit that has gaps also sends a warning to the logger "snapbus".
        """
        return Feed(self._handle, patterns, start, passive, log_gaps)

    def batches(
        self,
        *patterns: str,
        type: Any,
        max_rows: int = 65536,
        start: Start = "state",
        passive: bool = False,
        log_gaps: bool = True,
    ) -> Batches:
        """As feed(), but the commits that only put values of `type` come as NumPy arrays.

        The type is text or a NumPy dtype. A batch has the commits that are waiting, and ends with
        the commit that brings it to `max_rows`.
        """
        return Batches(self._handle, patterns, type, max_rows, start, passive, log_gaps)

    def follow(self, key: str) -> Follower:
        """Every version of a key, from the oldest in its history."""
        return Follower(self._handle, key)

    def watch(
        self,
        *patterns: str,
        interval: float = 0,
        passive: bool = False,
        stale: bool = False,
        values: bool = True,
        writer: bool = False,
    ) -> Watch:
        """Follows the keys that match, with at most one frame in each `interval`.

        A `passive` watch does not count for watched(). With `stale`, a key that turns stale comes
        in a frame again. Without `values`, each value is None. With `writer`, the first frame has
        `writer_alive`, and so has one for each time that the bus's writer ends or starts.
        """
        flags = passive * _native.PASSIVE | stale * _native.NOTICE_STALE
        flags |= 0 if values else _native.NO_VALUES
        return Watch(self._handle, patterns, flags, interval, writer)

    def viewers(self, *patterns: str) -> Viewers:
        """Tells a writer when watched() may have another answer for the keys that match."""
        return Viewers(self._handle, patterns)

    def status(self) -> Status:
        """The present facts about the bus. Its counters are not one consistent snapshot."""
        return Status(*following(self._handle, _native.status, self._handle))

    def __contains__(self, key: object) -> bool:
        try:
            return isinstance(key, str) and bool(self.sample(key))
        except KeyError:
            return False

    def __iter__(self) -> Iterator[str]:
        with self._copy((), False) as keys:
            return iter(keys)

    def __len__(self) -> int:
        with self._copy((), False) as keys:
            return len(keys)

    def items(self) -> ItemsView[str, Any]:
        """All at one generation, as are values()."""
        with self.snapshot() as snapshot:
            return snapshot.items()

    def values(self) -> ValuesView[Any]:
        """All at one generation."""
        with self.snapshot() as snapshot:
            return snapshot.values()
