"""Reading what the verbs for ROS write."""

import dataclasses
import sys

import numpy
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

SNAPBUS = sys.executable, "-m", "snapbus"


def plain(value):
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        kept = [name for name in names if name == name.lower() and not name.startswith("__")]
        return {name: plain(getattr(value, name)) for name in kept}
    if isinstance(value, list):
        return [*map(plain, value)]
    return value.tolist() if isinstance(value, numpy.ndarray) else value


def decoder(name, definition):
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition, name))
    return lambda data: plain(store.deserialize_cdr(data, name))


def messages_of(bus, path, *flags):
    """Converts a recording, and gives the channel, the record and the value of each message."""
    target = path.with_suffix(".mcap")
    bus.execute(*SNAPBUS, "mcap", path, target, *flags, "--force")
    with target.open("rb") as file:
        found = [*make_reader(file, validate_crcs=True).iter_messages(log_time_order=False)]
    schemas = {schema.id: schema for schema, _, _ in found}
    decoders = {id: decoder(one.name, one.data.decode()) for id, one in schemas.items()}
    return [(channel, one, decoders[schema.id](one.data)) for schema, channel, one in found]


def topics_of(path):
    """The type and the value of each message of each topic."""
    topics = {}
    with AnyReader([path]) as bag:
        for connection, _, data in bag.messages():
            value = plain(bag.deserialize(data, connection.msgtype))
            topics.setdefault(connection.topic, []).append((connection.msgtype, value))
    return topics
