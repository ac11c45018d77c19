"""A producer for asyncio: a thread of its own does all that can wait for the daemon."""

from __future__ import annotations

import atexit
import errno
import functools
import os
import sys
import threading
import weakref
from typing import TYPE_CHECKING, Any, Self

from . import _values, _worker
from ._async_frame import AsyncFrame, Step
from ._writer import KEYS_KEPT, Writer, connect, declaration_of, log_failed_close, not_masking

if TYPE_CHECKING:
    from concurrent.futures import Future

_COMMITS_MOST = 100_000
_BYTES_MOST = 256 << 20
_EXIT_PATIENCE = 2.0

_writers: weakref.WeakSet[AsyncWriter] = weakref.WeakSet()


@atexit.register
def _close_at_exit() -> None:
    """Python has waited for the program's own threads by now."""
    for writer in [*_writers]:
        writer._close_forgotten()
    for worker in [*_worker.running]:
        worker.end()
        if not worker.join(_EXIT_PATIENCE):
            queued = sum(writer._queued for writer in _writers if writer._thread is worker)
            log_failed_close(
                f"no daemon has answered within {_EXIT_PATIENCE:g} s of the exit, so the last"
                f" commits may be lost; queued commits that were dropped: {queued}"
            )


def _close_after_threads() -> None:
    ours = threading.current_thread()
    threading.main_thread().join()
    while others := [
        one
        for one in threading.enumerate()
        if one.is_alive() and not one.daemon and one is not ours
    ]:
        others[0].join()
    _close_at_exit()


@functools.cache
def _watch_for_exit(_pid: int) -> None:
    """A child of multiprocessing runs no exit handlers, but it waits for its threads."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process():
        threading.Thread(target=_close_after_threads, name="snapbus-exit", daemon=False).start()


class AsyncWriter:
    """Made by connect_async(). It never blocks the loop, and its calls take effect in order.

    Assignments, deletions and declarations are queued. Once one has failed, the commits behind it
    are dropped and every call raises, until flush() has reported that. A writer that is never
    closed commits its queue before Python exits, unless no daemon answers for two seconds. It sends
    a failure to the logger "snapbus".
    """

    def __init__(self, writer: Writer, thread: _worker.Worker) -> None:
        self._writer = writer
        self._thread = thread
        self._queued_types: dict[str, list[str]] = {}  # declared, and not yet by the thread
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
        _watch_for_exit(self._pid)

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("the writer is closed")
        if self._pid != os.getpid():
            raise ChildProcessError(errno.ECHILD, "a writer does not work in a forked child")

    def _check(self) -> None:
        self._check_open()
        if self._failure:
            raise self._failure.with_traceback(None)

    def _type_of(self, key: str) -> tuple[str | None, bool]:
        """The key's type as far as it is known without a wait, and whether there is a bus.

        So most values that do not fit raise at once. The thread decides when it commits.
        """
        self._writer._check_open()
        queued = self._queued_types.get(key)
        if declared := queued[0] if queued else self._writer._declared_types.get(key):
            return declared, True
        try:
            return self._writer._bus.find(key) or self._last_types.get(key), True
        except FileNotFoundError:
            return self._last_types.get(key), False

    def _remember(self, types: dict[str, str]) -> None:
        if len(self._last_types) >= 2 * KEYS_KEPT:
            self._last_types.clear()
        self._last_types.update(types)

    def _queue(self, step: Step, size: int = 0) -> None:
        self._check()
        with self._lock:
            if self._queued >= _COMMITS_MOST or self._queued_bytes >= _BYTES_MOST:
                raise BlockingIOError(errno.EAGAIN, "the queue is full: await flush(), and retry")
            self._queued += 1
            self._queued_bytes += size
        self._thread.submit(self._do_queued, step, size)

    def _do_queued(self, step: Step, size: int) -> None:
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

    def _do_awaited(self, step: Step, token: object) -> object:
        with self._lock:
            self._running = token
            self._writer._handle.is_interrupted = token in self._cancelled
        try:
            return step(self._writer)
        finally:
            with self._lock:
                self._running = None
                self._writer._handle.is_interrupted = False

    def _settle(self, future: Future[object], token: object, undo: Step | None) -> None:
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

    async def _await(self, step: Step, undo: Step | None = None, stands_by: bool = False) -> Any:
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

    async def _run(self, step: Step, undo: Step | None = None, stands_by: bool = False) -> Any:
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
        self._queue_frame(frame)

    def _queue_frame(self, frame: AsyncFrame) -> None:
        frame._end()
        self._queue(frame._commit, frame._size)
        self._remember(frame._types)

    def put(self, key: str, value: Any, *, time_ns: int) -> None:
        """Queues one commit, as Writer.put() takes it."""
        self._check()
        frame = AsyncFrame(self)
        frame.set_time(time_ns)
        frame[key] = value
        self._queue_frame(frame)

    def __delitem__(self, pattern: str) -> None:
        self._queue(lambda writer: writer.__delitem__(pattern))

    def declare(self, key: str, type: Any = None, **options: Any) -> None:
        """It takes the options of Writer.declare()."""
        text = None if type is None else _values.type_text(type)
        declaration = declaration_of(**options)
        self._check()
        queued = [text] if text else []  # whose identity tells it from a later declaration
        if queued:
            with self._lock:
                self._queued_types[key] = queued
        self._thread.submit(self._do_declare, key, queued, declaration)

    def _do_declare(self, key: str, queued: list[str], declaration: Any) -> None:
        """It is no commit, so it holds even behind a failure."""
        try:
            self._writer._declare(key, queued[0] if queued else None, declaration)
        except Exception as error:
            self._failure = self._failure or error
        with self._lock:
            if self._queued_types.get(key) is queued:
                del self._queued_types[key]

    def frame(self) -> AsyncFrame:
        """For `async with`, whose end commits it and raises as that of Writer.frame() does."""
        return AsyncFrame(self)

    async def claim(self, pattern: str, **options: Any) -> None:
        """As Writer.claim(). If it is cancelled, this writer ends up without the claim."""
        async with self.frame() as frame:
            frame.claim(pattern, **options)

    async def release(self, pattern: str) -> None:
        """As Writer.release()."""
        await self._run(lambda writer: writer.release(pattern))

    async def renew(self) -> None:
        """As Writer.renew()."""
        await self._run(Writer.renew)

    async def watched(self, key: str) -> bool:
        """As Writer.watched()."""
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

        self._check_open()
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
        self._thread.end()
        return closing

    def _log_failure(self, _: object = None) -> None:
        if self._failure and self._dropped:
            log_failed_close(f"{self._failure}; queued commits that were dropped: {self._dropped}")
        elif self._failure:
            log_failed_close(self._failure)

    def _close_forgotten(self) -> None:
        """Closes a writer whose failure nobody can ask for any more."""
        if not self._closed and self._pid == os.getpid():
            self._start_closing().add_done_callback(self._log_failure)

    def __del__(self) -> None:
        self._close_forgotten()  # each queued call refers to `self`, so none is left

    async def close(self) -> None:
        """Commits all that is queued, waits, and raises as flush() does. It closes either way.

        A claim that stands by ends with InterruptedError. If the close itself is cancelled, the
        thread still finishes it, and logs a failure. Python waits for that at its exit.
        """
        import asyncio

        if self._pid != os.getpid():
            return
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

    thread = _worker.Worker()
    connecting = thread.submit(
        functools.partial(connect, bus, lazy=lazy, timeout=timeout, name=name)
    )
    try:
        return AsyncWriter(await asyncio.wrap_future(connecting), thread)
    except BaseException:
        thread.end()
        raise
