"""From a type and a value of ours to a message of ROS 2, in CDR."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from .. import _fixed, _native, _values
from .incoming import NUMBERS, Convert, record_of, standard

if TYPE_CHECKING:
    from .._native import _Layout

_ROS_NUMBERS = {ours: theirs for theirs, ours in NUMBERS.items()}
_IMAGE = re.compile(r"u8\[(\d+)\]\[(\d+)\](?:\[([34])\])?")
_ENCODINGS = {1: "mono8", 3: "rgb8", 4: "rgba8"}


class Message(NamedTuple):
    """What a key's values are to ROS."""

    name: str
    definition: str
    serialize: Callable[[bytes, int], bytes]
    """It takes a value's bytes, and its date in nanoseconds."""


def _camel(text: str) -> str:
    name = "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", text))
    return name if name[:1].isalpha() else "Value" + name


def _snake(text: str) -> str:
    name = "_".join(re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", text).lower()))
    return name if name[:1].isalpha() else f"field_{name}".rstrip("_")


def _message_name(text: str) -> str:
    *package, last = re.split("[/.]", text.replace("/msg/", "/"))
    return f"{_snake('_'.join(package)) if package else 'snapbus'}/msg/{_camel(last)}"


def _well_formed(text: str | bytes) -> str:
    data = text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text
    return data.decode("utf-8", "backslashreplace")


def _chars(text: str | bytes) -> str:
    return _well_formed(text).partition("\0")[0]


def _flatten(rows: Any, levels: int) -> list[Any]:
    return [cell for row in rows for cell in _flatten(row, levels - 1)] if levels else [rows]


class _Definitions:
    """Those of one message and its parts."""

    def __init__(self, names: dict[str, str]) -> None:
        self.store = get_typestore(Stores.EMPTY)
        self._names = names

    def _register(self, wanted: str, text: str) -> str:
        """Two different definitions never get one name, since viewers go by the name."""
        name, number = wanted, 1
        while self._names.setdefault(name, text) != text:
            number += 1
            name = f"{wanted}{number}"
        self.store.register(get_types_from_msg(text, name))
        return name

    def record(self, name: str, fields: list[tuple[str, _Layout]]) -> tuple[str, Convert]:
        spelt: dict[str, str] = {}
        converters = []
        for field, node in fields:
            ros_field = _snake(field)
            while ros_field in spelt:
                ros_field += "_2"
            spelt[ros_field], convert = self.part(name + _camel(field), node)
            converters.append((field, convert))
        name = self._register(name, "".join(f"{type} {field}\n" for field, type in spelt.items()))
        make = self.store.types[name]
        return name, lambda value: make(*[convert(value[field]) for field, convert in converters])

    def wrapper(self, name: str, node: _Layout) -> tuple[str, Convert]:
        """A message whose one field is the value."""
        name, convert = self.record(name, [("data", node)])
        return name, lambda value: convert({"data": value})

    def _array(self, name: str, node: _Layout) -> tuple[str, Convert]:
        """ROS has no arrays of arrays, so the rows are joined if they have one length."""
        count, element, levels = node[2], node[3][0][2], 1
        while element[0] == "array" and element[2]:
            count, element, levels = count * element[2], element[3][0][2], levels + 1
        needs_wrapper = element[0] in ("array", "bytes")
        type, convert = (self.wrapper if needs_wrapper else self.part)(name, element)
        array = f"{type}[{count or ''}]"
        if type in NUMBERS:
            return array, lambda rows: numpy.ascontiguousarray(rows).reshape(-1)
        return array, lambda rows: [*map(convert, _flatten(rows, levels))]

    def part(self, name: str, node: _Layout) -> tuple[str, Convert]:
        """`name` is for a record that has none of its own."""
        kind, size, _, parts, *_ = node
        if kind == "record":
            own = node[7] and _message_name(node[7])
            return self.record(own or name, [(field, part) for field, _, part in parts])
        if kind == "array":
            return self._array(name, node)
        if kind == "bytes":
            return "uint8[]", lambda data: numpy.frombuffer(data, "u1")
        if kind in ("text", "json", "chars"):
            return "string", _chars if kind == "chars" else _well_formed
        if kind == "bool":
            return "bool", bool
        return _ROS_NUMBERS[f"{kind}{8 * size}"], float if kind == "f" else int


def _standard_definition(name: str) -> str:
    return str(standard().generate_msgdef(name, ros_version=2)[0])


def _is_standard(name: str, type: str) -> bool:
    return (
        name in standard().fielddefs and _native.canonical(record_of(standard(), name)[0]) == type
    )


def _image(key: str, height: int, width: int, channels: int) -> Message:
    name, types = "sensor_msgs/msg/Image", standard().types

    def serialize(data: bytes, date_ns: int) -> bytes:
        stamp = types["builtin_interfaces/msg/Time"](*divmod(date_ns, 10**9))
        header, pixels = types["std_msgs/msg/Header"](stamp, key), numpy.frombuffer(data, "u1")
        form = _ENCODINGS[channels], 0, width * channels
        return bytes(
            standard().serialize_cdr(types[name](header, height, width, *form, pixels), name)
        )

    return Message(name, _standard_definition(name), serialize)


def _name_of_lone(key: str, node: _Layout) -> str:
    kind, size, *_ = node
    if kind in ("text", "json", "chars"):
        return "std_msgs/msg/String"
    if kind in ("bool", "i", "u", "f"):
        word = "bool" if kind == "bool" else _ROS_NUMBERS[f"{kind}{8 * size}"]
        return "std_msgs/msg/" + word.capitalize().replace("Uint", "UInt")
    return f"snapbus/msg/{_camel(key)}"


class Catalog:
    """The messages of one file or server. Keys of one type share theirs."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._messages: dict[str, Message] = {}

    def _make(self, key: str, type: str) -> Message:
        node, definitions = _fixed.layout(type), _Definitions(self._names)
        define = definitions.part if node[0] == "record" else definitions.wrapper
        name, convert = define(_name_of_lone(key, node), node)
        store, is_raw = definitions.store, node[0] in ("json", "chars")

        def serialize(data: bytes, date_ns: int) -> bytes:
            value = bytes(data) if is_raw else _values.decode(type, data)
            return bytes(store.serialize_cdr(convert(value), name))

        # The standard's text also has its constants and bounds, and so its hash.
        if node[7] and _is_standard(node[7], type):
            return Message(node[7], _standard_definition(node[7]), serialize)
        return Message(name, store.generate_msgdef(name, ros_version=2)[0], serialize)

    def message(self, key: str, type: str) -> Message:
        if image := _IMAGE.fullmatch(type):
            return _image(key, *(int(length or 1) for length in image.groups()))
        if type not in self._messages:
            self._messages[type] = self._make(key, type)
        return self._messages[type]
