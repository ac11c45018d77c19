"""A table in CSV as the versions of one record."""

from __future__ import annotations

import csv
import dataclasses
import importlib
import re
import unicodedata
import warnings
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from . import _native, _values
from ._importing import Put
from ._span import UNITS_NS

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?", re.ASCII)
_INTEGER = re.compile(r"[-+]?\d{1,20}", re.ASCII)
_OTHER_FLOAT = re.compile(r"[-+]?(?:nan|inf|infinity)|", re.IGNORECASE)
_STARTS_AS_A_NUMBER = re.compile(r"\W*\d")
_BOOLS = {"true": True, "false": False}


@dataclasses.dataclass
class Options:
    key: str
    time: str
    time_unit: str | None
    decimal: str
    texts: list[str]


def field_name(heading: str) -> str:
    """ "Gyroscope X (deg/s)" gives gyroscope_x_deg_s."""
    plain = unicodedata.normalize("NFKD", heading.casefold().replace("μ", "u"))
    name = "_".join(re.findall("[a-z0-9]+", re.sub("[\u0300-\u036f]", "", plain)))
    return name if name[:1].isalpha() else f"column_{name}".rstrip("_")


def _read(path: Path) -> dict[str, dict[int, str]]:
    """The cells of each field, by the number of their row."""
    pandas = importlib.import_module("pandas")
    try:
        with warnings.catch_warnings(action="error", category=pandas.errors.ParserWarning):
            table = pandas.read_csv(
                path,
                sep=None,
                engine="python",
                header=None,
                dtype=str,
                keep_default_na=False,
                encoding="utf-8-sig",
            )
    except UnicodeError:
        raise ValueError("it is not UTF-8: save it as that") from None
    except (csv.Error, pandas.errors.ParserError, pandas.errors.ParserWarning) as error:
        raise ValueError(f"it needs one line of headings, and rows as wide: {error}") from None
    rows = [row for row in table.itertuples(index=False) if any(str(cell).strip() for cell in row)]
    columns: dict[str, dict[int, str]] = {}
    for column in zip(*rows, strict=True):
        for number, cell in enumerate(column, 1):
            if not isinstance(cell, str):
                raise ValueError(f"row {number} is too short, as if the file were cut there")
        heading, *cells = map(str.strip, column)
        if not heading and columns and any(cells):
            raise ValueError("a column has no heading in the first line: remove any title lines")
        if heading and field_name(heading) in columns:
            raise ValueError(f"two headings give the field name {field_name(heading)}")
        if heading or any(cells):
            columns[field_name(heading)] = dict(enumerate(cells, 2))
    return columns


def _as_with_a_point(cell: str, decimal: str) -> str:
    return cell if decimal == "." else cell.translate(str.maketrans(",.", ".,"))


def _column(name: str, cells: dict[int, str], decimal: str) -> tuple[str, list[Any]]:
    texts = [_as_with_a_point(cell, decimal) for cell in cells.values()]
    if all(map(_INTEGER.fullmatch, texts)):
        integers = [*map(int, texts)]
        return "i64" if max(integers) < 2**63 else "u64", integers
    if all(text.lower() in _BOOLS for text in texts):
        return "bool", [_BOOLS[text.lower()] for text in texts]
    others = [
        row
        for row, text in zip(cells, texts, strict=True)
        if not _NUMBER.fullmatch(text) and not _OTHER_FLOAT.fullmatch(text)
    ]
    for row, text in zip(cells, texts, strict=True):
        if not others and _INTEGER.fullmatch(text) and int(text) != float(text):
            raise ValueError(
                f"row {row} has {text} for {name}, which would be rounded among floats or empty "
                f"cells: fill those with integers, or give --text {name}"
            )
    if not others:
        return "f64", [float(text or "nan") for text in texts]
    if not any(map(_STARTS_AS_A_NUMBER.match, texts)):
        return "text", [*cells.values()]
    raise ValueError(
        f"row {others[0]} has {cells[others[0]]!r:.60} for {name}, which is no number: "
        f"correct it, or give --decimal , or --text {name}"
    )


def _date_ns(cell: str, unit: str, decimal: str) -> int:
    number = _as_with_a_point(cell, decimal)
    if _NUMBER.fullmatch(number):
        return round(Decimal(number) * UNITS_NS[unit])
    if not re.match(r"\d{4}-\d\d-\d\d", cell):
        raise ValueError
    pandas = importlib.import_module("pandas")
    return int(pandas.to_datetime(cell, format="ISO8601", utc=True).as_unit("ns").value)


def _dates_ns(name: str, cells: dict[int, str], options: Options) -> Iterator[int]:
    ending = name.rpartition("_")[2]
    unit = options.time_unit or (ending if ending in UNITS_NS else "s")
    for row, cell in cells.items():
        try:
            date_ns = _date_ns(cell, unit, options.decimal)
        except ValueError:
            advice = "a number, or a date such as 2026-05-01T12:00:00Z; see --decimal"
            raise ValueError(f"row {row} has the time {cell!r:.60}, and needs {advice}") from None
        if not 0 <= date_ns < 2**62:
            raise ValueError(f"row {row} has the time {cell} {unit}, out of range: see --time-unit")
        yield date_ns


def _puts(path: Path, options: Options) -> Iterator[Put]:
    columns = _read(path)
    time, texts = field_name(options.time), {*map(field_name, options.texts)}
    for name in {time, *texts} - columns.keys():
        raise ValueError(f"its first line has no heading {name}, but {', '.join(columns):.300}")
    dates_ns = [*_dates_ns(time, columns.pop(time), options)]
    if not columns or not dates_ns:
        raise ValueError("it has no values")
    fields = {
        name: ("text", [*cells.values()])
        if name in texts
        else _column(name, cells, options.decimal)
        for name, cells in columns.items()
    }
    type = _native.canonical("{" + ",".join(f"{name}:{fields[name][0]}" for name in fields) + "}")
    rows = zip(*(values for _, values in fields.values()), strict=True)
    for date_ns, row in sorted(zip(dates_ns, rows, strict=True), key=lambda pair: pair[0]):
        yield Put(options.key, type, _values.encode(options.key, type, row), date_ns)


def read_csv(path: Path, options: Options) -> Iterator[Put]:
    """The rows, in the order of their times."""
    try:
        yield from _puts(path, options)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
