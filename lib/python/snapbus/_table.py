"""Many keys of one type as NumPy arrays."""

from __future__ import annotations

import importlib
import os
import threading
import time
import weakref
from typing import Any

from . import _fixed, _native, _values
from ._frames import flat_columns
from ._snapshot import Closing, following

_FACTS = [("version", "u8"), ("time_ns", "i8"), ("max_age_ns", "i8")]


_tables: weakref.WeakSet[Table] = weakref.WeakSet()


def _after_fork() -> None:
    """The threads that were refreshing a table do not exist in the child."""
    for table in _tables:
        table._lock = threading.RLock()
        table._is_torn = table._is_behind


os.register_at_fork(after_in_child=_after_fork)


def _read_only(array: Any) -> Any:
    view = array.view()
    view.flags.writeable = False
    return view


class _Rows:
    """What a table shows. It is replaced as a whole when keys come or go."""

    def __init__(self, keys: tuple[str, ...], type: str | None) -> None:
        numpy = importlib.import_module("numpy")
        if type and not _fixed.layout(type)[1]:
            raise TypeError(f"the rows of a table have one size, and {type} varies")
        element = _fixed.dtype(type or "f64")
        self.keys = keys
        self.type = type
        self.values = numpy.zeros(len(keys), element)
        self.facts = numpy.zeros(len(keys), _FACTS)
        self.changed = numpy.zeros(len(keys), "i8")
        self.buffers = [part.reshape(-1).view("u1") for part in (self.values, self.facts)]
        self.buffers.append(self.changed)


class Table(Closing):
    """Keys of one type at one generation, with a row for each in sorted order.

    The arrays are read-only. A refresh changes them in place, unless keys have come or gone or the
    type has changed: then it makes new ones. So take them from the table after each refresh.
    """

    def __init__(self, reader: _native.Handle, patterns: tuple[str, ...], type: Any) -> None:
        wanted = None if type is None else _values.type_text(type)
        self._rows = _Rows((), wanted)
        self._reader = reader
        self._query = patterns, wanted
        self._handle = _native.open_table(reader, *self._query)
        self._is_torn = False
        self._lock = threading.RLock()
        self._is_behind = False
        self.generation = 0
        self.added: list[str] = []
        self.deleted: list[str] = []
        _tables.add(self)

    def __len__(self) -> int:
        return len(self._rows.keys)

    @property
    def keys(self) -> tuple[str, ...]:
        """The keys, sorted."""
        return self._rows.keys

    @property
    def type(self) -> str | None:
        """The type of its keys, or None while that is not known."""
        return self._rows.type

    @property
    def values(self) -> Any:
        """An array with a row for each key."""
        return _read_only(self._rows.values)

    @property
    def versions(self) -> Any:
        """Each row's version."""
        return _read_only(self._rows.facts["version"])

    @property
    def times_ns(self) -> Any:
        """Each row's time."""
        return _read_only(self._rows.facts["time_ns"])

    @property
    def stale(self) -> Any:
        """For each row, whether it is older than its key's maximum age by now."""
        times_ns, max_ages_ns = self._rows.facts["time_ns"], self._rows.facts["max_age_ns"]
        return (max_ages_ns > 0) & (times_ns != 0) & (time.monotonic_ns() - times_ns > max_ages_ns)

    def refresh(self) -> Any:
        """Moves to the present, and returns the numbers of the rows that have a new value.

        `added` and `deleted` list the keys that it found to have come and gone.
        """
        with self._lock:
            if self._is_torn:
                self._handle = _native.open_table(self._reader, *self._query)
                self._is_torn = False
            # After an exception such as Ctrl-C, changes may have gone unreported.
            was_behind, self._is_behind = self._is_behind, True
            while (count := self._catch_up(was_behind)) < 0:
                was_behind = True
            numpy = _fixed.numpy()
            is_every_row = count == len(self)  # which saves the sort
            changed = (
                numpy.arange(count) if is_every_row else numpy.sort(self._rows.changed[:count])
            )
            self._is_behind = False
            return changed

    def _catch_up(self, was_behind: bool) -> int:
        """Returns the number of changed rows, or -1 if it must be called again."""
        old = self._rows
        arguments = self._handle, *old.buffers
        count, is_written, generation = following(self._reader, _native.refresh_table, *arguments)
        if is_written and not was_behind:
            self.generation, self.added, self.deleted = generation, [], []
            return count
        keys, type = _native.sort_table(self._handle)
        new = _Rows(keys, type or old.type)
        count = _native.fill_table(self._handle, *new.buffers)
        if count < 0:
            return count
        if was_behind:
            new.changed[:], count = range(len(keys)), len(keys)
        self.added = sorted({*keys}.difference(old.keys))
        self.deleted = sorted({*old.keys}.difference(keys))
        self._rows, self.generation = new, generation
        return count

    def to_pandas(self) -> Any:
        """A copy as a DataFrame, by key, with a column for each field and each array element."""
        pandas = importlib.import_module("pandas")
        with self._lock:
            columns = dict(flat_columns("", self._rows.values))
            return pandas.DataFrame(columns, pandas.Index(self.keys, name="key"), copy=True)
