"""Writing a recording without a bus."""

from __future__ import annotations

import collections
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ._console import Progress
from ._recording import playback

# A replay gives each key this much history, so that a recorder can keep up with large values.
_HISTORY_BYTES = 16 << 20
_DEPTHS = 64, 32, 16, 8


class Put(NamedTuple):
    key: str
    type: str
    data: Any
    date_ns: int


def write_recording(path: Path, puts: Iterable[Put]) -> tuple[int, int]:
    """Each put is a commit. Returns the numbers of puts and of keys."""
    versions: collections.Counter[str] = collections.Counter()
    largest: collections.Counter[str] = collections.Counter()
    progress = Progress()

    def rows() -> Iterator[tuple[str, str, Any, int, int, int]]:
        for key, type, data, date_ns in puts:
            versions[key] += 1
            largest[key] = max(largest[key], len(data))
            depth = next((one for one in _DEPTHS if one * largest[key] <= _HISTORY_BYTES), 4)
            progress.step()
            yield key, type, data, date_ns, versions[key], depth

    with progress:
        playback().record(os.fsencode(path), rows())
    return progress.count, len(versions)
