"""Every commit of some keys, in order."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from . import _native
from ._commit import Commit, Position
from ._snapshot import following
from ._watch import _Events

if TYPE_CHECKING:
    from ._native import _Event

_Item = TypeVar("_Item")
Start: TypeAlias = Literal["state", "now", "oldest"] | tuple[int, int]

_STARTS = {"state": _native.FROM_STATE, "now": _native.FROM_NOW, "oldest": _native.FROM_OLDEST}


def _start_options(start: Any) -> tuple[int, int, int]:
    """The library's kind of start, bus id and generation."""
    if isinstance(start, str) and start in _STARTS:
        return _STARTS[start], 0, 0
    is_pair = isinstance(start, tuple | list) and len(start) == 2
    if is_pair and all(isinstance(number, int) and 0 <= number < 1 << 64 for number in start):
        return _native.FROM_GENERATION, start[0], start[1]
    raise ValueError(f"start is 'state', 'now', 'oldest' or a commit's position, not {start!r}")


def _log_gaps(commit: Commit) -> None:
    import logging  # slow to import, and rarely needed

    more = f", and {len(commit.gaps) - 1} more" if len(commit.gaps) > 1 else ""
    logging.getLogger("snapbus").warning("a feed has a gap: %s%s", commit.gaps[0], more)


class FeedEvents(_Events[_Item]):
    """A feed of the library, and the events that were taken from it but not yet given."""

    def __init__(
        self,
        reader: _native.Handle,
        patterns: tuple[str, ...],
        start: Start = "state",
        passive: bool = False,
        log_gaps: bool = False,
    ) -> None:
        self._reader = reader
        self._logs_gaps = log_gaps
        self._events: list[_Event] = []
        options = _native.PASSIVE if passive else 0, *_start_options(start)
        try:
            self._handle = following(reader, _native.open_feed, reader, patterns, *options)
        except FileNotFoundError:  # the new bus has gone again, and the feed will tell of the next
            self._handle = _native.open_feed(reader, patterns, *options)
        self._last_position = self._library_position()

    def _library_position(self) -> Position | None:
        found = _native.feed_position(self._handle)
        return Position(*found) if found else None

    def _position(self, has_ungiven: bool) -> Position | None:
        """The library is ahead of the caller while something was taken but not yet given."""
        if has_ungiven:
            return self._last_position
        return self._library_position() or self._last_position

    def _take(self, take: Callable[..., bool], *arguments: Any) -> bool:
        """Returns False only after arming the descriptor."""
        try:
            return following(self._reader, take, self._handle, *arguments)
        except FileNotFoundError:  # the new bus has gone again, and the feed will tell of the next
            return True

    def _pull_commit(self) -> Commit | None:
        while not (self._events and self._events[-1][0]):  # which ends a commit
            if not self._take(_native.take_events, self._events):
                return None
        commit = Commit(self._events)
        if commit.gaps and self._logs_gaps:
            _log_gaps(commit)
        # Last, so that the commit comes again after Ctrl-C.
        self._events, self._last_position = [], commit.position
        return commit


class Feed(FeedEvents[Commit]):
    """Yields a Commit for each commit of its keys, once and in order. Reader.feed() makes it.

    A feed serves one thread or task at a time, but any may close it, which makes a wait raise
    ValueError.
    """

    @property
    def position(self) -> Position | None:
        """The `start` for a feed that takes over, or None until a first state has been given.

        It also moves past the commits of other keys, so it can be later than the last commit's.
        """
        return self._position(bool(self._events))

    def _pull(self) -> Commit | None:
        return self._pull_commit()
