"""A reader that follows docs/region.md, and shares no code with the library.

Python has no fences, so under a live writer it is right only on x86.
"""

import mmap
import struct


def round_up(number, step):
    return -(-number // step) * step


class Region:
    def __init__(self, path):
        with open(path, "rb") as file:
            self.map = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        magic, format_, max_slots, _, self.bus_id = self.load("8sIIQQ", 0)
        assert (magic, format_) == (b"snapbus\0", 1)
        power = 1 << (max_slots - 1).bit_length()
        self.journal_length = min(max(power, 4096), 65536)
        self.buckets = max(power // 4, 1)
        self.index = 4096 + 8 * self.journal_length
        self.entries = self.index + 64 * self.buckets

    def load(self, layout, offset):
        return struct.unpack_from("<" + layout, self.map, offset)

    def read(self, entry, generation):
        """(key, type, version, value), None for an empty entry, or BlockingIOError."""
        place = self.entries + 40 * entry
        (incarnation,) = self.load("Q", place)
        block, since = self.load("QQ", place + 8 + 16 * (incarnation & 1))
        if since > generation:
            block, since = self.load("QQ", place + 8 + 16 * (~incarnation & 1))
        slot = self.read_block(block, generation) if block and since <= generation else None
        if since > generation or self.load("Q", place) != (incarnation,):
            raise BlockingIOError
        return slot

    def read_block(self, block, generation):
        head, _, _, capacity, depth, key_size, type_size = self.load("QQqIIII", block)
        key, type_ = self.load(f"{key_size}sx{type_size}s", block + 40)
        cells = round_up(block + 40 + key_size + type_size + 2, 64)
        value_offset = 32 if capacity <= 96 else 64
        for version in range(head, head - depth, -1):
            cell = cells + version % depth * round_up(value_offset + capacity, 64)
            stamp, held, _, size = self.load("QQqI", cell)
            if stamp == 0 or held != version:
                break
            if stamp // 2 <= generation:
                (value,) = self.load(f"{size}s", cell + value_offset)
                if self.load("Q", cell)[0] // 2 == stamp // 2:
                    return key.decode(), type_.decode(), version, value
        raise BlockingIOError

    def snapshot(self):
        (generation,), (count,) = self.load("Q", 256), self.load("Q", 392)
        slots = (self.read(entry, generation) for entry in range(count))
        return {slot[0]: slot[1:] for slot in slots if slot}

    def find(self, key):
        (generation,), name, hash_ = self.load("Q", 256), key.encode(), self.bus_id
        for (word,) in struct.iter_unpack("<Q", name + bytes(-len(name) % 8 + 8)):
            hash_ = (hash_ ^ word) * 0x9E3779B97F4A7C15 % 2**64
            hash_ ^= hash_ >> 32
        for distance in range(self.buckets):
            passed, *references = self.load(
                "8Q", self.index + (hash_ + distance) % self.buckets * 64
            )
            for reference in references:
                slot = (
                    reference
                    and reference >> 32 == hash_ >> 32
                    and self.read(reference % 2**32 - 1, generation)
                )
                if slot and slot[0] == key:
                    return slot[1:]
            if not passed:
                break
        return None

    def last_changed(self):
        (generation, end) = self.load("QQ", 256)
        entry, _ = self.load("II", 4096 + (end - 1) % self.journal_length * 8)
        return self.read(entry, generation)[0]
