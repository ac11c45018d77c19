"""Turns the bytes of a type into Python values and back. The C library says how it is laid out."""

from __future__ import annotations

import functools
import importlib
import json
import struct
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native

if TYPE_CHECKING:
    from ._native import _Layout

_CODES = {"bool": {1: "?"}, "f": {4: "f", 8: "d"}, "i": {1: "b", 2: "h", 4: "i", 8: "q"}}
_CODES["u"] = {size: code.upper() for size, code in _CODES["i"].items()}

layout = functools.lru_cache(1024)(_native.layout)


@functools.cache
def _numpy() -> Any:
    try:
        return importlib.import_module("numpy")
    except ImportError:
        return None


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def _dtype(node: _Layout) -> Any:
    kind, size, count, parts = node
    if kind == "record":
        names, offsets, fields = zip(*parts, strict=True)
        formats = [_dtype(field) for field in fields]
        return _numpy().dtype(
            {"names": names, "offsets": offsets, "formats": formats, "itemsize": size}, align=True
        )
    if kind == "array":
        element = _dtype(parts[0][2])
        return _numpy().dtype((element.base, (count, *element.shape)))
    return _numpy().dtype({"bool": "?", "chars": f"S{size}"}.get(kind, f"{kind}{size}"))


@functools.lru_cache(1024)
def dtype(type: str) -> Any:
    """The NumPy dtype of a fixed-size type, with an array's shape as its shape."""
    return _dtype(layout(type))


def _unpack(node: _Layout, data: bytes, at: int = 0) -> Any:
    kind, size, count, parts = node
    if kind == "record":
        return {name: _unpack(field, data, at + offset) for name, offset, field in parts}
    if kind == "array":
        element = parts[0][2]
        return [_unpack(element, data, at + index * element[1]) for index in range(count)]
    if kind == "chars":
        return _text(data[at : at + size].rstrip(b"\0"))
    return struct.unpack_from("=" + _CODES[kind][size], data, at)[0]


@functools.lru_cache(1024)
def decoder(type: str) -> tuple[str, Callable[[Any], Any] | None, bool]:
    """The type, what decodes its bytes if anything must, and whether that shares their memory."""
    node = kind, size, _, _ = layout(type)
    if not size:
        return type, {"bytes": None, "text": _text, "json": json.loads}[kind], False
    if kind in _CODES:
        unpack = struct.Struct("=" + _CODES[kind][size]).unpack
        return type, lambda data: unpack(data)[0], False
    if kind == "chars" or not _numpy():
        return type, functools.partial(_unpack, node), False
    array, base, shape = _numpy().ndarray, dtype(type).base, dtype(type).shape
    if kind == "record":
        return type, lambda data: array((), base, data)[()], True
    return type, functools.partial(array, shape, base), True


def _is_numpy(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray | numpy.generic)


def _refuse_masked(path: str, value: object) -> None:
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(value, masked.MaskedArray):
        raise TypeError(f"{path} is a masked array, whose mask would be lost: pass its filled()")


@functools.lru_cache(1024)
def _describe(of: Any, shape: tuple[int, ...]) -> str:
    if 0 in shape:
        raise ValueError("snapbus has no type for an empty array")
    sizes = "".join(f"[{size}]" for size in (*shape, *of.shape))
    of = of.base
    if of.names:
        return (
            "{" + ",".join(f"{name}:{_describe(of[name], ())}" for name in of.names) + "}" + sizes
        )
    if of.kind == "S":
        return f"char{sizes}[{of.itemsize}]"
    if of.kind == "b":
        return "bool" + sizes
    if of.itemsize not in _CODES.get(of.kind, ()):
        raise TypeError(f"snapbus has no type for the dtype {of}")
    return f"{of.kind}{8 * of.itemsize}{sizes}"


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
    return _describe(value.dtype, value.shape) if _is_numpy(value) else "json"


def _pack(node: _Layout, value: Any, data: bytearray, at: int, path: str) -> None:
    kind, size, count, parts = node
    _refuse_masked(path, value)
    if kind == "record":
        names = [name for name, _, _ in parts]
        given = value.dtype.names if _is_numpy(value) else isinstance(value, Mapping) and value
        if set(given or ()) != set(names):
            raise ValueError(f"{path} needs exactly the fields {', '.join(names)}")
        for name, offset, field in parts:
            _pack(field, value[name], data, at + offset, f"{path}.{name}")
    elif kind == "array":
        element = parts[0][2]
        if isinstance(value, str | Mapping) or not hasattr(value, "__len__") or len(value) != count:
            raise ValueError(f"{path} needs a sequence of {count} elements")
        for index, item in enumerate(value):
            _pack(element, item, data, at + index * element[1], f"{path}[{index}]")
    elif kind == "chars":
        text = value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value
        if not isinstance(text, bytes) or len(text) > size:
            raise ValueError(f"{path} needs a string of up to {size} bytes")
        data[at : at + len(text)] = text
    elif kind == "bool" and value not in (False, True):
        raise ValueError(f"{path} needs True or False, not {value!r}")
    else:
        try:
            struct.pack_into("=" + _CODES[kind][size], data, at, value)
        except (struct.error, OverflowError, TypeError):
            raise ValueError(f"{path} is {value!r}, which {kind}{8 * size} cannot hold") from None


def _filled_size(node: _Layout) -> int:
    """The bytes of a value that are not padding."""
    kind, size, count, parts = node
    filled = sum(_filled_size(part) for _, _, part in parts)
    return {"record": filled, "array": count * filled}.get(kind, size)


@functools.lru_cache(1024)
def _has_padding(type: str) -> bool:
    return _filled_size(layout(type)) < layout(type)[1]


def _copy_fields(target: Any, source: Any) -> None:
    """NumPy's own copy of a record may take its padding along."""
    if not target.dtype.names:
        target[...] = source
    for name in target.dtype.names or ():
        _copy_fields(target[name], source[name])


def _cast(type: str, value: Any) -> Any:
    """A NumPy value in the type's layout, or None if it must be checked element by element."""
    numpy, wanted = _numpy(), dtype(type)
    if value.shape != wanted.shape:
        return None
    if infer(value) == type and _has_padding(type):
        zeroed = numpy.zeros(wanted.itemsize, "u1").view(wanted.base).reshape(wanted.shape)
        _copy_fields(zeroed, value)
        return zeroed
    if infer(value) == type:
        return numpy.ascontiguousarray(value, wanted.base)
    if value.dtype.kind not in "iuf" or wanted.base.kind not in "iuf":
        return None
    with numpy.errstate(all="ignore"):
        cast = numpy.ascontiguousarray(value, wanted.base)
    if wanted.base.kind == "f":
        return cast if (numpy.isinf(cast) == numpy.isinf(value)).all() else None
    return cast if value.dtype.kind != "f" and (cast == value).all() else None


def _as_json(value: Any) -> Any:
    _refuse_masked("a part of the value", value)
    if not _is_numpy(value):
        raise TypeError(f"snapbus has no type for {value.__class__.__name__}")
    return value.tolist()


def encode(key: str, type: str, value: Any) -> Any:
    """The value as a buffer. Nothing is rounded into an integer or cut short."""
    node = kind, size, _, _ = layout(type)
    _refuse_masked(repr(key), value)
    if kind == "json":
        compact = (",", ":")
        text = json.dumps(
            value, ensure_ascii=False, allow_nan=False, separators=compact, default=_as_json
        )
        return text.encode()
    if kind == "text":
        if not isinstance(value, str):
            raise TypeError(f"{key!r} is text, and needs a str")
        return value.encode("utf-8", "surrogateescape")
    if kind == "bytes":
        view = memoryview(value)
        return view if view.c_contiguous else view.tobytes()
    if _is_numpy(value) and (cast := _cast(type, value)) is not None:
        return cast.reshape(-1).view("u1")
    data = bytearray(size)
    _pack(node, value, data, 0, repr(key))
    return data


def check_target(key: str, type: str, target: Any) -> None:
    """Raises unless a value of this type, copied into `target`, means the same there."""
    if not _is_numpy(target) or target.dtype == "u1" and target.ndim == 1:
        return
    wanted = dtype(type) if layout(type)[1] else None
    if wanted is None or target.dtype != wanted.base or target.shape != wanted.shape:
        raise TypeError(f"{key!r} is {type}, but the array is {target.dtype}{list(target.shape)}")
