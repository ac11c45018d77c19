"""A thread that makes calls in their order.

Unlike a ThreadPoolExecutor, it works after the main thread has ended, and cannot keep Python from
exiting.
"""

from __future__ import annotations

import functools
import os
import queue
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from concurrent.futures import Future

running: set[Worker] = set()
os.register_at_fork(after_in_child=running.clear)


class Worker:
    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]
        self._calls = queue.SimpleQueue()
        self._done = 0
        self._thread = threading.Thread(target=self._run, name="snapbus-writer", daemon=True)
        running.add(self)
        self._thread.start()

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future[Any]:
        from concurrent.futures import Future  # slow to import, and loaded already if this runs

        future: Future[Any] = Future()
        self._calls.put((future, functools.partial(function, *arguments)))
        return future

    def end(self) -> None:
        """The thread ends after the calls so far."""
        self._calls.put(None)

    def join(self, patience: float) -> bool:
        """Waits for its end. Returns False once no call has ended for `patience` seconds."""
        while self._thread.is_alive():
            before = self._done
            self._thread.join(patience)
            if self._done == before and self._thread.is_alive():
                return False
        return True

    def _call_next(self) -> bool:
        """A method of its own, so that a waiting thread refers to nothing of its last call."""
        if (entry := self._calls.get()) is None:
            return False
        future, call = entry
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)
        return True

    def _run(self) -> None:
        while self._call_next():
            self._done += 1
        running.discard(self)
