"""Values that a function writes or reads where they lie in the bus."""

from __future__ import annotations

import contextlib
import errno
import gc
import inspect
from collections.abc import Callable
from typing import Any

from . import _fixed, _native
from ._snapshot import Sample

_TRIES = 8
_CAN_SUSPEND = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def size_of(key: str, type: str, length: int | None) -> int:
    """`length` is that of the array that varies, or of bytes or text."""
    node = _fixed.layout(type)
    if node[6]:
        raise TypeError(f"{key!r} has spans, so its values cannot be put in place")
    if bool(node[1]) == (length is not None):
        raise TypeError(f"{key!r} is {type}, so it {'takes no' if node[1] else 'needs a'} length")
    if length is None:
        return node[1]
    if not 0 <= length <= 1 << 30:
        raise ValueError(f"length is out of range: {length}")
    return _fixed.with_length(node, length)[1] if _fixed.varying(node) else length


def _view(type: str, size: int, loan: Any) -> Any:
    node = _fixed.layout(type)
    if node[6] or not (node[1] or _fixed.varying(node)) or not _fixed.numpy():
        return memoryview(loan)
    whole = _fixed.dtype(type, size)
    return _fixed.numpy().ndarray(whole.shape, whole.base, loan)


def _drop_locals(first: BaseException) -> None:
    """An exception would keep the function's array for as long as it lives."""
    errors = [first]
    for error in errors:
        if isinstance(error, AttributeError):
            error.obj = None
        step = error.__traceback__
        while step:
            # To clear a generator would end it, and a call that still runs cannot be cleared.
            if not step.tb_frame.f_code.co_flags & _CAN_SUSPEND:
                with contextlib.suppress(RuntimeError):
                    step.tb_frame.clear()
            step = step.tb_next
        errors += [one for one in (error.__cause__, error.__context__) if one and one not in errors]


def lend(function: Callable[[Any], Any], type: str, size: int, holder: list[Any]) -> Any:
    """Calls the function on the loan that `holder` alone has, and ends that loan."""
    try:
        result = function(_view(type, size, holder[0]))
        if _native.is_kept(holder):
            gc.collect()
        if _native.is_kept(holder):
            del result
            raise BufferError("the function has kept or returned a view of the bus: copy that part")
        return result
    except BaseException as error:
        _drop_locals(error)
        raise
    finally:
        holder.clear()


class Lender:
    """A reader of its own, which is replaced and never reopened, so a kept view stays mapped."""

    def __init__(self, beside: _native.Handle, bus: str, owner: int) -> None:
        self._beside = beside
        self._arguments = bus, False, owner

    def _call(self, call: Callable[[_native.Handle], Any], name: str) -> tuple[_native.Handle, Any]:
        while True:
            reader = self._beside.lender or _native.open_reader(*self._arguments)
            self._beside.lender = reader
            try:
                key = _native.open_key(reader, name)
                return key, call(key)
            except FileNotFoundError as error:
                raise KeyError(f"{name}: {error.strerror}") from None
            except OSError as error:
                if error.errno != errno.ESTALE:
                    raise
            self._beside.lender = None

    def prefault(self, name: str) -> None:
        self._call(_native.prefault, name)

    def read(self, name: str, function: Callable[[Any], Any]) -> Sample:
        for _ in range(_TRIES):
            try:
                key, fields = self._call(_native.borrow, name)
            except BlockingIOError:
                continue
            holder = [fields[1]]
            fields = (fields[0], None, *fields[2:])
            sample = Sample(name, fields)
            try:
                sample.value = lend(function, sample.type, sample.size, holder)
            except Exception:
                if _native.is_intact(key):
                    raise
            if _native.is_intact(key):
                return sample
        raise BlockingIOError(
            errno.EAGAIN, f"{name!r} was overwritten during each read: give it a greater depth"
        )
