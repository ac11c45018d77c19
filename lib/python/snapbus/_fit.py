"""Whether a value means the same in another type than the one that it would be given."""

from __future__ import annotations

import math
import numbers
import struct
from typing import TYPE_CHECKING, Any

from . import _values

if TYPE_CHECKING:
    from ._native import _Layout


def _is_bool(value: Any) -> bool:
    return isinstance(value, bool) or (_values.is_numpy(value) and value.dtype.kind == "b")


def _is_exact_array(node: _Layout, array: Any) -> bool:
    kind, size, _, parts, _ = node
    if kind == "array":
        return _is_exact_array(parts[0][2], array)
    if kind == "record":
        return bool(array.dtype.names) and all(
            _is_exact_array(field, array[name]) for name, _, field in parts
        )
    if array.dtype.kind == "O":
        return False
    if kind != "f" or array.dtype.kind == "b":
        return bool((kind == "bool") == (array.dtype.kind == "b"))
    with _values.numpy().errstate(all="ignore"):
        back = array.astype(f"f{size}").astype(array.dtype)
    return bool(((back == array) | (array != array)).all())


def _is_exact(node: _Layout, value: Any) -> bool:
    """The value can be encoded so. That has checked its shape, and the range of each integer."""
    kind, size, _, parts, _ = node
    if _values.is_numpy(value) and value.dtype.kind != "U":
        return _is_exact_array(node, _values.numpy().asarray(value))
    if kind == "record":
        fields = _values.by_name(node, value)
        return all(_is_exact(field, fields[name]) for name, _, field in parts)
    if kind == "array":
        return not isinstance(value, bytes | bytearray) and all(
            _is_exact(parts[0][2], element) for element in value
        )
    if kind == "chars":
        return isinstance(value, str) and not value.endswith("\0")
    if kind != "f" or _is_bool(value):
        return (kind == "bool") == _is_bool(value)
    if not isinstance(value, numbers.Real):
        return False
    code = "f" if size == 4 else "d"
    return math.isnan(value) or bool(struct.unpack(code, struct.pack(code, value))[0] == value)


def encode_exactly(key: str, type: str, value: Any) -> Any:
    """As _values.encode(), but None unless the value fits the type with nothing lost."""
    node = _values.layout(type)
    if node[0] == "bytes" or (node[0] == "json" and _values.is_numpy(value)):
        return None
    try:
        data = _values.encode(key, type, value)
    except (ValueError, TypeError):
        return None
    return data if node[0] in ("text", "json") or _is_exact(node, value) else None


def encode_rows_exactly(type: str, rows: Any) -> Any:
    """The same for an array with a value in each row."""
    data = _values.encode_rows(type, rows)
    return data if data is not None and _is_exact_array(_values.layout(type), rows) else None
