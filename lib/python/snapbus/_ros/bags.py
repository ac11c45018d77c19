"""Reading the bags of ROS 1 and ROS 2."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mcap.stream_reader import StreamReader
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import MessageDefinitionFormat
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)

from .. import _native, _values
from .._console import say
from .._importing import Put
from .incoming import record_of, standard


def _store_of(connection: Any) -> Any:
    """Each topic has its own, so that one bad definition does not cost the others their types."""
    form, text = connection.msgdef.format, connection.msgdef.data
    if form == MessageDefinitionFormat.NONE:
        return standard()
    store = get_typestore(Stores.EMPTY)
    if form == MessageDefinitionFormat.MSG:
        store.register(get_types_from_msg(text, connection.msgtype))
        return store
    parts = filter(str.strip, re.split("={80}\nIDL: .*\n", text))
    store.register({name: one for part in parts for name, one in get_types_from_idl(part).items()})
    return store


def _typed(connection: Any, is_ros1: bool) -> tuple[str, Callable[[bytes], Any]]:
    encoding = "cdr" if is_ros1 else connection.ext.serialization_format
    if encoding != "cdr":
        raise ValueError(f"its encoding is {encoding}")
    store = _store_of(connection)
    text, convert = record_of(store, connection.msgtype)
    type = _native.canonical(text)
    parse = store.deserialize_ros1 if is_ros1 else store.deserialize_cdr
    return type, lambda data: _values.encode(
        connection.topic, type, convert(parse(data, connection.msgtype))
    )


def _topic(connection: Any, is_ros1: bool) -> tuple[str, Callable[[bytes], Any]]:
    """The type of a topic, and what turns a message's bytes into those of a value."""
    try:
        return _typed(connection, is_ros1)
    except (ValueError, TypesysError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        say(f"the topic {connection.topic} is kept as bytes: {cause:.200}")
        return "bytes", bytes


def _verify_checksums(path: Path) -> None:
    """rosbags does not."""
    for part in sorted(path.glob("*.mcap")) if path.is_dir() else [path]:
        if part.suffix == ".mcap":
            with part.open("rb") as file:
                for _ in StreamReader(file, validate_crcs=True).records:
                    pass


def _puts(path: Path) -> Iterator[Put]:
    is_ros1 = path.suffix == ".bag"
    with (rosbag1 if is_ros1 else rosbag2).Reader(path) as bag:
        _verify_checksums(path)
        topics = {connection.id: _topic(connection, is_ros1) for connection in bag.connections}
        count = 0
        for connection, date_ns, data in bag.messages():
            type, convert = topics[connection.id]
            count += 1
            yield Put(connection.topic.removeprefix("/"), type, convert(data), date_ns)
        if count < bag.message_count:
            raise ValueError(f"it lists {bag.message_count} messages, and has only {count}")


def read_bag(path: Path) -> Iterator[Put]:
    """The bag's messages, in the order of their times."""
    try:
        yield from _puts(path)
    except (OSError, MemoryError):
        raise
    except Exception as error:  # each library for a format or a compression has its own
        cause = str(error) or type(error).__name__
        raise ValueError(f"{path} is cut short, damaged or no bag: {cause:.300}") from None
