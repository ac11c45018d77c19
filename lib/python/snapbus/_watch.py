"""Sleeping until keys change, in a thread or in asyncio."""

from __future__ import annotations

import abc
import errno
import select
import time
from collections.abc import AsyncIterator, Iterator
from typing import Generic, TypeVar

from . import _native
from ._snapshot import Closing, Frame, Snapshot, following

_Event = TypeVar("_Event")


class _Events(Closing, Generic[_Event], abc.ABC):
    """Waiting on the descriptor of a watch or a feed."""

    @abc.abstractmethod
    def _pull(self) -> _Event | None:
        """Returns None only after arming the descriptor."""

    def wait(self, timeout: float | None = None) -> _Event:
        """Returns the next event, or raises TimeoutError."""
        deadline = None if timeout is None else time.monotonic() + timeout
        with self._handle as fd:
            poll = select.poll()
            poll.register(fd, select.POLLIN)
            while (event := self._pull()) is None:
                left = None if deadline is None else deadline - time.monotonic()
                if left is not None and left <= 0:
                    raise TimeoutError(errno.ETIMEDOUT, f"no watched key changed in {timeout} s")
                poll.poll(None if left is None else min(left, 3600) * 1000)
        return event

    async def next(self) -> _Event:
        """Returns the next event. Cancelling it loses none."""
        import asyncio  # slow to import, and loaded already if this runs

        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        await asyncio.sleep(0)  # so that a busy bus cannot starve other tasks
        with self._handle as fd:
            loop.add_reader(fd, readable.set)
            try:
                while (event := self._pull()) is None:
                    readable.clear()
                    await readable.wait()
            finally:
                loop.remove_reader(fd)
        return event

    def __iter__(self) -> Iterator[_Event]:
        while True:
            yield self.wait()

    def __aiter__(self) -> AsyncIterator[_Event]:
        return self

    __anext__ = next


class Watch(_Events[Frame]):
    """Yields a Frame for each pull: first the present state, if there is any, and then changes.

    `snapshot` holds every watched key as of the last frame. A watch serves one thread or task at a
    time, but any may close it, which makes a wait raise ValueError.
    """

    def __init__(
        self,
        reader: _native.Handle,
        patterns: tuple[str, ...],
        flags: int,
        interval: float,
        tells_of_writer: bool,
    ) -> None:
        self._reader = reader
        self.snapshot = Snapshot(
            reader, patterns, flags & (_native.NOTICE_STALE | _native.NO_VALUES)
        )
        flags &= ~_native.NO_VALUES
        self._handle = _native.open_watch(reader, patterns, flags, round(interval * 1e9))
        self._behind = tells_of_writer
        self._tells_of_writer = tells_of_writer
        self._writer: tuple[int, int] | None = None  # as last told: bus and epoch, or zeros

    def close(self) -> None:
        self._handle.close()
        self.snapshot.close()

    def _present_writer(self) -> tuple[int, int]:
        try:
            status = following(self._reader, _native.status, self._reader)
        except FileNotFoundError:
            return 0, 0
        alive, bus_id, epoch = status[0], status[2], status[9]
        return (bus_id, epoch) if alive else (0, 0)

    def _next_frame(self) -> Frame:
        # First, so that the frame which tells of a writer's end has its last values.
        writer = self._present_writer() if self._tells_of_writer else None
        try:
            frame = self.snapshot.refresh()
        except FileNotFoundError:  # there is no bus, and the watch will tell of the next
            frame = Frame(self.snapshot.generation)
        if writer != self._writer:
            frame.writer_alive = writer != (0, 0)
            self._writer = writer
        return frame

    def _has_events(self) -> bool:
        try:
            return bool(following(self._reader, _native.events, self._handle))
        except FileNotFoundError:  # the new bus has gone again, which is news of its writer
            return True

    def _pull(self) -> Frame | None:
        while self._behind or self._has_events():
            self._behind = True
            frame = self._next_frame()
            self._behind = False
            if frame:
                return frame
        return None


class Viewers(_Events[bool]):
    """Yields True at first, and then whenever a viewer of its keys may have come or gone."""

    def __init__(self, reader: _native.Handle, patterns: tuple[str, ...]) -> None:
        self._reader = reader
        self._handle = _native.open_watch(reader, patterns, _native.VIEWERS, 0)

    def _pull(self) -> bool | None:
        return bool(following(self._reader, _native.events, self._handle)) or None
