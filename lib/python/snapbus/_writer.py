"""Writing to a bus, as its owner or through snapbusd."""

from __future__ import annotations

import functools
import inspect
import math
import signal
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import CodeType
from typing import Any, NamedTuple, ParamSpec, TypeVar

from . import _native
from ._key_types import KEYS_KEPT, KeyTypes
from ._snapshot import Closing

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class _Declaration(NamedTuple):
    depth: int = 0
    capacity: int = 0
    max_age_ns: int = 0
    ttl_ns: int = 0


def _unsigned(name: str, number: int, bits: int) -> int:
    if not hasattr(number, "__index__"):
        raise TypeError(f"{name} must be an integer, not {number!r}")
    if not 0 <= number < 1 << bits:
        raise ValueError(f"{name} is out of range: {number}")
    return number


def _nanoseconds(name: str, seconds: float | None) -> int:
    """None is 0, which leaves an option as it is, and infinity is -1."""
    if seconds is None:
        return 0
    if not seconds > 0:
        raise ValueError(f"{name} must be above 0, not {seconds}")
    return -1 if math.isinf(seconds) else max(1, round(seconds * 1e9))


def declaration_of(
    depth: int = 0, capacity: int = 0, max_age: float = 0, ttl: float | None = None
) -> _Declaration:
    options = _unsigned("depth", depth, 32), _unsigned("capacity", capacity, 64)
    return _Declaration(*options, round(max_age * 1e9), _nanoseconds("ttl", ttl))


def pairs_of(keys: Any, values: Any) -> Iterable[tuple[str, Any]]:
    """The arguments of update()."""
    if isinstance(keys, str):
        raise TypeError("update() takes a sequence of keys, not one key")
    if values is None:
        return keys.items() if isinstance(keys, Mapping) else keys
    if len(keys) != len(values):
        raise ValueError(f"there are {len(keys)} keys and {len(values)} values")
    return zip(keys, values, strict=True)


class _Batch(NamedTuple):
    """The keys of the last update() with an array, which the next will probably have again."""

    keys: tuple[str, ...]
    shared: tuple[str, bool]
    slots: tuple[_native.Handle, ...]


def _handles_a_signal(code: CodeType) -> bool:
    """For the C code that tells a signal handler from the block that it has cut into."""
    handlers = (signal.getsignal(number) for number in signal.valid_signals())
    functions = (getattr(handler, "func", handler) for handler in handlers)
    return any(getattr(function, "__code__", None) is code for function in functions)


class _Frame(_native.OpenFrame):
    """Its __enter__ and __exit__ are in C, where no exception can cut into them."""

    writer: Writer

    def __call__(self, function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        """As a decorator, it makes each call of the function a frame."""
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise TypeError("its body runs after the call: use `with writer.frame()` inside it")

        @functools.wraps(function)
        def framed(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
            with self.writer.frame():
                return function(*arguments, **keywords)

        return framed


class Writer(_native.Assigner, Closing):
    """Made by own() or connect(). Each assignment and deletion outside a frame is one commit.

    Threads may share it: a frame keeps the others waiting. While a frame is open, a write from
    outside its block on the same thread raises RuntimeError: one by another task, by the caller of
    a generator, or by a signal handler.
    """

    def __init__(self, handle: _native.Handle, bus: str | None, is_owner: bool) -> None:
        self._handle = handle
        self._is_owner = is_owner
        self._types = KeyTypes(bus)
        self._batch: _Batch | None = None
        self._declared: dict[str, _Declaration] = {}
        self._slots: dict[str, tuple[str | None, _native.Handle]] = {}
        self._closed = False
        super().__init__(handle, self._slots)

    def close(self) -> None:
        self._closed = True
        self._handle.close()
        self._types.close()

    def __exit__(self, *exception: object) -> None:
        """Flushes first, so that a frame that the daemon refused does not pass unnoticed."""
        try:
            if exception[0] is None and not self._closed:
                self.flush()
        finally:
            self.close()

    def frame(self) -> _Frame:
        """Commits the block's changes at one generation, or after an exception none of them."""
        frame = _Frame(self._handle, self)
        frame.writer = self
        return frame

    def _open_slot(self, key: str, type: str | None, options: _Declaration) -> _native.Handle:
        slot = _native.declare(self._handle, key, type, key in self._types.declared, *options)
        if len(self._slots) >= KEYS_KEPT:
            self._slots.clear()
        self._batch = None
        self._slots[key] = type, slot
        if type:
            self._types.note(key, type)
        return slot

    def _slot(self, key: str, type: str | None) -> _native.Handle:
        known = self._slots.get(key)
        if known and type in (None, known[0]):
            return known[1]
        return self._open_slot(key, type, self._declared.get(key, _Declaration()))

    def _declare(self, key: str, type: str | None, options: _Declaration) -> None:
        declared = self._types.declared
        before = declared.get(key)
        try:
            if type:
                declared[key] = type
            self._open_slot(key, type, options)
        except BaseException:
            declared.pop(key, None)
            if before:
                declared[key] = before
            raise
        self._declared[key] = options

    def declare(
        self,
        key: str,
        type: Any = None,
        *,
        depth: int = 0,
        capacity: int = 0,
        max_age: float = 0,
        ttl: float | None = None,
    ) -> None:
        """Fixes a key's type, to which its values are then converted, and how it is kept.

        The type is text or a NumPy dtype. Without one, it is the type that the key has, if any.
        With `ttl`, the daemon deletes the key that long after each put. Infinity removes it.
        """
        self._check_open()
        options = declaration_of(depth, capacity, max_age, ttl)
        self._declare(key, self._types.to_declare(key, type), options)

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("the writer is closed")

    def _write(self, write: Callable[..., None], *arguments: Any) -> None:
        """A write that raises also fails the frame that it is in, even if the caller goes on."""
        try:
            write(*arguments)
        except BaseException:
            _native.spoil(self._handle)
            raise

    def _put(self, key: str, type: str, data: Any) -> None:
        _native.put(self._slot(key, type), data)

    def _assign(self, key: str, value: Any) -> None:
        """Any assignment that assign.c does not make by itself."""
        try:
            self._check_open()
            self._put(key, *self._types.encode(key, value))
        except BaseException:
            _native.spoil(self._handle)
            raise

    def _delete(self, pattern: str) -> None:
        """`del writer[pattern]` deletes the keys that match, if any do."""
        self._write(_native.delete, self._handle, pattern)

    def update(self, keys: Any, values: Any = None) -> None:
        """Assigns many keys in one commit: a mapping, or keys and as many values.

        It is fastest for keys of one type, and an array with a row for each.
        """
        with self.frame():
            pairs = pairs_of(keys, values)
            if values is None or not self._put_rows(tuple(keys), values):
                for key, value in pairs:
                    self[key] = value

    def _put_rows(self, keys: Sequence[str], rows: Any) -> bool:
        """Returns False if they must be assigned one at a time."""
        batch = self._batch if self._batch and self._batch.keys == keys else None
        shared = batch.shared if batch else self._types.shared(keys)
        encoded = shared and self._types.encode_rows(shared, rows)
        if not shared or not encoded:
            return False
        type, data = encoded
        if not batch:
            slots = tuple(self._slot(key, type) for key in keys)
            batch = self._batch = _Batch(tuple(keys), (type, shared[1]), slots)
        _native.put_rows(self._handle, batch.slots, data)
        return True

    def expect(self, key: str, version: int) -> None:
        """Makes the frame raise VersionConflict unless the key has this version; 0 for no key."""
        self._write(lambda: _native.expect(self._handle, key, _unsigned("version", version, 64)))

    def claim(
        self,
        pattern: str,
        *,
        take_over: bool = False,
        ephemeral: bool = False,
        wait: bool = False,
        timeout: float | None = None,
        lease: float | None = None,
    ) -> None:
        """Makes this producer the only writer of the keys that match. It comes first in a frame.

        If they are taken it raises Claimed; or with `wait` it stands by, until TimeoutError. The
        keys of an `ephemeral` claim are deleted when it ends. A holder that makes no commit within
        its `lease` is fenced.
        """

        def claim() -> None:
            flags = bool(take_over) * _native.TAKE_OVER | bool(ephemeral) * _native.EPHEMERAL
            timeout_ns = 1 if timeout == 0 else _nanoseconds("timeout", timeout)
            lease_ns = max(0, _nanoseconds("lease", lease))
            _native.claim(self._handle, pattern, flags | wait * _native.WAIT, lease_ns, timeout_ns)

        self._write(claim)

    def release(self, pattern: str) -> None:
        """Ends the claim of exactly this pattern, after the rest of the frame."""
        self._write(_native.release, self._handle, pattern)

    def renew(self) -> None:
        """Renews a lease, with an empty commit. Any other commit does so too."""
        with self.frame():
            pass

    def flush(self, *, durable: bool = False) -> None:
        """Waits until the commits are visible, or in the state file, and raises for a refusal."""
        _native.flush(self._handle, durable)

    def watched(self, key: str) -> bool:
        """Whether a connected watch covers this key."""
        if self._is_owner:
            return _native.watched_key(self._handle, key)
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
    return Writer(_native.own(bus, *geometry, mode, -1 if group is None else group), bus, True)


def connect(bus: str | None = None, *, lazy: bool = False, timeout: float | None = 10) -> Writer:
    """Connects to snapbusd. Commits are asynchronous, and continue when the daemon restarts."""
    timeout_ns = -1 if timeout is None else max(1, round(timeout * 1e9))
    return Writer(_native.connect(bus, lazy, timeout_ns), bus, False)


def remove(bus: str | None = None) -> None:
    """Removes a bus whose writer has ended."""
    _native.remove(bus)
