"""A writer's view of the types that the keys have on the bus."""

from __future__ import annotations

from . import _native
from ._snapshot import following


class BusTypes:
    def __init__(self, bus: str | None) -> None:
        self._reader = _native.open_reader(bus, True, -1)
        # Any one key will do, because only the facts about the whole bus are used.
        self._snapshot = _native.open_snapshot(self._reader, ("-",), _native.NO_VALUES)
        self.probe = self.open_key("-")

    def close(self) -> None:
        self._reader.close()

    def open_key(self, key: str) -> _native.Handle:
        return _native.open_key(self._reader, key)

    def find(self, key: str) -> str | None:
        """None if the key has no value. It raises FileNotFoundError if there is no bus."""
        return following(self._reader, _native.key_type, self.open_key(key))

    def has_bus(self) -> bool:
        try:
            following(self._reader, _native.key_type, self.probe)
        except FileNotFoundError:
            return False
        return True

    def may_have_changed(self) -> bool:
        """If not, each key that the bus had at the last call still has the same type."""
        return _native.has_lost_keys(self._snapshot)
