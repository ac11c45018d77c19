"""Turns the bytes of a type into Python values and back. The C library says how it is laid out."""

from __future__ import annotations

import builtins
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


class Named(int):
    """A value of an enum that has a name."""

    name: str

    def __repr__(self) -> str:
        return f"<{self.name}: {int(self)}>"

    def __str__(self) -> str:
        return str(int(self))


def _named(names: dict[str, int], number: int) -> int:
    for name, value in names.items():
        if value == number:
            named = Named(number)
            named.name = name
            return named
    return number


def varying(node: _Layout) -> tuple[int, int] | None:
    """Where the array that varies starts, and the size of its elements."""
    kind, size, _, parts, _ = node
    if size or not parts:
        return None
    _, offset, array = parts[-1] if kind == "record" else ("", 0, node)
    return offset, array[3][0][2][1]


def with_length(node: _Layout, length: int) -> _Layout:
    """The layout of those values of a type whose array has this length."""
    kind, _, count, parts, names = node
    if kind == "array":
        return kind, length * parts[0][2][1], length, parts, names
    name, offset, array = parts[-1]
    array = with_length(array, length)
    return kind, offset + array[1], count, [*parts[:-1], (name, offset, array)], names


@functools.lru_cache(1024)
def sized(type: str, size: int) -> _Layout:
    """The layout of a value of this size."""
    node = layout(type)
    if not (tail := varying(node)):
        return node
    length, rest = divmod(size - tail[0], tail[1])
    if length < 0 or rest:
        raise ValueError(f"a value of {size} bytes does not fit the type {type}")
    return with_length(node, length)


@functools.cache
def numpy() -> Any:
    try:
        return importlib.import_module("numpy")
    except ImportError:
        return None


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def _dtype(node: _Layout) -> Any:
    kind, size, count, parts, _ = node
    if kind == "record":
        names, offsets, fields = zip(*parts, strict=True)
        formats = [_dtype(field) for field in fields]
        described = {"names": names, "offsets": offsets, "formats": formats, "itemsize": size}
        # A record whose array varies ends without padding.
        align = size % max(format.alignment for format in formats) == 0
        return numpy().dtype(described, align=align)
    if kind == "array":
        element = _dtype(parts[0][2])
        return numpy().dtype((element.base, (count, *element.shape)))
    return numpy().dtype({"bool": "?", "chars": f"S{size}"}.get(kind, f"{kind}{size}"))


@functools.lru_cache(1024)
def dtype(type: str, size: int = 0) -> Any:
    """The NumPy dtype, with an array's shape as its shape. A type that varies needs the size."""
    return _dtype(sized(type, size))


def unpack(node: _Layout, data: bytes, at: int = 0) -> Any:
    kind, size, count, parts, names = node
    if kind == "record":
        return {name: unpack(field, data, at + offset) for name, offset, field in parts}
    if kind == "array":
        element = parts[0][2]
        return [unpack(element, data, at + index * element[1]) for index in range(count)]
    if kind == "chars":
        return _text(bytes(memoryview(data)[at : at + size]).rstrip(b"\0"))
    return _named(names, struct.unpack_from("=" + _CODES[kind][size], data, at)[0])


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
    if varying(node):
        return type, functools.partial(_decode_varying, type), bool(numpy())
    if node[4]:
        return type, functools.partial(unpack, node), False
    if not size:
        return type, {"bytes": None, "text": _text, "json": json.loads}[kind], False
    if kind in _CODES:
        from_bytes = struct.Struct("=" + _CODES[kind][size]).unpack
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


def is_numpy(value: object) -> bool:
    loaded = sys.modules.get("numpy")
    return loaded is not None and isinstance(value, (loaded.ndarray, loaded.generic))


def _is_float(value: Any) -> bool:
    return isinstance(value, float) or (is_numpy(value) and value.dtype.kind == "f")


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
    return _describe(value.dtype, value.shape) if is_numpy(value) else "json"


def infer_row(rows: Any) -> str:
    return _describe(rows.dtype, rows.shape[1:])


def type_text(type: Any) -> str:
    """The canonical text of a type that is given as text, or as a NumPy dtype or scalar type."""
    if isinstance(type, str):
        return _native.canonical(type)
    loaded = sys.modules.get("numpy")
    is_scalar = loaded and isinstance(type, builtins.type) and issubclass(type, loaded.generic)
    if not loaded or not (is_scalar or isinstance(type, loaded.dtype)):
        raise TypeError(f"a type is a string such as 'f64', or a NumPy dtype, not {type!r}")
    return _native.canonical(_describe(loaded.dtype(type), ()))


def by_name(record: _Layout, value: Any) -> Any:
    """A tuple as a mapping of its fields, in order unless it is a named one. Else the value."""
    if not isinstance(value, tuple):
        return value
    if hasattr(value, "_asdict"):
        return value._asdict()
    names = [name for name, _, _ in record[3]]
    return dict(zip(names, value, strict=True)) if len(value) == len(names) else {}


def _check_record(path: str, record: _Layout, value: Any) -> None:
    if not isinstance(value, tuple | Mapping) and not is_numpy(value):
        fields = ", ".join(name for name, _, _ in record[3])
        raise ValueError(
            f"{path} is a record, which takes a tuple or a dict with exactly the fields {fields}, "
            f"not a value of class {value.__class__.__name__}"
        )


def _pack(node: _Layout, value: Any, data: bytearray, at: int, path: str) -> None:
    kind, size, count, parts, enumerators = node
    _refuse_masked(path, value)
    if enumerators and isinstance(value, str):
        if value not in enumerators:
            raise ValueError(f"{path} is {value!r}, which is none of {', '.join(enumerators)}")
        value = enumerators[value]
    if kind == "record":
        _check_record(path, node, value)
        names = [name for name, _, _ in parts]
        value = by_name(node, value)
        given = value.dtype.names if is_numpy(value) else isinstance(value, Mapping) and value
        if set(given or ()) != set(names):
            raise ValueError(f"{path} needs exactly the fields {', '.join(names)}")
        for name, offset, field in parts:
            _pack(field, value[name], data, at + offset, f"{path}.{name}")
    elif kind == "array" and is_numpy(value) and (cast := _cast(node, value)) is not None:
        data[at : at + size] = memoryview(cast)
    elif kind == "array":
        element = parts[0][2]
        if isinstance(value, str | Mapping) or not hasattr(value, "__len__") or len(value) != count:
            raise ValueError(f"{path} needs a sequence of {count} elements")
        for index, item in enumerate(value):
            _pack(element, item, data, at + index * element[1], f"{path}[{index}]")
    elif is_numpy(value) and value.ndim:
        raise ValueError(f"{path} needs one value, not an array")
    elif kind == "chars":
        text = value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value
        if not isinstance(text, bytes) or len(text) > size:
            raise ValueError(f"{path} needs a string of up to {size} bytes")
        data[at : at + len(text)] = text
    elif kind == "bool" and value not in (False, True):
        raise ValueError(f"{path} needs True or False, not {value!r}")
    elif kind in ("i", "u") and _is_float(value):
        raise ValueError(
            f"{path} is the float {value}, and {kind}{8 * size} cannot hold a float, even a whole "
            "one: convert it with int() or round()"
        )
    else:
        try:
            struct.pack_into("=" + _CODES[kind][size], data, at, value)
        except (struct.error, OverflowError, TypeError):
            raise ValueError(f"{path} is {value!r}, which {kind}{8 * size} cannot hold") from None


def _filled_size(node: _Layout) -> int:
    """The bytes of a value that are not padding."""
    kind, size, count, parts, _ = node
    filled = sum(_filled_size(part) for _, _, part in parts)
    return {"record": filled, "array": count * filled}.get(kind, size)


def _copy_fields(target: Any, source: Any) -> None:
    """NumPy's own copy of a record may take its padding along."""
    if not target.dtype.names:
        target[...] = source
    for name in target.dtype.names or ():
        _copy_fields(target[name], source[name])


def _has_same_parts(given: Any, wanted: Any) -> bool:
    try:
        return _describe(given, ()) == _describe(wanted, ())
    except ValueError:  # it has an empty array
        return False


def _convert(wanted: Any, has_padding: bool, value: Any) -> Any:
    np = numpy()
    if value.shape != wanted.shape or 0 in value.shape:
        return None
    if _has_same_parts(value.dtype, wanted.base):
        if not has_padding:
            return np.ascontiguousarray(value, wanted.base)
        zeroed = np.zeros(wanted.itemsize, "u1").view(wanted.base).reshape(wanted.shape)
        _copy_fields(zeroed, value)
        return zeroed
    if value.dtype.kind not in "iuf" or wanted.base.kind not in "iuf":
        return None
    with np.errstate(all="ignore"):
        cast = np.ascontiguousarray(value, wanted.base)
    if wanted.base.kind == "f":
        return cast if (np.isinf(cast) == np.isinf(value)).all() else None
    return cast if value.dtype.kind != "f" and (cast == value).all() else None


def _cast(node: _Layout, value: Any, type: str | None = None) -> Any:
    """The bytes of a NumPy value in that layout, or None if each element must be checked."""
    wanted, has_padding = _plan_for(type) if type else _plan(node)
    converted = _convert(wanted, has_padding, value)
    return None if converted is None else converted.reshape(-1).view("u1")


def _plan(node: _Layout) -> tuple[Any, bool]:
    return _dtype(node), _filled_size(node) < node[1]


@functools.lru_cache(1024)
def _plan_for(type: str) -> tuple[Any, bool]:
    return _plan(layout(type))


def _length_of(key: str, node: _Layout, value: Any) -> int:
    """That of the value's array that varies."""
    if node[0] == "record":
        _check_record(repr(key), node, value)
    try:
        return len(by_name(node, value)[node[3][-1][0]] if node[0] == "record" else value)
    except (TypeError, LookupError, ValueError):
        part = f"the field {node[3][-1][0]}, as " if node[0] == "record" else ""
        raise ValueError(f"{key!r} needs {part}a sequence") from None


def _as_json(key: str, value: Any) -> Any:
    _refuse_masked("a part of the value", value)
    if not is_numpy(value):
        name = value.__class__.__name__
        raise TypeError(f"{key!r} is stored as JSON, which cannot hold a value of class {name}")
    return value.tolist()


def encode(key: str, type: str, value: Any) -> Any:
    """The value as a buffer. Nothing is rounded into an integer or cut short."""
    node = kind, size, *_ = layout(type)
    _refuse_masked(repr(key), value)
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
    if is_numpy(value) and (cast := _cast(node, value, type if size else None)) is not None:
        return cast
    data = bytearray(node[1])
    _pack(node, value, data, 0, repr(key))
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
    _refuse_masked("the array", rows)
    if not layout(type)[1]:
        return None
    element, has_padding = _plan_for(type)
    whole = numpy().dtype((element.base, (len(rows), *element.shape)))
    converted = _convert(whole, has_padding, rows)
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
