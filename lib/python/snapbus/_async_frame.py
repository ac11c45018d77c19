"""The changes of one commit of an asyncio writer, held until its thread makes them."""

from __future__ import annotations

import copy
import functools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from . import _values
from ._snapshot import monotonic
from ._writer import Writer, pairs_of

if TYPE_CHECKING:
    from ._async_writer import AsyncWriter

Step = Callable[[Writer], object]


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
        self._steps: list[Step] = []
        self._size = 0
        self._types: dict[str, str] = {}
        self._claimed: str | None = None
        self._stands_by = False
        self._is_spoiled = False
        self._has_ended = False
        self._first_put: int | None = None  # its place among the steps
        self._is_dated = False  # set_time() came before that put

    def _add(self, step: Step) -> None:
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
        if self._first_put is None:
            self._first_put = len(self._steps)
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

    def set_time(self, time_ns: int) -> None:
        """As Writer.set_time()."""
        monotonic("time_ns", time_ns)
        self._add(lambda writer: writer.set_time(time_ns))
        self._is_dated |= self._first_put is None

    def expect(self, key: str, version: int) -> None:
        """As Writer.expect()."""
        self._add(lambda writer: writer.expect(key, version))

    def claim(self, pattern: str, **options: Any) -> None:
        """It takes the options of Writer.claim()."""
        self._claimed = pattern
        self._stands_by = bool(options.get("wait"))
        self._add(lambda writer: writer.claim(pattern, **options))

    def release(self, pattern: str) -> None:
        """As Writer.release()."""
        self._add(lambda writer: writer.release(pattern))

    def _end(self) -> None:
        """Its values age from now on, however long they wait in the queue."""
        self._has_ended = True
        if self._first_put is not None and not self._is_dated:
            now_ns = time.monotonic_ns()
            self._steps.insert(self._first_put, lambda writer: writer.set_time(now_ns))

    def _commit(self, writer: Writer) -> None:
        with writer.frame():
            for step in self._steps:
                step(writer)

    async def __aenter__(self) -> Self:
        self._add(lambda _: None)  # which refuses a second use
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._end()
        if exception[0] is not None:
            return
        if self._is_spoiled:
            raise RuntimeError("the frame was aborted, because a part of it failed")
        pattern = self._claimed
        undo = None if pattern is None else functools.partial(Writer.release, pattern=pattern)
        await self._writer._run(self._commit, undo, self._stands_by)
        self._writer._remember(self._types)
