"""Writing to a bus, as its owner or through snapbusd."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from . import _native, _values
from ._snapshot import Closing

_SLOTS_KEPT = 1 << 17


class _Declaration(NamedTuple):
    type: str | None = None
    depth: int = 0
    capacity: int = 0
    max_age_ns: int = 0


def _unsigned(name: str, number: int, bits: int) -> int:
    if not hasattr(number, "__index__"):
        raise TypeError(f"{name} must be an integer, not {number!r}")
    if not 0 <= number < 1 << bits:
        raise ValueError(f"{name} is out of range: {number}")
    return number


class Writer(Closing):
    """Made by own() or connect(). Each assignment and deletion outside a frame is one commit.

    Threads may share it: a frame keeps the others waiting. Do not await inside a frame, because
    another task's writes would join it.
    """

    def __init__(self, handle: _native.Handle) -> None:
        self._handle = handle
        self._declared: dict[str, _Declaration] = {}
        self._slots: dict[str, tuple[str | None, _native.Handle]] = {}
        self._lock = threading.RLock()  # guards all of this object, and the library's open frame
        self._depth = 0
        self._spoiled = self._closed = False

    def close(self) -> None:
        self._closed = True
        self._handle.close()

    def __exit__(self, *exception: object) -> None:
        """Flushes first, so that a frame that the daemon refused does not pass unnoticed."""
        try:
            if exception[0] is None and not self._closed:
                self.flush()
        finally:
            self.close()

    @contextlib.contextmanager
    def frame(self) -> Iterator[Self]:
        """Commits the block's changes at one generation, or after an exception none of them."""
        with self._lock:
            self._depth += 1
            try:
                yield self
                if self._depth == 1 and self._spoiled:
                    raise RuntimeError("the frame was aborted, because a part of it failed")
                if self._depth == 1:
                    _native.commit(self._handle)
            except BaseException:
                self._spoiled = True
                raise
            finally:
                self._depth -= 1
                if self._depth == 0 and self._spoiled:
                    self._spoiled = False
                    _native.abort(self._handle)

    def _slot(self, key: str, type: str | None) -> _native.Handle:
        known = self._slots.get(key)
        if known and type in (None, known[0]):
            return known[1]
        if len(self._slots) >= _SLOTS_KEPT:
            self._slots.clear()
        options = self._declared.get(key, _Declaration())[1:]
        self._slots[key] = type, _native.declare(self._handle, key, type, *options)
        return self._slots[key][1]

    def declare(
        self,
        key: str,
        type: str | None = None,
        *,
        depth: int = 0,
        capacity: int = 0,
        max_age: float = 0,
    ) -> None:
        """Fixes a key's type, to which its values are then converted, or how it is kept."""
        if not isinstance(type, str | None):
            raise TypeError(f"a type is a string such as 'f64', not {type!r}")
        options = _unsigned("depth", depth, 32), _unsigned("capacity", capacity, 64)
        declaration = _Declaration(type, *options, round(max_age * 1e9))
        with self._lock:
            self._slots[key] = type, _native.declare(self._handle, key, *declaration)
            self._declared[key] = declaration

    def _infer(self, key: str, value: Any) -> str:
        """A 0 among floats must not change the type under the key's readers."""
        type = _values.infer(value)
        known = self._slots.get(key)
        if known and known[0] == "f64" and type == "i64" and abs(int(value)) <= 1 << 53:
            return "f64"
        return type

    def __setitem__(self, key: str, value: Any) -> None:
        declared = self._declared.get(key)
        with self.frame():
            type = declared and declared.type or self._infer(key, value)
            data = _values.encode(key, type, value)
            _native.stage(self._slot(key, type), data)

    def __delitem__(self, pattern: str) -> None:
        """Deletes the keys that match, if any do."""
        with self.frame():
            _native.delete(self._handle, pattern)

    def expect(self, key: str, version: int) -> None:
        """Makes the frame raise VersionConflict unless the key has this version; 0 for no key."""
        with self.frame():
            _native.expect(self._handle, key, _unsigned("version", version, 64))

    def claim(self, pattern: str, *, take_over: bool = False) -> None:
        """Makes this producer the only writer of the keys that match. It comes first in a frame."""
        with self.frame():
            _native.claim(self._handle, pattern, take_over)

    def flush(self, *, durable: bool = False) -> None:
        """Waits until the commits are visible, or in the state file, and raises for a refusal."""
        with self._lock:
            _native.flush(self._handle, durable)

    def watched(self, key: str) -> bool:
        """Whether a connected watch covers this key."""
        with self._lock:
            return _native.watched(self._slot(key, None))


def own(
    bus: str | None = None,
    *,
    size: int = 0,
    max_slots: int = 0,
    mode: int = 0o600,
    group: int | None = None,
) -> Writer:
    """Creates a bus in this process, or takes over its values in place."""
    geometry = _unsigned("size", size, 64), _unsigned("max_slots", max_slots, 32)
    return Writer(_native.own(bus, *geometry, mode, -1 if group is None else group))


def connect(bus: str | None = None, *, lazy: bool = False, timeout: float | None = 10) -> Writer:
    """Connects to snapbusd. Commits are asynchronous, and carry on when the daemon restarts."""
    timeout_ns = -1 if timeout is None else max(1, round(timeout * 1e9))
    return Writer(_native.connect(bus, lazy, timeout_ns))


def remove(bus: str | None = None) -> None:
    """Removes a bus whose writer has ended."""
    _native.remove(bus)
