"""Writing a file that is whole or absent, and that is as private as its source."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_ACL = "system.posix_acl_access"


def _has_acl(file: str | int) -> bool:
    try:
        os.getxattr(file, _ACL)
    except OSError as error:
        if error.errno not in (errno.ENODATA, errno.ENOTSUP):
            raise
        return False
    return True


def _widest_mode(source: str, facts: os.stat_result, group: int) -> int:
    """For a file of this group, so that it has no reader whom the source does not have."""
    if _has_acl(source):  # which can shut out anybody
        return 0o600
    if group == facts.st_gid:
        return 0o600 | facts.st_mode & 0o066
    # A member of either group may or may not be in the other.
    both = facts.st_mode & facts.st_mode >> 3 & 0o006
    return 0o600 | both << 3 | both


def _limit_access(fd: int, source: str) -> None:
    facts = os.stat(source)
    if _has_acl(fd):  # from the directory's default
        os.removexattr(fd, _ACL)
    with contextlib.suppress(OSError):  # only the group's members may do this
        os.fchown(fd, -1, facts.st_gid)
    made = os.fstat(fd)
    widest = _widest_mode(source, facts, made.st_gid)
    if stat.S_IMODE(made.st_mode) & ~widest:
        os.fchmod(fd, made.st_mode & widest)


def _check_target(target: Path, source: str, force: bool) -> None:
    if target.exists() and (not target.is_file() or target.samefile(source)):
        raise ValueError(f"{target} cannot be replaced: it is the input, or no plain file")
    if target.exists() and not force:
        raise ValueError(f"{target} exists: give --force to overwrite it")


@contextlib.contextmanager
def staged(source: str, target: Path, force: bool) -> Iterator[Path]:
    """Gives the name for a new file, which replaces `target` if the block raises nothing.

    The name is in a private folder, so nobody can open the file before it has its mode.
    """
    os.stat(source)
    _check_target(target, source, force)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".snapbus-") as folder:
        yield Path(folder, target.name)
        _check_target(target, source, force)
        os.replace(Path(folder, target.name), target)


@contextlib.contextmanager
def output_from(source: str, target: Path, force: bool) -> Iterator[BinaryIO]:
    """The same, with that file open."""
    with staged(source, target, force) as path, open(path, "wb") as output:
        _limit_access(output.fileno(), source)
        yield output
        output.flush()
        os.fsync(output.fileno())  # some file systems report a full disk only now
