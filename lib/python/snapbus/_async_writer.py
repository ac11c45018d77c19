"""A producer for asyncio: a thread of its own does all that can wait for the daemon."""

from __future__ import annotations

import atexit
import copy
import errno
import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from . import _values
from ._writer import (
    KEYS_KEPT,
    Writer,
    connect,
    declaration_of,
    log_failed_close,
    not_masking,
    pairs_of,
)

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_COMMITS_MOST = 100_000
_BYTES_MOST = 256 << 20

_Step = Callable[[Writer], object]

_writers: weakref.WeakSet[AsyncWriter] = weakref.WeakSet()


@atexit.register
def _close_forgotten_writers() -> None:
    """Python has waited for their threads by now, so their queues are empty."""
    for writer in [*_writers]:
        writer._close_forgotten()


class _Held(NamedTuple):
    """An assigned value that waits in the queue. Meanwhile its key can get another type."""

    type: str
    data: bytes
    original: tuple[Any, ...]  # holds the value, if `data` says less than the value did

    @classmethod
    def of(cls, key: str, known_type: str | None, value: Any) -> _Held:
        type, data = _values.convert(key, known_type, value)
        if isinstance(value, str | int | float):
            return cls(type, bytes(data), (value,))
        # JSON has no tuples, and the numbers of an enum have other names in another type.
        if (type == "json" and not known_type) or "(" in type:
            return cls(type, bytes(data), (copy.deepcopy(value),))
        return cls(type, bytes(data), ())

    @staticmethod
    def convert(key: str, type: str | None, held: _Held) -> tuple[str, Any]:
        if type in (None, held.type):
            return held.type, held.data
        value = held.original[0] if held.original else _values.decode(held.type, held.data)
        return _values.convert(key, type, value)


class AsyncFrame:
    """The changes of one commit. It holds them until the end of its `async with` block."""

    def __init__(self, writer: AsyncWriter) -> None:
        self._writer = writer
        self._steps: list[_Step] = []
        self._size = 0
        self._types: dict[str, str] = {}
        self._claimed: str | None = None
        self._stands_by = False
        self._is_spoiled = False
        self._has_ended = False

    def _add(self, step: _Step) -> None:
        if self._has_ended:
            raise RuntimeError("the frame has ended")
        self._steps.append(step)

    def __setitem__(self, key: str, value: Any) -> None:
        self.update([(key, value)])

    def _put(self, key: str, value: Any) -> None:
        type, has_bus = self._writer._type_of(key)
        held = _Held.of(key, type or self._types.get(key), value)
        if has_bus:
            self._types[key] = held.type
        self._size += len(held.data)
        self._add(lambda writer: writer._assign(key, held, _Held.convert))

    def update(self, keys: Any, values: Any = None) -> None:
        """As Writer.update(), but a row at a time."""
        try:
            for key, value in pairs_of(keys, values):
                self._put(key, value)
        except BaseException:
            self._is_spoiled = True
            raise

    def __delitem__(self, pattern: str) -> None:
        self._add(lambda writer: writer.__delitem__(pattern))

    def expect(self, key: str, version: int) -> None:
        self._add(lambda writer: writer.expect(key, version))

    def claim(self, pattern: str, **options: Any) -> None:
        """It takes the options of Writer.claim()."""
        self._claimed = pattern
        self._stands_by = bool(options.get("wait"))
        self._add(lambda writer: writer.claim(pattern, **options))

    def release(self, pattern: str) -> None:
        self._add(lambda writer: writer.release(pattern))

    def _commit(self, writer: Writer) -> None:
        with writer.frame():
            for step in self._steps:
                step(writer)

    async def __aenter__(self) -> Self:
        self._add(lambda _: None)  # which refuses a second use
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._has_ended = True
        if exception[0] is not None:
            return
        if self._is_spoiled:
            raise RuntimeError("the frame was aborted, because a part of it failed")
        pattern = self._claimed
        undo = None if pattern is None else functools.partial(Writer.release, pattern=pattern)
        await self._writer._run(self._commit, undo, self._stands_by)
        self._writer._remember(self._types)


class AsyncWriter:
    """Made by connect_async(). It never blocks the loop, and its calls take effect in order.

    Assignments, deletions and declarations are queued. Once one has failed, the commits behind it
    are dropped and every call raises, until flush() has reported that. A writer that is never
    closed commits its queue before Python exits, and sends a failure to the logger "snapbus".
    """

    def __init__(self, writer: Writer, thread: ThreadPoolExecutor) -> None:
        self._writer = writer
        self._thread = thread
        self._declared_types: dict[str, str] = {}
        self._last_types: dict[str, str] = {}
        self._closed = False
        self._closing: Future[None] | None = None
        self._standbys: set[object] = set()
        self._lock = threading.Lock()  # for the fields below, which the thread changes too
        self._queued = 0
        self._queued_bytes = 0
        self._failure: Exception | None = None
        self._dropped = 0  # the queued commits that the failure has kept from the daemon
        self._running: object = None
        self._cancelled: set[object] = set()
        self._pid = os.getpid()
        _writers.add(self)

    def _check(self) -> None:
        if self._closed:
            raise ValueError("the writer is closed")
        if self._failure:
            raise self._failure.with_traceback(None)

    def _type_of(self, key: str) -> tuple[str | None, bool]:
        """The key's type as far as it is known without a wait, and whether there is a bus.

        So most values that do not fit raise at once. The thread decides when it commits.
        """
        self._writer._check_open()
        if declared := self._declared_types.get(key):
            return declared, True
        try:
            return self._writer._bus.find(key) or self._last_types.get(key), True
        except FileNotFoundError:
            return self._last_types.get(key), False

    def _remember(self, types: dict[str, str]) -> None:
        if len(self._last_types) >= KEYS_KEPT:
            self._last_types.clear()
        self._last_types.update(types)

    def _queue(self, step: _Step, size: int = 0) -> None:
        self._check()
        with self._lock:
            if self._queued >= _COMMITS_MOST or self._queued_bytes >= _BYTES_MOST:
                raise BlockingIOError(errno.EAGAIN, "the queue is full: await flush(), and retry")
            self._queued += 1
            self._queued_bytes += size
        self._thread.submit(self._do_queued, step, size)

    def _do_queued(self, step: _Step, size: int) -> None:
        is_dropped = True
        try:
            if not self._failure:
                step(self._writer)
                is_dropped = False
        except Exception as error:
            self._failure = error.with_traceback(None)  # whose frames would keep `self` alive
        with self._lock:
            self._dropped += is_dropped
            self._queued -= 1
            self._queued_bytes -= size

    def _do_awaited(self, step: _Step, token: object) -> object:
        with self._lock:
            self._running = token
            self._writer._handle.is_interrupted = token in self._cancelled
        try:
            return step(self._writer)
        finally:
            with self._lock:
                self._running = None
                self._writer._handle.is_interrupted = False

    def _settle(self, future: Future[object], token: object, undo: _Step | None) -> None:
        """On the thread, after a call whose task was cancelled."""
        with self._lock:
            self._cancelled.discard(token)
        if not undo or future.cancelled():
            return
        # An interrupted claim may have been granted all the same.
        for step in (Writer.flush, undo):
            try:
                step(self._writer)
            except OSError as error:
                if step is not undo or error.errno != errno.ENOENT:
                    self._failure = self._failure or error

    def _interrupt(self, token: object) -> None:
        with self._lock:
            self._cancelled.add(token)
            if self._running is token:
                self._writer._handle.is_interrupted = True

    async def _await(self, step: _Step, undo: _Step | None = None, stands_by: bool = False) -> Any:
        import asyncio  # slow to import, and loaded already if this runs

        token = object()
        future = self._thread.submit(self._do_awaited, step, token)
        if stands_by:
            self._standbys.add(token)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            if not future.cancel() and not self._closed:
                self._interrupt(token)
                self._thread.submit(self._settle, future, token, undo)
            raise
        finally:
            self._standbys.discard(token)

    async def _run(self, step: _Step, undo: _Step | None = None, stands_by: bool = False) -> Any:
        def unless_failed(writer: Writer) -> object:
            if self._failure:
                raise self._failure.with_traceback(None)
            return step(writer)

        self._check()
        return await self._await(unless_failed, undo, stands_by)

    def __setitem__(self, key: str, value: Any) -> None:
        self.update([(key, value)])

    def update(self, keys: Any, values: Any = None) -> None:
        """Queues one commit, as Writer.update() takes it."""
        self._check()
        frame = AsyncFrame(self)
        frame.update(keys, values)
        self._queue(frame._commit, frame._size)
        self._remember(frame._types)

    def __delitem__(self, pattern: str) -> None:
        self._queue(lambda writer: writer.__delitem__(pattern))

    def declare(self, key: str, type: Any = None, **options: Any) -> None:
        """It takes the options of Writer.declare()."""
        text = None if type is None else _values.type_text(type)
        declaration = declaration_of(**options)
        self._check()
        if text:
            self._declared_types[key] = text
        self._thread.submit(self._do_declare, key, text, declaration)

    def _do_declare(self, key: str, text: str | None, declaration: Any) -> None:
        """It is no commit, so it holds even behind a failure."""
        try:
            self._writer._declare(key, text, declaration)
        except Exception as error:
            self._failure = self._failure or error
            self._declared_types.pop(key, None)

    def frame(self) -> AsyncFrame:
        """For `async with`, whose end commits it and raises as that of Writer.frame() does."""
        return AsyncFrame(self)

    async def claim(self, pattern: str, **options: Any) -> None:
        """As Writer.claim(). If it is cancelled, this writer ends up without the claim."""
        async with self.frame() as frame:
            frame.claim(pattern, **options)

    async def release(self, pattern: str) -> None:
        await self._run(lambda writer: writer.release(pattern))

    async def renew(self) -> None:
        await self._run(Writer.renew)

    async def watched(self, key: str) -> bool:
        return bool(await self._run(lambda writer: writer.watched(key)))

    async def flush(self, *, durable: bool = False) -> None:
        """Waits until the commits are visible, or in the state file, and raises for a failure."""

        def flush(writer: Writer) -> Exception | None:
            try:
                writer.flush(durable=durable)
            except (InterruptedError, TimeoutError):
                if not self._failure:
                    raise
            except OSError as error:
                self._failure = self._failure or error
            return self._failure

        if self._closed:
            raise ValueError("the writer is closed")
        # The failure stays until all that was queued has been dropped, and if this is cancelled.
        failure = await self._await(flush)
        if failure:
            if not self._closed:
                await self._await(lambda _: None)
            if self._failure is failure and not self._closed:
                self._failure, self._dropped = None, 0
            raise failure.with_traceback(None)

    def _close_writer(self) -> None:
        try:
            self._writer.close()
        except Exception as error:
            self._failure = self._failure or error

    def _do_close(self, closing: Future[None]) -> None:
        try:
            self._close_writer()
        finally:
            closing.set_result(None)

    def _start_closing(self) -> Future[None]:
        from concurrent.futures import Future

        self._closed = True
        for token in self._standbys:  # which could keep the queue waiting for ever
            self._interrupt(token)
        closing: Future[None] = Future()
        closing.set_running_or_notify_cancel()  # so that it cannot be cancelled
        self._thread.submit(self._do_close, closing)
        self._thread.shutdown(wait=False)
        return closing

    def _log_failure(self, _: object = None) -> None:
        if self._failure and self._dropped:
            log_failed_close(f"{self._failure}; queued commits that were dropped: {self._dropped}")
        elif self._failure:
            log_failed_close(self._failure)

    def _close_forgotten(self) -> None:
        """Closes a writer whose queue is empty, and whose failure nobody can ask for any more."""
        if self._closed or self._pid != os.getpid():
            return
        self._closed = True
        self._close_writer()
        self._log_failure()

    def __del__(self) -> None:
        self._close_forgotten()  # each queued call refers to `self`, so none is left

    async def close(self) -> None:
        """Commits all that is queued, waits, and raises as flush() does. It closes either way.

        A claim that stands by ends with InterruptedError. If the close itself is cancelled, the
        thread still finishes it, and logs a failure. Python does not exit before that.
        """
        import asyncio

        self._closing = self._closing or self._start_closing()
        try:
            await asyncio.wrap_future(self._closing)
        except asyncio.CancelledError:
            self._closing.add_done_callback(self._log_failure)
            raise
        failure, self._failure = self._failure, None
        if failure:
            raise failure.with_traceback(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: Any) -> None:
        with not_masking(exception[1]):
            await self.close()


async def connect_async(
    bus: str | None = None,
    *,
    lazy: bool = False,
    timeout: float | None = 10,
    name: str | None = None,
) -> AsyncWriter:
    """As connect(), for asyncio."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    thread = ThreadPoolExecutor(1, "snapbus-writer")
    connecting = thread.submit(connect, bus, lazy=lazy, timeout=timeout, name=name)
    try:
        return AsyncWriter(await asyncio.wrap_future(connecting), thread)
    except BaseException:
        thread.shutdown(wait=False)
        raise
