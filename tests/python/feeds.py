"""What the tests of feeds share."""

import contextlib

SMALL_LOG = 4096


def drain(feed):
    """All that a feed has now."""
    items = []
    with contextlib.suppress(TimeoutError):
        while True:
            items.append(feed.wait(0))
    return items


def lap(writer):
    """Overwrites all of a small log with the commits of another key."""
    for writer["other"] in range(200):
        pass
