"""Writing to a bus, as its owner or through snapbusd."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import functools
import inspect
import math
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import CodeType
from typing import Any, NamedTuple, ParamSpec, TypeVar

from . import _fixed, _in_place, _native, _values
from ._bus_types import BusTypes
from ._identity import client_name
from ._snapshot import Closing, monotonic

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Convert = Callable[[str, str | None, Any], tuple[str, Any]]

KEYS_KEPT = 1 << 16
_SLOTS_MOST = KEYS_KEPT * 3 // 2
_RETRY_SECONDS = 0.005


class _Declaration(NamedTuple):
    depth: int = 0
    capacity: int = 0
    max_age_ns: int = 0
    ttl_ns: int = 0

    def after(self, earlier: _Declaration) -> _Declaration:
        """Keeps the earlier options where this declaration gives none."""
        return _Declaration(*(new or old for new, old in zip(self, earlier, strict=True)))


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


@dataclasses.dataclass
class _Batch:
    """The keys of the last update() with an array, which the next will probably have again."""

    keys: tuple[str, ...]
    type: str
    slots: tuple[_native.Handle, ...]
    agrees_with_bus: bool = False


def _handles_a_signal(code: CodeType) -> bool:
    """For the C code that tells a signal handler from the block that it has cut into."""
    handlers = (signal.getsignal(number) for number in signal.valid_signals())
    functions = (getattr(handler, "func", handler) for handler in handlers)
    return any(getattr(function, "__code__", None) is code for function in functions)


def log_failed_close(failure: Exception | str) -> None:
    """For a failure that cannot be raised."""
    import logging  # slow to import, and rarely needed

    logging.getLogger("snapbus").error("closing a writer failed: %s", failure)


@contextlib.contextmanager
def not_masking(in_flight: BaseException | None) -> Iterator[None]:
    """Surrounds the close at the end of a `with` block, which may have raised `in_flight`."""
    try:
        yield
    except Exception as failure:
        if in_flight is None:
            raise
        # Nobody sees the notes of an exception that is caught, of an exit or of a cancellation.
        if failure is not in_flight:
            in_flight.add_note(f"closing the snapbus writer failed too: {failure}")
            log_failed_close(failure)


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
    outside its block on the same thread raises RuntimeError: one by another task or greenlet, by
    the caller of a generator, by a signal handler or by a finalizer.
    """

    def __init__(
        self, handle: _native.Handle, bus: str | None, is_owner: bool, timeout: float | None = None
    ) -> None:
        self._handle = handle
        self._is_owner = is_owner
        self._timeout = math.inf if timeout is None else timeout
        self._bus = BusTypes(bus)
        if not is_owner:
            handle.probe = self._bus.probe
        self._batch: _Batch | None = None
        self._declared_types: dict[str, str] = {}
        self._declared: dict[str, _Declaration] = {}
        self._idle: set[str] = set()  # declared keys that were written, and have lost their slots
        self._idle_on_bus = 0
        self._closed = False

    def close(self) -> None:
        """Waits as flush() does, and raises if a commit was refused or lost. It closes either way.

        It discards an open frame, and makes the calls of other threads raise ValueError.
        """
        self._closed = True
        try:
            _native.finish(self._handle)
        finally:
            self._bus.close()

    def __exit__(self, *exception: Any) -> None:
        with not_masking(exception[1]):
            self.close()

    def frame(self) -> _Frame:
        """Commits the block's changes at one generation, or after an exception none of them."""
        frame = _Frame(self._handle, self)
        frame.writer = self
        return frame

    def _forget_gone_keys(self) -> None:
        """Its cost is spread, however many idle keys stay on the bus."""
        if len(self._idle) < 2 * self._idle_on_bus:
            return
        with contextlib.suppress(FileNotFoundError):
            for key in [*self._idle]:
                if key not in self._slots and not self._bus.find(key):
                    self._declared.pop(key, None)
                    self._declared_types.pop(key, None)
                    self._idle.discard(key)
        self._idle_on_bus = len(self._idle)

    def _drop_oldest_slots(self) -> None:
        self._forget_gone_keys()
        for key in [*self._slots][:-KEYS_KEPT]:
            slot = self._slots.pop(key, None)
            if slot and slot.was_staged and key in self._declared:
                self._idle.add(key)

    def _open_slot(
        self, key: str, type: str | None, options: _Declaration, is_declared: bool
    ) -> _native.Handle:
        self._idle.discard(key)
        if len(self._slots) >= _SLOTS_MOST:
            self._drop_oldest_slots()
        self._batch = None
        yields_to_bus = type and not is_declared and not self._is_owner
        bus_key = self._bus.open_key(key) if yields_to_bus else None
        return _native.declare(self._handle, key, type, bus_key, *options)

    def _slot(self, key: str, type: str | None, old: _native.Handle | None) -> _native.Handle:
        """A slot of this type. `old` is the key's slot from before the type was chosen."""
        if old and old.type == type:
            return old
        options = self._declared.get(key, _Declaration())
        slot = self._open_slot(key, type, options, key in self._declared_types)
        self._replace_slot(key, old, slot)
        return slot

    def _find_on_bus(self, key: str) -> str | None:
        """Waits as a commit would if there is no bus, because the daemon may restore the key."""
        deadline = time.monotonic() + self._timeout
        while True:
            self._check_open()
            try:
                return self._bus.find(key)
            except FileNotFoundError as error:
                if self._is_owner:  # its commit says that the files were deleted
                    return None
                if time.monotonic() >= deadline:
                    raise OSError(errno.ENOTCONN, f"no daemon has come: {error.strerror}") from None
            if self._handle.is_interrupted:
                raise InterruptedError(errno.EINTR, "the wait was interrupted")
            time.sleep(_RETRY_SECONDS)

    def _may_wait_before_commit(self) -> bool:
        """If so, a call that commits must give its values their time before it finds types."""
        self._check_open()
        return not (self._is_owner or _native.has_frame(self._handle) or self._bus.has_bus())

    def _type_of(self, key: str, slot: _native.Handle | None) -> str | None:
        """The declared type, or else that on the bus, or else that of the key's slot."""
        type = self._declared_types.get(key) or self._find_on_bus(key)
        return type or (slot.type if slot else None)

    def _declare(self, key: str, type: str | None, options: _Declaration) -> None:
        type = type or self._declared_types.get(key)
        options = options.after(self._declared.get(key, _Declaration()))
        slot = self._open_slot(key, type or self._present_type(key), options, bool(type))
        if not self._replace_slot(key, self._slots.get(key), slot):
            return self._declare(key, type, options)
        self._declared[key] = options
        if type:
            self._declared_types[key] = type

    def _present_type(self, key: str) -> str | None:
        """As _type_of() for a key that is not declared, but it does not wait for a bus."""
        with contextlib.suppress(FileNotFoundError):
            if type := self._bus.find(key):
                return type
        slot = self._slots.get(key)
        return slot.type if slot else None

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
        """Sets a key's type and how the key is kept. Nothing else changes the type of a key.

        The type is text or a NumPy dtype, and holds for all this writer's later assignments to the
        key. Without a type, only the options are set. An option holds until it is declared again,
        also after the key has expired or was deleted. But the writer forgets a key that is gone
        from the bus, once it has begun over 32,768 other keys since it last wrote that one.
        With `ttl`, the daemon deletes the key when its value is that old. Infinity removes it.
        """
        self._check_open()
        options = declaration_of(depth, capacity, max_age, ttl)
        self._declare(key, None if type is None else _values.type_text(type), options)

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

    def _assign(self, key: str, value: Any, convert: _Convert = _values.convert) -> None:
        """Any assignment that assign.c does not make by itself."""
        try:
            while True:
                slot = self._slots.get(key)
                type = slot.type if slot else None
                if slot and type and _native.state_of_slots((slot,)) != _native.SLOT_OUTDATED:
                    _, data = convert(key, type, value)
                elif self._may_wait_before_commit():
                    return self.put(key, value, time_ns=time.monotonic_ns())
                else:
                    type, data = convert(key, self._type_of(key, slot), value)
                    slot = self._slot(key, type, slot)
                if _native.put(slot, data):
                    return
        except BaseException:
            _native.spoil(self._handle)
            raise

    def set_time(self, time_ns: int) -> None:
        """Gives the puts that follow in this frame a time, in place of that of the commit.

        It is for a value that was old when it came, such as a sensor's. The time is on the clock of
        time.monotonic_ns(). One in the future counts as now, and a key's times never fall.
        """
        self._write(lambda: _native.set_time(self._handle, monotonic("time_ns", time_ns)))

    def put(self, key: str, value: Any, *, time_ns: int) -> None:
        """An assignment after set_time(), in a frame of its own or in the open one."""
        with self.frame():
            self.set_time(time_ns)
            self[key] = value

    def put_in_place(
        self,
        key: str,
        function: Callable[[Any], object],
        *,
        length: int | None = None,
        time_ns: int | None = None,
    ) -> None:
        """Puts a value that `function` writes where it will lie, with no copy for an owner.

        The key is declared, or has a type already. The function gets a NumPy array, or a memoryview
        for bytes and text, and must set all of it. `length` is that of a type that varies.
        `time_ns` is as for set_time(). If the function raises, nothing is committed. If it keeps
        the array, this raises BufferError, and so does the writer until that array is gone.
        """

        def fill(view: Any) -> None:
            function(view)  # whose result may be the view

        with self.frame():
            if time_ns is not None:
                self.set_time(time_ns)
            holder: list[Any] = []
            while True:
                slot = self._slots.get(key)
                type = self._type_of(key, slot)
                if not type:
                    raise TypeError(f"{key!r} has no type yet: call declare() first")
                size = _in_place.size_of(key, type, length)
                try:
                    holder.append(_native.reserve(self._slot(key, type, slot), size))
                    if holder[0] is not None:
                        _in_place.lend(fill, type, size, holder)
                        return
                finally:
                    holder.clear()  # also after a Ctrl-C that came before lend() began

    def _remember_type(self, key: str) -> None:
        slot = self._slots.get(key)
        if key not in self._declared_types and (type := self._present_type(key)):
            self._slot(key, type, slot)

    def _delete(self, pattern: str) -> None:
        """`del writer[pattern]` deletes the keys that match, if any do."""

        def delete() -> None:
            self._check_open()
            # So the next assignment does not depend on how soon the daemon deletes the key.
            if isinstance(pattern, str) and not pattern.endswith("*"):
                self._remember_type(pattern)
            _native.delete(self._handle, pattern)

        self._write(delete)

    def update(self, keys: Any, values: Any = None) -> None:
        """Assigns many keys in one commit: a mapping, or keys and as many values.

        It is fastest for keys of one type, and an array with a row for each.
        """
        may_wait = self._may_wait_before_commit()
        with self.frame():
            if may_wait:
                self.set_time(time.monotonic_ns())
            pairs = pairs_of(keys, values)
            if values is None or not self._put_rows(tuple(keys), values):
                for key, value in pairs:
                    self[key] = value

    def _last_batch(self, keys: tuple[str, ...]) -> _Batch | None:
        """The last batch, if it has these keys and they still have its type."""
        batch = self._batch
        if not batch or batch.keys != keys:
            return None
        if self._bus.may_have_changed() or not batch.agrees_with_bus:
            state = _native.state_of_slots(batch.slots)
            batch.agrees_with_bus = state == _native.SLOT_AGREES
            if state == _native.SLOT_OUTDATED:
                return None
        return batch

    def _new_batch(self, keys: tuple[str, ...], rows: Any) -> _Batch | None:
        """None unless the keys have one type, and the array is of a kind that converts to it."""
        old_slots = [*map(self._slots.get, keys)]
        types = {*map(self._type_of, keys, old_slots)}
        if len(types) != 1:
            return None
        type = types.pop() or _values.infer_row(rows)
        if _values.encode_rows(type, rows[:1]) is None:
            return None
        slots = (self._slot(key, type, old) for key, old in zip(keys, old_slots, strict=True))
        return _Batch(keys, type, tuple(slots))

    def _put_rows(self, keys: tuple[str, ...], rows: Any) -> bool:
        """Returns False if they must be assigned one at a time."""
        if not _fixed.is_numpy(rows) or rows.dtype.kind in "OU":
            return False
        batch = self._last_batch(keys) or self._new_batch(keys, rows)
        self._batch = None
        data = _values.encode_rows(batch.type, rows) if batch else None
        if not batch or data is None or not _native.put_rows(self._handle, batch.slots, data):
            return False
        self._batch = batch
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
        """Whether a connected watch or feed covers this key."""
        if self._is_owner:
            return _native.watched_key(self._handle, key)
        return _native.watched(self._slots.get(key) or self._slot(key, None, None))


def own(
    bus: str | None = None,
    *,
    size: int = 0,
    max_slots: int = 0,
    log_size: int = 0,
    mode: int = 0o600,
    group: int | None = None,
    wake_interval: float | None = None,
    name: str | None = None,
) -> Writer:
    """Creates a bus in this process, or takes over its values in place.

    `log_size` is the number of bytes of recent commits that feeds can read, from 4 KiB to 1 GiB.
    A size of 0 means that of the existing bus, or else the default. Readers know the writer by
    `name`, or else by the name of the script. With a `wake_interval`, a commit wakes nobody and
    makes no system call: a thread wakes the watches once in that time.
    """
    geometry = (
        _unsigned("size", size, 64),
        _unsigned("max_slots", max_slots, 32),
        _unsigned("log_size", log_size, 64),
    )
    access = mode, -1 if group is None else group
    wake_ns = _nanoseconds("wake_interval", wake_interval)
    handle = _native.own(bus, *geometry, *access, wake_ns, client_name(name))
    return Writer(handle, bus, True)


def connect(
    bus: str | None = None,
    *,
    lazy: bool = False,
    timeout: float | None = 10,
    name: str | None = None,
) -> Writer:
    """Connects to snapbusd. Commits are asynchronous, and continue when the daemon restarts.

    Readers know the writer by `name`, or else by the name of the script.
    """
    timeout_ns = -1 if timeout is None else max(1, round(timeout * 1e9))
    return Writer(_native.connect(bus, lazy, timeout_ns, client_name(name)), bus, False, timeout)


def remove(bus: str | None = None) -> None:
    """Removes a bus whose writer has ended."""
    _native.remove(bus)
