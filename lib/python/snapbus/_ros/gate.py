"""Who may connect to a live server, whose protocol has no login."""

from __future__ import annotations

import os
import socket
import sys

# Foxglove on the web, and its desktop program. A program that is no browser sends no origin.
ORIGINS = ("https://app.foxglove.dev", "file://")


def _as_in_proc(address: tuple[str, int]) -> str:
    return f"{int.from_bytes(socket.inet_aton(address[0]), sys.byteorder):08X}:{address[1]:04X}"


def _user_of(peer: tuple[str, int], own: tuple[str, int]) -> int | None:
    """The owner of the socket at the other end of a connection on loopback."""
    ends = _as_in_proc(peer), _as_in_proc(own)
    mapped = "0000000000000000FFFF0000"  # an IPv4 address, to a socket of IPv6
    for table, start in ("/proc/net/tcp", ""), ("/proc/net/tcp6", mapped):
        if not os.path.exists(table):
            continue
        with open(table, encoding="ascii") as lines:
            for _, local, remote, state, *rest in map(str.split, lines):
                # Only while it is established: a socket that was closed shows as root's.
                if (local, remote, state) == (start + ends[0], start + ends[1], "01"):
                    return int(rest[3])
    return None


def refusal(
    peer: tuple[str, int], own: tuple[str, int], origins: list[str], allowed: list[str]
) -> str | None:
    """Why this client may not see the bus, or None."""
    if _user_of(peer, own) != os.geteuid():
        return "only the user who has started this server may connect"
    for origin in origins:
        if origin not in (*ORIGINS, *allowed):
            return f"a web page of {origin!r:.100} may not connect, unless --allow-origin names it"
    return None
