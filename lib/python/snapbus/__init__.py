"""The latest state, shared between the processes of one Linux machine.

A bus name of None means $SNAPBUS_BUS, or else "default". A pattern is a key, or a prefix followed
by "*", and no patterns means every key. Durations are in seconds, and `time_ns` is on the clock of
time.monotonic_ns().
"""

from . import _native
from ._async_frame import AsyncFrame
from ._async_writer import AsyncWriter, connect_async
from ._batches import Batch, Batches
from ._commit import Commit, Gap, Position
from ._feed import Feed
from ._follower import Follower
from ._identity import Identity
from ._native import Claimed, ClaimedWrite, Fenced, VersionConflict
from ._reader import Reader, Status
from ._recording import RecordedGap, Recording, Series
from ._snapshot import Frame, Sample, Snapshot
from ._table import Table
from ._watch import Viewers, Watch
from ._writer import Writer, connect, own, remove

__version__ = _native.version
__all__ = [
    "AsyncFrame",
    "AsyncWriter",
    "Batch",
    "Batches",
    "Claimed",
    "ClaimedWrite",
    "Commit",
    "Feed",
    "Fenced",
    "Follower",
    "Frame",
    "Gap",
    "Identity",
    "Position",
    "Reader",
    "RecordedGap",
    "Recording",
    "Sample",
    "Series",
    "Snapshot",
    "Status",
    "Table",
    "VersionConflict",
    "Viewers",
    "Watch",
    "Writer",
    "connect",
    "connect_async",
    "own",
    "remove",
]
