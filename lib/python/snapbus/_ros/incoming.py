"""From a message of ROS to a type and a value of ours. outgoing.py has the way back."""

from __future__ import annotations

import functools
import keyword
from collections.abc import Callable
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

NUMBERS = {f"{u}int{bits}": f"{u or 'i'}{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}
NUMBERS |= {"float32": "f32", "float64": "f64", "bool": "bool"}
_SCALARS = NUMBERS | {"byte": "i8", "char": "u8", "string": "text"}  # as rosbags reads them

Convert = Callable[[Any], Any]


@functools.cache
def standard() -> Any:
    """The messages that come with ROS 2."""
    return get_typestore(Stores.ROS2_JAZZY)


def _same(value: Any) -> Any:
    return value


def _field_name(name: str) -> str:
    """rosbags puts an underscore after Python's keywords."""
    return name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name


def _part(store: Any, node: Any) -> tuple[str, Convert]:
    kind, detail = node
    if kind == Nodetype.BASE and detail[0] not in _SCALARS:
        raise ValueError(f"snapbus has no type for {detail[0]}")
    if kind == Nodetype.BASE:
        return _SCALARS[detail[0]], _same
    if kind == Nodetype.NAME:
        return record_of(store, detail)
    element, convert = _part(store, detail[0])
    type = f"{element}[{detail[1] if kind == Nodetype.ARRAY else ''}]"
    if element in ("u8", "i8"):
        return type, lambda array: array.view(f"{element[0]}1")
    if detail[0][0] == Nodetype.BASE:
        return type, _same
    return type, lambda messages: [*map(convert, messages)]


def record_of(store: Any, name: str) -> tuple[str, Convert]:
    """The message's type, and what turns one of rosbags' objects into a value of that."""
    if name not in store.fielddefs:
        raise ValueError(f"the bag has no definition of {name}")
    fields = [(field, *_part(store, node)) for field, node in store.fielddefs[name][1]]
    text = ",".join(f"{_field_name(field)}:{type}" for field, type, _ in fields)

    def convert(message: Any) -> Any:
        return tuple(to_value(getattr(message, field)) for field, _, to_value in fields)

    return f"{name}{{{text}}}", convert
