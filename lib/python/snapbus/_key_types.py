"""Which type a writer gives each value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import _fit, _native, _values
from ._snapshot import following

KEYS_KEPT = 1 << 17


class KeyTypes:
    """A declared type always holds. Otherwise a key keeps its type if the value fits it exactly.

    The bus is asked for a key's type once. After that, it is the one that this writer last gave.
    """

    def __init__(self, bus: str | None) -> None:
        self._reader = _native.open_reader(bus, True, -1)
        self._known: dict[str, str] = {}
        self.declared: dict[str, str] = {}

    def close(self) -> None:
        self._reader.close()

    def _present(self, key: str) -> str | None:
        if known := self._known.get(key):
            return known
        try:
            return following(self._reader, _native.key_type, _native.open_key(self._reader, key))
        except FileNotFoundError:
            return None

    def note(self, key: str, type: str) -> None:
        if len(self._known) >= KEYS_KEPT:
            self._known.clear()
        self._known[key] = type

    def to_declare(self, key: str, type: Any) -> str | None:
        """The given type's text, or else the key's own, if it has one."""
        if type is None:
            return self.declared.get(key) or self._present(key)
        return _values.type_text(type)

    def encode(self, key: str, value: Any) -> tuple[str, Any]:
        if declared := self.declared.get(key):
            return declared, _values.encode(key, declared, value)
        present = self._present(key)
        try:
            inferred = _values.infer(value)
        except ValueError:  # an empty array, which fits only a type that varies
            if not present or not _values.varying(_values.layout(present)):
                raise
            inferred = present
        if present and present != inferred:
            data = _fit.encode_exactly(key, present, value)
            if data is not None:
                return present, data
        return inferred, _values.encode(key, inferred, value)

    def shared(self, keys: Sequence[str]) -> tuple[str | None, bool] | None:
        """The type that all the keys have, if any, and whether it is declared; None if mixed."""
        kinds = {(self.to_declare(key, None), key in self.declared) for key in keys}
        return kinds.pop() if len(kinds) == 1 else None

    @staticmethod
    def encode_rows(shared: tuple[str | None, bool], rows: Any) -> tuple[str, Any] | None:
        """As encode() for each row. None if they must be taken one at a time."""
        type, is_declared = shared
        if not _values.is_numpy(rows) or rows.dtype.kind in "OU":
            return None
        inferred = _values.infer_row(rows)
        if type is None or is_declared or type == inferred:
            data = _values.encode_rows(type or inferred, rows)
        else:
            data = _fit.encode_rows_exactly(type, rows)
        return None if data is None else (type or inferred, data)
