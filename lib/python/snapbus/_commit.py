"""What a feed gives: commits, with their positions and gaps."""

from __future__ import annotations

from collections.abc import MutableMapping
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native
from ._identity import Identity, identity_of
from ._snapshot import Sample, _Samples

if TYPE_CHECKING:
    from ._native import _Event


class Position(NamedTuple):
    """The place after a commit. A feed that is given it as `start` goes on with the next commit."""

    bus_id: int
    generation: int


class Gap(NamedTuple):
    """Changes that a feed has lost, from `first_generation` to `last_generation`.

    `first_generation` is None if the bus is another one, whose generations do not compare. If
    there is a `key`, then the feed has lost only that `version` of that key, whose value is not
    known until its next put.
    """

    first_generation: int | None
    last_generation: int
    key: str | None = None
    version: int | None = None

    def __str__(self) -> str:
        if self.key is not None:
            return f"version {self.version} of {self.key!r} had left the key's history"
        if self.first_generation is None:
            return "the bus was replaced by another one"
        return f"generations {self.first_generation} to {self.last_generation} had left the log"


class Commit(_Samples):
    """One commit of a feed's keys. It maps the keys that were put to their new values.

    `puts` lists a Sample for each put, and `deleted` lists the keys that were deleted. With
    `is_state`, the commit is a whole state that replaces all that you had. apply() handles all
    three. `time_ns` is when the commit reached the bus, or 0 for a state and for the end of a gap.

    `gaps` is empty unless changes were lost. A gap that names a key stands for one put whose large
    value was lost, and apply() removes that key. With any other gap, the commit stands for several
    commits of the bus, and leads to a whole state again. It can have more than one put of a key.
    """

    def __init__(self, events: list[_Event]) -> None:
        bus_id, generation, self.time_ns = events[-1][6:9]
        super().__init__(generation)
        self.position = Position(bus_id, generation)
        self.puts: list[Sample] = []
        self.deleted: list[str] = []
        self.is_state = False
        self.gaps: list[Gap] = []
        self._writer = events[-1][10] if self.time_ns else None
        for event in events:
            self._add(event)

    @property
    def writer(self) -> Identity | None:
        """Who has made the commit. It is None for a state, whose samples have their own writers."""
        return identity_of(self._writer)

    def _add(self, event: _Event) -> None:
        _, kind, key, fields, version, _, _, generation, _, gap_start, _ = event
        if key and fields:
            self._samples[key] = sample = Sample(key, fields)
            self.puts.append(sample)
        elif key and kind == _native.EVENT_DELETE:
            self._samples.pop(key, None)
            self.deleted.append(key)
        elif kind == _native.EVENT_STATE:
            self._samples.clear()
            self.is_state = True
        elif kind == _native.EVENT_GAP:
            self.gaps.append(Gap(gap_start or None, generation, key, version if key else None))
            if key:
                self._samples.pop(key, None)

    def apply(self, state: MutableMapping[str, Any]) -> None:
        """Brings a dict of keys and values from the previous commit to this one.

        It removes a key whose value was lost, until that key's next put.
        """
        values = dict(self)  # first, so that a value which cannot be decoded changes nothing
        if self.is_state:
            state.clear()
        lost = [gap.key for gap in self.gaps if gap.key]
        for key in self.deleted + lost:
            state.pop(key, None)
        state.update(values)

    def __bool__(self) -> bool:
        """A commit is true even if it has no puts."""
        return True

    def __repr__(self) -> str:
        name = "state" if self.is_state else "changed"
        gaps = f", gaps {self.gaps}" if self.gaps else ""
        return f"<Commit {self.generation}: {name} {list(self)}, deleted {self.deleted}{gaps}>"
