"""Sleeping until keys change, in a thread or in asyncio."""

from __future__ import annotations

import errno
import select
import time
from collections.abc import AsyncIterator, Iterator

from . import _native
from ._snapshot import Closing, Frame, Snapshot


class Watch(Closing):
    """Yields a Frame for each pull: first the present state, if there is any, and then changes.

    `snapshot` holds every watched key as of the last frame. A watch serves one thread or task at a
    time, but any may close it, which makes a wait raise ValueError.
    """

    def __init__(self, reader: _native.Handle, patterns: tuple[str, ...], interval: float) -> None:
        self._reader = reader
        self.snapshot = Snapshot(reader, patterns, True)
        self._handle = _native.open_watch(reader, patterns, round(interval * 1e9))
        self._behind = False

    def close(self) -> None:
        self._handle.close()
        self.snapshot.close()

    def _pull(self) -> Frame | None:
        """Returns None only after arming the descriptor."""
        while True:
            try:
                self._behind = self._behind or bool(_native.events(self._handle))
                if not self._behind:
                    return None
                frame = self.snapshot.refresh()
                self._behind = False
                if frame:
                    return frame
            except FileNotFoundError:  # there is no bus, and the watch will tell of the next
                self._behind = False
            except OSError as error:
                if error.errno != errno.ESTALE:
                    raise
                self._behind = True

    def wait(self, timeout: float | None = None) -> Frame:
        """Returns the next frame, or raises TimeoutError."""
        deadline = None if timeout is None else time.monotonic() + timeout
        with self._handle as fd:
            poll = select.poll()
            poll.register(fd, select.POLLIN)
            while (frame := self._pull()) is None:
                left = None if deadline is None else deadline - time.monotonic()
                if left is not None and left <= 0:
                    raise TimeoutError(errno.ETIMEDOUT, f"no watched key changed in {timeout} s")
                poll.poll(None if left is None else min(left, 3600) * 1000)
        return frame

    async def next(self) -> Frame:
        """Returns the next frame. Cancelling it loses none."""
        import asyncio  # slow to import, and loaded already if this runs

        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        await asyncio.sleep(0)  # so that a busy bus cannot starve other tasks
        with self._handle as fd:
            loop.add_reader(fd, readable.set)
            try:
                while (frame := self._pull()) is None:
                    readable.clear()
                    await readable.wait()
            finally:
                loop.remove_reader(fd)
        return frame

    def __iter__(self) -> Iterator[Frame]:
        while True:
            yield self.wait()

    def __aiter__(self) -> AsyncIterator[Frame]:
        return self

    __anext__ = next
