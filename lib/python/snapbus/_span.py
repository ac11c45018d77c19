"""The part of a recording between --from and --to, spelt as for the C program."""

from __future__ import annotations

import datetime
import re
from decimal import Decimal
from typing import NamedTuple

from ._recording import Column, scan

UNITS_NS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9}


class Span(NamedTuple):
    first_ns: int = -(2**63)
    last_ns: int = 2**63

    def covers(self, date_ns: int) -> bool:
        return self.first_ns <= date_ns <= self.last_ns


def _ends_of(path: str) -> list[int]:
    ends: list[int] = []

    def take(batch: list[Column]) -> None:
        dates = ends + [facts[2] for column in batch for facts, _ in column.rows()]
        ends[:] = [min(dates), max(dates)] if dates else []

    scan(path, None, take)
    return ends or [0, 0]


def _date_of(text: str, ends: list[int]) -> int:
    if duration := re.fullmatch(rf"(-?)(\d+\.?\d*|\.\d+)({'|'.join(UNITS_NS)})?", text):
        span_ns = int(Decimal(duration[2]) * UNITS_NS[duration[3] or "s"])
        return ends[1] - span_ns if duration[1] else ends[0] + span_ns
    try:
        return round(datetime.datetime.fromisoformat(text).timestamp() * 1e6) * 1000
    except ValueError:
        raise ValueError(f"{text!r} is no time such as 90s, -10s or 2026-05-01T12:00") from None


def span_of(path: str, start: str | None, end: str | None) -> Span:
    if start is None and end is None:
        return Span()
    ends = _ends_of(path)
    return Span(
        ends[0] if start is None else _date_of(start, ends),
        ends[1] if end is None else _date_of(end, ends),
    )
