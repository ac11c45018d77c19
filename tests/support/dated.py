"""A producer that dates its values, so that a test has seconds of samples at once."""

import ctypes
import struct
import time

from harness import BUILD


class DatedWriter:
    def __init__(self, bus):
        self.library = ctypes.CDLL(str(BUILD / "lib/libsnapbus.so.0"))
        self.handle = ctypes.c_void_p()
        self.start_ns = time.monotonic_ns()
        self.call("writer_connect", bus.encode(), None, ctypes.byref(self.handle))

    def call(self, name, *arguments):
        assert getattr(self.library, f"snapbus_{name}")(*arguments) == 0, name

    def write(self, key, type_, format_, samples):
        """Each sample is the seconds from this writer's start, which are negative, and a value."""
        slot = ctypes.c_void_p()
        self.call("declare", self.handle, key.encode(), type_.encode(), None, ctypes.byref(slot))
        for seconds, value in samples:
            data = struct.pack(format_, value)
            self.call("set_time", self.handle, ctypes.c_int64(self.start_ns + round(seconds * 1e9)))
            self.call("publish", slot, data, ctypes.c_size_t(len(data)))
        self.library.snapbus_slot_close(slot)
        self.call("flush", self.handle, 0, None)

    def close(self):
        self.library.snapbus_writer_close(self.handle)
