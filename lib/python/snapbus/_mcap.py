"""A recording as MCAP: a channel for each key and type, in JSON with a JSON Schema.

Viewers want a message to be an object, and take no array of arrays. So a value that is no record,
and each row of such an array, becomes {"value": ...}.
"""

from __future__ import annotations

import base64
import importlib
import json
import math
from typing import TYPE_CHECKING, Any, BinaryIO

from . import _fixed, _messages, _native
from ._recording import FACTS, Column, Outcome, scan

if TYPE_CHECKING:
    from ._native import _Layout

_ORDER = [*FACTS].index("order")
_SCHEMAS: dict[str, dict[str, Any]] = {
    "bytes": {"type": "string", "contentEncoding": "base64"},
    "text": {"type": "string"},
    "json": {"type": "object", "properties": {}},
    "chars": {"type": "string"},
    "bool": {"type": "boolean"},
    "u": {"type": "integer"},
    "i": {"type": "integer"},
    "f": {"type": "number"},
}


def _as_object(schema: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": {"value": schema}}


def _schema(node: _Layout) -> dict[str, Any]:
    kind, _, _, parts, names, *_ = node
    if kind == "record":
        return {"type": "object", "properties": {name: _schema(part) for name, _, part in parts}}
    if kind == "array":
        element = _schema(parts[0][2])
        is_nested = element["type"] == "array"
        return {"type": "array", "items": _as_object(element) if is_nested else element}
    if names:
        meanings = ", ".join(f"{number} {name}" for name, number in names.items())
        return _SCHEMAS[kind] | {"description": meanings}
    return _SCHEMAS[kind]


def _plain(value: Any) -> Any:
    """An unpacked value as JSON can hold it."""
    if isinstance(value, dict):
        return {name: _plain(field) for name, field in value.items()}
    if isinstance(value, list):
        return [{"value": _plain(row)} if isinstance(row, list) else _plain(row) for row in value]
    if isinstance(value, str):
        return value.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


def _message(type: str, data: bytes) -> str:
    text = data.decode("utf-8", "backslashreplace") if type in ("text", "json") else ""
    if type == "json":
        try:
            json.loads(text, parse_constant=_refuse)
            return f'{{"value":{text}}}'
        except (ValueError, RecursionError):
            value: Any = text
    elif type == "text":
        value = text
    elif type == "bytes":
        value = base64.b64encode(data).decode()
    elif _fixed.layout(type)[6]:
        value = _plain(_messages.decoder(type, with_arrays=False)(data))
    else:
        value = _plain(_fixed.unpack(_fixed.sized(type, len(data)), data))
    return json.dumps(value if isinstance(value, dict) else {"value": value}, separators=(",", ":"))


class Converter:
    def __init__(self, output: BinaryIO) -> None:
        self._writer = importlib.import_module("mcap.writer").Writer(output)
        self._channels: dict[tuple[str, str], int] = {}
        self.messages = 0

    def _channel(self, key: str, type: str) -> int:
        if (key, type) not in self._channels:
            if len(self._channels) == 0xFFFF:
                raise ValueError("MCAP holds 65,535 channels, and this recording has more keys")
            node = _fixed.layout(type)
            schema = _schema(node) if node[0] == "record" else _as_object(_schema(node))
            number = self._writer.register_schema(key, "jsonschema", json.dumps(schema).encode())
            channel = self._writer.register_channel(key, "json", number, {"snapbus.type": type})
            self._channels[key, type] = channel
        return self._channels[key, type]

    def _add(self, batch: list[Column]) -> None:
        rows = [(facts, column, data) for column in batch for facts, data in column.rows()]
        rows.sort(key=lambda row: row[0][_ORDER])
        for (version, time_ns, frame_ns, *_), column, data in rows:
            try:
                message = _message(column.type, data)
            except _messages.InvalidValue as error:
                raise error.of(column.key, version) from None
            self._writer.add_message(
                self._channel(column.key, column.type),
                log_time=max(frame_ns, 0),
                publish_time=max(time_ns or frame_ns, 0),
                sequence=version % 2**32,
                data=message.encode(),
            )
        self.messages += len(rows)

    def convert(self, path: str) -> Outcome:
        """MCAP can hold neither the deletes nor the gaps of the outcome."""
        self._writer.start(library=f"snapbus {_native.version}")
        outcome = scan(path, None, self._add)
        self._writer.finish()
        return outcome
