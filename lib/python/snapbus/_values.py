"""Turns the bytes of a type into Python values and back."""

from __future__ import annotations

import builtins
import functools
import json
import struct
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _messages, _native
from ._fixed import (
    CODES,
    by_name,
    cast_array,
    check_record,
    convert_array,
    describe,
    dtype,
    is_numpy,
    layout,
    numpy,
    pack,
    plan_for,
    refuse_masked,
    sized,
    to_text,
    unpack,
    varying,
    with_length,
)

if TYPE_CHECKING:
    from ._native import _Layout


def _decode_varying(type: str, data: bytes) -> Any:
    if not numpy():
        return unpack(sized(type, len(data)), data)
    whole = dtype(type, len(data))
    array = numpy().ndarray(whole.shape, whole.base, data)
    return array if whole.shape else array[()]


@functools.lru_cache(1024)
def decoder(type: str) -> tuple[str, Callable[[Any], Any] | None, bool]:
    """The type, what decodes its bytes if anything must, and whether that shares their memory."""
    node = kind, size, *_ = layout(type)
    if node[6]:
        return type, _messages.decoder(type, with_arrays=bool(numpy())), bool(numpy())
    if varying(node):
        return type, functools.partial(_decode_varying, type), bool(numpy())
    if node[4]:
        return type, functools.partial(unpack, node), False
    if not size:
        return type, {"bytes": None, "text": to_text, "json": json.loads}[kind], False
    if kind in CODES:
        from_bytes = struct.Struct("=" + CODES[kind][size]).unpack
        return type, lambda data: from_bytes(data)[0], False
    if kind == "chars" or not numpy():
        return type, functools.partial(unpack, node), False
    array, base, shape = numpy().ndarray, dtype(type).base, dtype(type).shape
    if kind == "record":
        return type, lambda data: array((), base, data)[()], True
    return type, functools.partial(array, shape, base), True


def decode(type: str, data: bytes) -> Any:
    _, function, shares_memory = decoder(type)
    if not function:
        return data
    return function(bytearray(data) if shares_memory else data)


def infer(value: Any) -> str:
    if isinstance(value, str):
        return "text"
    if isinstance(value, bytes | bytearray | memoryview):
        return "bytes"
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, int):
        return "i64" if value < 1 << 63 else "u64"
    if isinstance(value, float):
        return "f64"
    return describe(value.dtype, value.shape) if is_numpy(value) else "json"


def infer_row(rows: Any) -> str:
    return describe(rows.dtype, rows.shape[1:])


def type_text(type: Any) -> str:
    """The canonical text of a type that is given as text, or as a NumPy dtype or scalar type."""
    if isinstance(type, str):
        return _native.canonical(type)
    loaded = sys.modules.get("numpy")
    is_scalar = loaded and isinstance(type, builtins.type) and issubclass(type, loaded.generic)
    if not loaded or not (is_scalar or isinstance(type, loaded.dtype)):
        raise TypeError(f"a type is a string such as 'f64', or a NumPy dtype, not {type!r}")
    return _native.canonical(describe(loaded.dtype(type), ()))


def _length_of(key: str, node: _Layout, value: Any) -> int:
    """That of the value's array that varies."""
    if node[0] == "record":
        check_record(repr(key), node, value)
    try:
        return len(by_name(node, value)[node[3][-1][0]] if node[0] == "record" else value)
    except (TypeError, LookupError, ValueError):
        part = f"the field {node[3][-1][0]}, as " if node[0] == "record" else ""
        raise ValueError(f"{key!r} needs {part}a sequence") from None


def _as_json(key: str, value: Any) -> Any:
    refuse_masked("a part of the value", value)
    if not is_numpy(value):
        name = value.__class__.__name__
        raise TypeError(f"{key!r} is stored as JSON, which cannot hold a value of class {name}")
    return value.tolist()


def encode(key: str, type: str, value: Any) -> Any:
    """The value as a buffer. Nothing is rounded into an integer or cut short."""
    node = kind, size, *_ = layout(type)
    refuse_masked(repr(key), value)
    if node[6]:
        return _messages.encode(node, value, repr(key))
    if kind == "json":
        compact = (",", ":")
        default = functools.partial(_as_json, key)
        text = json.dumps(
            value, ensure_ascii=False, allow_nan=False, separators=compact, default=default
        )
        return text.encode()
    if kind == "text":
        if not isinstance(value, str):
            raise TypeError(f"{key!r} is text, and needs a str")
        return value.encode("utf-8", "surrogateescape")
    if kind == "bytes":
        try:
            view = memoryview(value)
        except TypeError:
            raise TypeError(f"{key!r} needs bytes, not {value.__class__.__name__}") from None
        return view if view.c_contiguous else view.tobytes()
    if not size:
        node = with_length(node, _length_of(key, node, value))
    if is_numpy(value) and (cast := cast_array(node, value, type if size else None)) is not None:
        return cast
    data = bytearray(node[1])
    pack(node, value, data, 0, repr(key))
    return data


def convert(key: str, type: str | None, value: Any) -> tuple[str, Any]:
    """An assigned value's type and buffer. `type` is the key's, or None for a new key."""
    if type is None:
        type = infer(value)
        return type, encode(key, type, value)
    try:
        return type, encode(key, type, value)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        advice = f"to change that, call declare({key!r}, TYPE) before the assignment"
        raise kind(f"{error}. The key has the type {type}: {advice}") from None


def encode_rows(type: str, rows: Any) -> Any:
    """The bytes of an array with a value in each row, or None if each must be checked."""
    refuse_masked("the array", rows)
    if not layout(type)[1]:
        return None
    element, has_padding = plan_for(type)
    whole = numpy().dtype((element.base, (len(rows), *element.shape)))
    converted = convert_array(whole, has_padding, rows)
    return None if converted is None else converted.reshape(-1).view("u1")


def check_target(key: str, type: str, size: int, target: Any) -> None:
    """Raises unless a value of this type, copied into `target`, means the same there."""
    if not is_numpy(target) or target.dtype == "u1" and target.ndim == 1:
        return
    node = layout(type)
    wanted = dtype(type, size) if node[1] or varying(node) else None
    # An array that varies may fill only the first rows.
    skipped = int(node[0] == "array" and not node[1] and target.ndim > 0)
    if (
        wanted is None
        or target.dtype != wanted.base
        or target.shape[skipped:] != wanted.shape[skipped:]
    ):
        raise TypeError(f"{key!r} is {type}, but the array is {target.dtype}{list(target.shape)}")
