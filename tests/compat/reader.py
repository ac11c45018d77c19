"""A reader that follows docs/region.md, and shares no code with the library.

Python has no fences, so under a live writer it is right only on x86.
"""

import mmap
import struct

DELETES, DESCRIBED, HAS_VALUE = 1, 2, 4


def round_up(number, step):
    return -(-number // step) * step


class Region:
    def __init__(self, path):
        with open(path, "rb") as file:
            self.map = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        magic, format_, max_slots, _, self.bus_id, self.log_size = self.load("8sIIQQQ", 0)
        assert (magic, format_) == (b"snapbus\0", 2)
        self.buckets = max((1 << (max_slots - 1).bit_length()) // 4, 1)
        self.index = 4096 + self.log_size + 65536
        self.entries = self.index + 64 * self.buckets
        self.heap = round_up(self.entries + 40 * max_slots, 4096)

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
        reference, capacity, head, _, _, _, _, sizes = self.load("IIQQqqII", block)
        key_size, depth = sizes & 255, sizes >> 8 & 0x7FFFFF
        (key,) = self.load(f"{key_size}s", block + 48)
        stored = self.heap + 64 * (reference - 1)
        (type_,) = self.load(f"{self.load('I', stored + 4)[0]}s", stored + 16)
        cells = block + round_up(48 + key_size + 1, 64)
        value_offset = 32 if capacity <= 96 else 64
        stride = round_up(value_offset + capacity, 16 if 32 < capacity <= 64 else 64)
        for version in range(head, head - depth, -1):
            cell = cells + version % depth * stride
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

    def copy_log(self, position, size):
        start = position % self.log_size
        first = self.map[4096 + start : 4096 + min(start + size, self.log_size)]
        return first + self.map[4096 : 4096 + size - len(first)]

    def commits(self):
        """The generation and the changes of each commit that the log holds, the oldest first."""
        (floor,) = self.load("Q", 176)
        position = min(mark for mark in self.load("8Q", 320) if mark >= floor)
        while True:
            generation, size = struct.unpack("<QI", self.copy_log(position, 12))
            commit = self.copy_log(position, min(size, self.log_size // 4))
            if self.load("Q", 176)[0] > position:
                raise BlockingIOError
            if not generation:
                return
            yield generation, list(changes_in(commit))
            position += round_up(size, 64)

    def log(self):
        """(generation, key, type, version, value) for each change. A deletion has no type.

        The value is None unless the log has it. The log must have no marker.
        """
        commits = list(self.commits())
        (count,) = self.load("Q", 392)
        slots = (self.read(entry, commits[-1][0]) for entry in range(count if commits else 0))
        names = {entry: slot[:2] for entry, slot in enumerate(slots) if slot}
        found = []
        # From the present backwards, each description tells what its entry was before.
        for generation, changes in reversed(commits):
            assert changes, "a marker stands for changes that the log does not have"
            for entry, flags, version, texts, value in reversed(changes):
                key, type_ = (texts[0], texts[2]) if texts else names[entry]
                found.append((generation, key, None if flags & DELETES else type_, version, value))
                if texts:
                    names[entry] = texts[:2]
        return found[::-1]


def changes_in(commit):
    """(entry, flags, version, texts, value). The texts are the key, its old and its new type."""
    at = 24
    while at < len(commit):
        word, size, version = struct.unpack_from("<IIQ", commit, at)
        at += 24
        texts = value = None
        if word & DESCRIBED:
            (span,) = struct.unpack_from("<I", commit, at)
            parts = commit[at + 40 : at + span].split(b"\0")[:3]
            texts = [part.decode() for part in parts] if parts[0] else None
            at += span
        if word & HAS_VALUE:
            value = commit[at : at + size]
            at += round_up(size, 8)
        yield word >> 8, word & 255, version, texts, value
