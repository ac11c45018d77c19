"""Packs and unpacks the parts of a value that have one size. The C library gives their layout."""

from __future__ import annotations

import functools
import importlib
import struct
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _native

if TYPE_CHECKING:
    from ._native import _Layout

CODES = {"bool": {1: "?"}, "f": {4: "f", 8: "d"}, "i": {1: "b", 2: "h", 4: "i", 8: "q"}}
CODES["u"] = {size: code.upper() for size, code in CODES["i"].items()}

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
    kind, size, _, parts, *_ = node
    if size or not parts or node[6]:
        return None
    _, offset, array = parts[-1] if kind == "record" else ("", 0, node)
    return offset, array[3][0][2][1]


def with_length(node: _Layout, length: int) -> _Layout:
    """The layout of those values of a type whose array has this length."""
    kind, _, count, parts, names, *_ = node
    if kind == "array":
        return kind, length * parts[0][2][1], length, parts, names, node[5], 0, node[7]
    name, offset, array = parts[-1]
    array = with_length(array, length)
    return (
        kind,
        offset + array[1],
        count,
        [*parts[:-1], (name, offset, array)],
        names,
        node[5],
        0,
        node[7],
    )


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


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def dtype_of(node: _Layout) -> Any:
    kind, size, count, parts, *_ = node
    if kind == "record":
        names, offsets, fields = zip(*parts, strict=True)
        formats = [dtype_of(field) for field in fields]
        described = {"names": names, "offsets": offsets, "formats": formats, "itemsize": size}
        # A record whose array varies ends without padding.
        align = size % max(format.alignment for format in formats) == 0
        return numpy().dtype(described, align=align)
    if kind == "array":
        element = dtype_of(parts[0][2])
        return numpy().dtype((element.base, (count, *element.shape)))
    return numpy().dtype({"bool": "?", "chars": f"S{size}"}.get(kind, f"{kind}{size}"))


@functools.lru_cache(1024)
def dtype(type: str, size: int = 0) -> Any:
    """The NumPy dtype, with an array's shape as its shape. A type that varies needs the size."""
    return dtype_of(sized(type, size))


def unpack(node: _Layout, data: bytes, at: int = 0) -> Any:
    kind, size, count, parts, names, *_ = node
    if kind == "record":
        return {name: unpack(field, data, at + offset) for name, offset, field in parts}
    if kind == "array":
        element = parts[0][2]
        return [unpack(element, data, at + index * element[1]) for index in range(count)]
    if kind == "chars":
        return to_text(bytes(memoryview(data)[at : at + size]).rstrip(b"\0"))
    return _named(names, struct.unpack_from("=" + CODES[kind][size], data, at)[0])


def is_numpy(value: object) -> bool:
    loaded = sys.modules.get("numpy")
    return loaded is not None and isinstance(value, (loaded.ndarray, loaded.generic))


def _is_float(value: Any) -> bool:
    return isinstance(value, float) or (is_numpy(value) and value.dtype.kind == "f")


def refuse_masked(path: str, value: object) -> None:
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(value, masked.MaskedArray):
        raise TypeError(f"{path} is a masked array, whose mask would be lost: pass its filled()")


@functools.lru_cache(1024)
def describe(of: Any, shape: tuple[int, ...]) -> str:
    if 0 in shape:
        raise ValueError("snapbus has no type for an empty array")
    sizes = "".join(f"[{size}]" for size in (*shape, *of.shape))
    of = of.base
    if of.names:
        return "{" + ",".join(f"{name}:{describe(of[name], ())}" for name in of.names) + "}" + sizes
    if of.kind == "S":
        return f"char{sizes}[{of.itemsize}]"
    if of.kind == "b":
        return "bool" + sizes
    if of.itemsize not in CODES.get(of.kind, ()):
        raise TypeError(f"snapbus has no type for the dtype {of}")
    return f"{of.kind}{8 * of.itemsize}{sizes}"


def by_name(record: _Layout, value: Any) -> Any:
    """A tuple as a mapping of its fields, in order unless it is a named one. Else the value."""
    if not isinstance(value, tuple):
        return value
    if hasattr(value, "_asdict"):
        return value._asdict()
    names = [name for name, _, _ in record[3]]
    return dict(zip(names, value, strict=True)) if len(value) == len(names) else {}


def check_record(path: str, record: _Layout, value: Any) -> None:
    if not isinstance(value, tuple | Mapping) and not is_numpy(value):
        fields = ", ".join(name for name, _, _ in record[3])
        raise ValueError(
            f"{path} is a record, which takes a tuple or a dict with exactly the fields {fields}, "
            f"not a value of class {value.__class__.__name__}"
        )


def fields_of(path: str, record: _Layout, value: Any) -> Any:
    """The value as something that gives each of the record's fields by its name."""
    check_record(path, record, value)
    names = [name for name, _, _ in record[3]]
    value = by_name(record, value)
    given = value.dtype.names if is_numpy(value) else isinstance(value, Mapping) and value
    if set(given or ()) != set(names):
        raise ValueError(f"{path} needs exactly the fields {', '.join(names)}")
    return value


def pack(node: _Layout, value: Any, data: bytearray, at: int, path: str) -> None:
    kind, size, count, parts, enumerators, *_ = node
    refuse_masked(path, value)
    if enumerators and isinstance(value, str):
        if value not in enumerators:
            raise ValueError(f"{path} is {value!r}, which is none of {', '.join(enumerators)}")
        value = enumerators[value]
    if kind == "record":
        value = fields_of(path, node, value)
        for name, offset, field in parts:
            pack(field, value[name], data, at + offset, f"{path}.{name}")
    elif kind == "array" and is_numpy(value) and (cast := cast_array(node, value)) is not None:
        data[at : at + size] = memoryview(cast)
    elif kind == "array":
        element = parts[0][2]
        if isinstance(value, str | Mapping) or not hasattr(value, "__len__") or len(value) != count:
            raise ValueError(f"{path} needs a sequence of {count} elements")
        for index, item in enumerate(value):
            pack(element, item, data, at + index * element[1], f"{path}[{index}]")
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
            struct.pack_into("=" + CODES[kind][size], data, at, value)
        except (struct.error, OverflowError, TypeError):
            raise ValueError(f"{path} is {value!r}, which {kind}{8 * size} cannot hold") from None


def _filled_size(node: _Layout) -> int:
    """The bytes of a value that are not padding."""
    kind, size, count, parts, *_ = node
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
        return describe(given, ()) == describe(wanted, ())
    except ValueError:  # it has an empty array
        return False


def convert_array(wanted: Any, has_padding: bool, value: Any) -> Any:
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


def cast_array(node: _Layout, value: Any, type: str | None = None) -> Any:
    """The bytes of a NumPy value in that layout, or None if each element must be checked."""
    wanted, has_padding = plan_for(type) if type else _plan(node)
    converted = convert_array(wanted, has_padding, value)
    return None if converted is None else converted.reshape(-1).view("u1")


def _plan(node: _Layout) -> tuple[Any, bool]:
    return dtype_of(node), _filled_size(node) < node[1]


@functools.lru_cache(1024)
def plan_for(type: str) -> tuple[Any, bool]:
    return _plan(layout(type))
