"""Values with their versions, and consistent copies of many of them."""

from __future__ import annotations

import errno
import functools
import operator
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self, TypeVar

from . import _messages, _native, _values
from ._identity import Identity, identity_of

if TYPE_CHECKING:
    from ._native import _Sample

T = TypeVar("T")
_WALL_CLOCK_NS = 10**18  # the year 2001, and longer than any machine has been up


def monotonic(name: str, time_ns: int) -> int:
    """Refuses a time that can only be from the wall clock."""
    if operator.index(time_ns) >= _WALL_CLOCK_NS:
        raise ValueError(f"{name} is on the clock of time.monotonic_ns(), not the wall clock")
    return time_ns


def following(reader: _native.Handle, call: Callable[..., T], *arguments: Any) -> T:
    """Makes a call, and again on the new bus if the old one was removed.

    This is the package's only answer to ESTALE. SNAPBUS_FOLLOW cannot replace it, because a reader
    with that flag moves without a sign. Keys and tables remember a type by its first version, which
    on the new bus can stand for another type, so they must be told. And the move must wait for the
    threads that use the old mapping without the GIL. _native.reopen() does both.
    """
    while True:
        try:
            return call(*arguments)
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
        _native.reopen(reader)


class Closing:
    """Closes at the end of a `with` block."""

    _handle: _native.Handle

    def close(self) -> None:
        """Frees what it holds. A later call that needs the bus raises ValueError."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Sample:
    """One version of a key."""

    def __init__(self, key: str, fields: _Sample, max_age_ns: int = 0) -> None:
        self.key = key
        self.type, self._data, self.version, self.generation, self.time_ns = fields[:5]
        self.size, self._stale, self.skipped, self._writer = fields[5:]
        self._max_age_ns = max_age_ns

    @functools.cached_property
    def value(self) -> Any:
        """None in a watch without values."""
        decode = _values.decoder(self.type)[1]
        try:
            return decode(self._data) if decode and self._data is not None else self._data
        except _messages.InvalidValue as error:
            raise error.of(self.key, self.version) from None

    @property
    def stale(self) -> bool:
        """Whether it is older than the key's maximum age: now if in a snapshot, else when read."""
        age_ns = time.monotonic_ns() - self.time_ns if self.time_ns else 0
        return self._stale or 0 < self._max_age_ns < age_ns

    @property
    def writer(self) -> Identity | None:
        """Who has committed this version, or None if that is not known."""
        return identity_of(self._writer)

    def __repr__(self) -> str:
        return f"<Sample {self.key!r}: {self.type}, version {self.version}>"


class _Samples(Mapping[str, Any]):
    def __init__(self, generation: int) -> None:
        self.generation = generation
        self._samples: dict[str, Sample] = {}

    def sample(self, key: str) -> Sample:
        """The key's value with its type, version and time."""
        return self._samples[key]

    def __getitem__(self, key: str) -> Any:
        return self._samples[key].value

    def __contains__(self, key: object) -> bool:
        return key in self._samples

    def __iter__(self) -> Iterator[str]:
        return iter(self._samples)

    def __len__(self) -> int:
        return len(self._samples)


class Frame(_Samples):
    """What changed up to one generation: a mapping of new values, and the keys in `deleted`."""

    def __init__(self, generation: int) -> None:
        super().__init__(generation)
        self.deleted: list[str] = []
        self.writer_alive: bool | None = None  # only in a watch's frame that tells of the writer

    @property
    def stale(self) -> list[str]:
        """Those of its keys that are older than their maximum age."""
        return [key for key, sample in self._samples.items() if sample.stale]

    def __bool__(self) -> bool:
        return bool(self._samples or self.deleted or self.writer_alive is not None)

    def __repr__(self) -> str:
        return f"<Frame {self.generation}: changed {list(self)}, deleted {self.deleted}>"


class Snapshot(_Samples, Closing):
    """A mapping of keys to their values at one generation. Its arrays are read-only."""

    def __init__(self, reader: _native.Handle, patterns: tuple[str, ...], flags: int) -> None:
        super().__init__(0)
        self._reader = reader
        self._handle = _native.open_snapshot(reader, patterns, flags)
        self._changes = 0

    def refresh(self) -> Frame:
        """Moves to the present, copying only what changed, and returns that."""
        # After an exception such as Ctrl-C, the last refresh still has changes to hand over.
        if not self._changes:
            self._changes, self.generation = following(self._reader, _native.refresh, self._handle)
        changes = [_native.change(self._handle, index) for index in range(self._changes)]
        frame = Frame(self.generation)
        for key, fields in changes:
            if fields:
                frame._samples[key] = Sample(key, *fields)
            else:
                frame.deleted.append(key)
        for key in frame.deleted:
            self._samples.pop(key, None)
        self._samples.update(frame._samples)
        self._changes = 0
        return frame
