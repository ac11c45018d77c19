"""Values that have spans. A record is a dict, and an array of parts that vary is a list."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from . import _fixed, _native

if TYPE_CHECKING:
    from ._native import _Layout

_SPAN = struct.Struct("=II")
_Read = Callable[[Any, int], Any]


class InvalidValue(ValueError):
    """Bytes whose spans are wrong."""

    def of(self, key: str, version: int) -> ValueError:
        return ValueError(f"version {version} of {key!r} is not valid for its type: {self}")


def _step(node: _Layout) -> int:
    """The bytes that it takes in its record or array."""
    return node[1] or node[6]


def _elements_reader(element: _Layout, with_arrays: bool) -> Callable[[Any, int, int], Any]:
    if with_arrays and element[1]:
        array, dtype = _fixed.numpy().ndarray, _fixed.dtype_of(element)
        return lambda data, at, count: array((count, *dtype.shape), dtype.base, data, at)
    read, step = _reader(element, with_arrays), _step(element)
    return lambda data, at, count: [read(data, at + index * step) for index in range(count)]


def _read_bytes(data: Any, at: int) -> bytes:
    start, count = _SPAN.unpack_from(data, at)
    return bytes(memoryview(data)[start : start + count])


def _reader(node: _Layout, with_arrays: bool) -> _Read:
    kind, _, count, parts, *_ = node
    if kind == "record":
        fields = [(name, offset, _reader(field, with_arrays)) for name, offset, field in parts]
        return lambda data, at: {name: read(data, at + offset) for name, offset, read in fields}
    if kind == "array":
        read = _elements_reader(parts[0][2], with_arrays)
        if count:
            return lambda data, at: read(data, at, count)
        return lambda data, at: read(data, *_SPAN.unpack_from(data, at))
    if kind == "text":
        return lambda data, at: _fixed.to_text(_read_bytes(data, at))
    return _read_bytes if kind == "bytes" else functools.partial(_fixed.unpack, node)


@functools.lru_cache(1024)
def decoder(type: str, with_arrays: bool) -> Callable[[Any], Any]:
    """With arrays, those whose elements have one size are NumPy's, in the data's memory."""
    parsed, read = _native.open_type(type), _reader(_fixed.layout(type), with_arrays)

    def decode(data: Any) -> Any:
        try:
            _native.check_value(parsed, data)
        except ValueError as error:
            raise InvalidValue(error) from None
        return read(data, 0)

    return decode


def _add_span(data: bytearray, at: int, count: int, align: int) -> int:
    """Returns where the elements start, which is now the end of the data."""
    if count:
        data += bytes(-len(data) % align)
        _SPAN.pack_into(data, at, len(data), count)
    return len(data)


def _add_bytes(value: Any, data: bytearray, at: int, path: str) -> None:
    try:
        view = memoryview(value)
    except TypeError:
        raise TypeError(f"{path} needs bytes, not {value.__class__.__name__}") from None
    _add_span(data, at, view.nbytes, 1)
    data += view if view.c_contiguous else view.tobytes()


def _add_array(node: _Layout, value: Any, data: bytearray, at: int, path: str) -> None:
    count, element = node[2], node[3][0][2]
    is_scalar = _fixed.is_numpy(value) and not value.ndim
    if isinstance(value, str | Mapping) or is_scalar or not hasattr(value, "__len__"):
        raise ValueError(f"{path} needs a sequence")
    if count and len(value) != count:
        raise ValueError(f"{path} needs a sequence of {count} elements")
    if isinstance(value, bytes | bytearray):
        if element[:2] != ("u", 1):
            raise TypeError(f"{path} needs a sequence of its elements, not bytes")
        _add_bytes(value, data, at, path)
        return
    if not count:
        at = _add_span(data, at, len(value), element[5])
        data += bytes(len(value) * _step(element))
    if element[1]:
        _fixed.pack(_fixed.with_length(node, len(value)), value, data, at, path)
        return
    for index, item in enumerate(value):
        _add(element, item, data, at + index * _step(element), f"{path}[{index}]")


def _add(node: _Layout, value: Any, data: bytearray, at: int, path: str) -> None:
    kind, size, _, parts, *_ = node
    _fixed.refuse_masked(path, value)
    if size:
        _fixed.pack(node, value, data, at, path)
    elif kind == "record":
        value = _fixed.fields_of(path, node, value)
        for name, offset, field in parts:
            _add(field, value[name], data, at + offset, f"{path}.{name}")
    elif kind == "array":
        _add_array(node, value, data, at, path)
    elif kind == "bytes":
        _add_bytes(value, data, at, path)
    elif not isinstance(value, str):
        raise TypeError(f"{path} is text, and needs a str")
    elif value:
        _add_bytes(value.encode("utf-8", "surrogateescape"), data, at, path)
        data.append(0)


def encode(node: _Layout, value: Any, path: str) -> bytearray:
    data = bytearray(node[6])
    _add(node, value, data, 0, path)
    return data
