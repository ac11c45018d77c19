"""Who has written a value, and the name under which this process writes."""

from __future__ import annotations

import os
import pwd
import sys
from typing import NamedTuple

_NAME_MAX = 55


class Identity(NamedTuple):
    """A writer. It has chosen its `name` itself, and the kernel vouches for its `uid`."""

    name: str
    uid: int

    @property
    def user(self) -> str:
        """This machine's name for the user, or else the number."""
        try:
            return pwd.getpwuid(self.uid).pw_name
        except KeyError:
            return str(self.uid)


def identity_of(native: bytes | None) -> Identity | None:
    """From a struct snapbus_identity."""
    if native is None:
        return None
    return Identity(native[4:].rstrip(b"\0").decode(), int.from_bytes(native[:4], "little"))


def client_name(name: str | None) -> str:
    """The default is the name of the script or the module that Python runs."""
    if name is not None:
        return name
    main = sys.modules.get("__main__")
    module = getattr(getattr(main, "__spec__", None), "name", "").removesuffix(".__main__")
    script = os.path.basename(getattr(main, "__file__", None) or "python")
    return (module or script).encode(errors="replace")[:_NAME_MAX].decode(errors="ignore")
