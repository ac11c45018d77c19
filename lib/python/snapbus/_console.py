"""What the verbs say on standard error."""

from __future__ import annotations

import sys
import time


def say(message: object) -> None:
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(message))
    print(f"snapbus: {text}", file=sys.stderr, flush=True)


class Progress:
    """Counts messages, and shows the count on a terminal."""

    def __init__(self) -> None:
        self.count = 0
        self._is_terminal = sys.stderr.isatty()
        self._shown_at = time.monotonic()

    def step(self) -> None:
        self.count += 1
        if self._is_terminal and time.monotonic() > self._shown_at + 0.2:
            self._shown_at = time.monotonic()
            print(f"{self.count:,} messages\r", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        if self._is_terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
