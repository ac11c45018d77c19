"""A recording's versions as NumPy arrays."""

from __future__ import annotations

import collections
import functools
import importlib
import itertools
import os
import struct
import tempfile
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from . import _fixed, _frames, _messages, _values

# As struct facts in playback.c.
FACTS = {
    "version": "Q",
    "time_ns": "q",
    "frame_ns": "q",
    "skipped": "Q",
    "size": "I",
    "order": "I",
    "follows_gap": "Q",
}
_KEPT_BYTES = 256 << 20


class Column(NamedTuple):
    """Some versions of one key, of one type."""

    key: str
    type: str
    facts: bytes
    values: bytes

    def rows(self) -> Iterator[tuple[tuple[int, ...], bytes]]:
        at = 0
        for facts in struct.iter_unpack("".join(FACTS.values()), self.facts):
            yield facts, self.values[at : at + facts[4]]
            at += facts[4]


class RecordedGap(NamedTuple):
    """Changes that a recording lacks, just before the frame of `time_ns`."""

    time_ns: int
    key: str
    """A key, or the pattern of all the keys of a bus."""
    version: int
    """The one version of `key` that is lost, or 0 if whole commits are."""
    from_generation: int
    """0 if the bus has become another one."""
    to_generation: int


class Outcome(NamedTuple):
    deletes: int
    cut: str | None
    gaps: list[RecordedGap]


def playback() -> Any:
    """The native module for recordings. It is loaded only when it is needed."""
    return importlib.import_module("snapbus._playback")


def scan(
    path: str | os.PathLike[str], key: str | None, take: Callable[[list[Column]], None]
) -> Outcome:
    """Hands over the file in batches."""
    deletes, cut, gaps = playback().scan(
        os.fsencode(path), key, lambda batch: take([*itertools.starmap(Column, batch)])
    )
    return Outcome(deletes, cut, [*itertools.starmap(RecordedGap, gaps)])


class _Spill:
    """The columns of a whole recording, in a temporary file where each names the one before it."""

    _HEAD = struct.Struct("qIQQ")

    def __init__(self, path: str) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as this object
        weakref.finalize(self, self._file.close)
        self._last: dict[str, int] = {}
        scan(path, None, self._add)
        self._file.flush()

    def _add(self, batch: list[Column]) -> None:
        for key, type, facts, values in batch:
            parts = type.encode(), facts, values
            head = self._HEAD.pack(self._last.get(key, -1), *map(len, parts))
            self._last[key] = self._file.tell()
            self._file.writelines((head, *parts))

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, offset)

    def columns(self, key: str) -> list[Column]:
        found = []
        offset = self._last.get(key, -1)
        while offset >= 0:
            before, *sizes = self._HEAD.unpack(self._read(offset, self._HEAD.size))
            starts = itertools.accumulate(sizes, initial=offset + self._HEAD.size)
            type, facts, values = map(self._read, starts, sizes)
            found.append(Column(key, type.decode(), facts, values))
            offset = before
        return found[::-1]


class Series:
    """Every recorded version of one key, the oldest first. Times are on the wall clock.

    `gaps` is true for each version before which others may be missing, and `skipped` counts those.
    """

    def __init__(self, columns: list[Column]) -> None:
        self._numpy = importlib.import_module("numpy")
        self._columns = columns
        self.key = columns[0].key
        self.types = tuple(dict.fromkeys(column.type for column in columns))
        data = bytearray().join(column.facts for column in columns)
        facts = self._numpy.frombuffer(data, [*FACTS.items()])
        self.versions = facts["version"].copy()
        self.times_ns = self._numpy.where(facts["time_ns"], facts["time_ns"], facts["frame_ns"])
        self.skipped = facts["skipped"].copy()
        self.gaps = facts["follows_gap"].astype(bool)

    def __len__(self) -> int:
        return len(self.versions)

    def __repr__(self) -> str:
        return f"<Series {self.key!r}: {len(self)} versions>"

    @functools.cached_property
    def values(self) -> Any:
        """An array with a row for each version; of objects if their size or type varies."""
        if len(self.types) == 1 and _fixed.layout(self.types[0])[1]:
            data = bytearray().join(column.values for column in self._columns)
            return self._numpy.frombuffer(data, _fixed.dtype(self.types[0]))
        objects = self._numpy.empty(len(self), object)
        rows = ((column.type, data) for column in self._columns for _, data in column.rows())
        for index, (type, row) in enumerate(rows):
            try:
                objects[index] = _values.decode(type, row)
            except _messages.InvalidValue as error:
                raise error.of(self.key, self.versions[index]) from None
        return objects

    def to_pandas(self) -> Any:
        """A DataFrame by time in UTC, with a column for each field and array element, and "gap"."""
        pandas = importlib.import_module("pandas")
        if len(self.types) > 1:
            runs = itertools.groupby(self._columns, lambda column: column.type)
            return _frames.join([Series([*run]).to_pandas() for _, run in runs])
        index = pandas.to_datetime(self.times_ns, unit="ns", utc=True).rename("time")
        node = _fixed.layout(self.types[0])
        if node[1]:
            fields = _frames.flat_columns("", self.values)
        else:
            rows = [data for column in self._columns for _, data in column.rows()]
            fields = _frames.varying_columns("", node, rows, 0, self.values)
        columns = {".gap" if name == "gap" else name: column for name, column in fields}
        return pandas.DataFrame(columns | {"gap": self.gaps}, index, copy=True)


class Recording(Mapping[str, Series]):
    """The keys of a recording, each with all its versions.

    Opening reads and checks the whole file. If its values take over 256 MiB, none is kept. The
    first key that you ask for is then read by another pass, and for a second key the whole
    recording is sorted into a temporary file. A cut file gives a warning, and sets `is_cut`. `gaps`
    lists what the recorder has lost.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.abspath(path)
        self._columns: dict[str, list[Column]] = {}
        self._facts_sizes: collections.Counter[str] = collections.Counter()
        self._bytes = 0
        self._has_read_a_key = False
        self._spill: _Spill | None = None
        _, cut, self.gaps = scan(path, None, self._keep)
        self.is_cut = cut is not None
        if cut:
            warnings.warn(f"{cut}; it is good up to the cut", stacklevel=2)

    def _keep(self, batch: list[Column]) -> None:
        was_kept = self._bytes <= _KEPT_BYTES
        for column in batch:
            self._bytes += len(column.facts) + len(column.values)
            self._facts_sizes[column.key] += len(column.facts)
            columns = self._columns.setdefault(column.key, [])
            if was_kept:
                columns.append(column)
        if was_kept and self._bytes > _KEPT_BYTES:
            self._columns = {key: [] for key in self._columns}

    def _read(self, key: str) -> list[Column]:
        if self._has_read_a_key:
            self._spill = self._spill or _Spill(self._path)
            return self._spill.columns(key)
        self._has_read_a_key = True
        columns: list[Column] = []
        scan(self._path, key, columns.extend)
        return columns

    def __getitem__(self, key: str) -> Series:
        columns = self._columns[key] or self._read(key)
        if sum(len(column.facts) for column in columns) < self._facts_sizes[key]:
            raise OSError(f"{self._path} has changed since it was opened")
        return Series(columns)

    def __contains__(self, key: object) -> bool:
        return key in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._columns))

    def __len__(self) -> int:
        return len(self._columns)
