"""run.py BUILD SECONDS [FUZZER...]: runs each fuzzer for that long, from valid inputs."""

import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

DECLARE, CLOSE, PUT, DELETE, EXPECT, CLAIM, ORIGIN, MARK = range(1, 9)
TIME, RENEW, ANCESTOR, HOLDER, BOOT, TTL = range(9, 15)
RELEASE, SKIPPED, GAP, STEP, BUS, WRITER = range(16, 22)


def record(op, number, body):
    return struct.pack("II", number << 8 | op, len(body)) + body + bytes(-len(body) % 8)


def declare(number, key, type_):
    return record(DECLARE, number, struct.pack("QqII", 0, 0, 2, 0) + key + b"\0" + type_ + b"\0")


def frame(*records):
    return struct.pack("Q", sum(map(len, records))) + b"".join(records)


def timed(*records):
    return frame(*records)[:8] + struct.pack("q", 5) + b"".join(records)


def origin(op):
    return record(op, 0, struct.pack("QQq", 1, 1, 5))


def in_delivery(offset, marks, *records):
    head = struct.pack("IHHQQQQqqqIHH", 0x67646272, 2, 1, 1, 1, 1, offset, 9, 1, 5, 0, 100, 2)
    data = head + struct.pack("Q", sum(map(len, records)) | marks) + b"".join(records)
    return bytes([len(data)]) + data


def bundle(kind, body, compressed=False):
    if compressed:  # one zstd frame, of one raw bundle
        size = (len(body) << 3 | 1).to_bytes(3, "little")
        body = b"\x28\xb5\x2f\xfd\x20" + bytes([len(body)]) + size + body
        body += bytes(-len(body) % 8)
    return struct.pack("4sIQqQ", kind, compressed, len(body), 5, 0) + body + bytes(8)


def in_sectors(*parts):
    return b"".join(part + bytes(-len(part) % 512) for part in parts)


def save(kind, *records):
    return struct.pack("8sQQQ", kind, sum(map(len, records)), 0, 0) + b"".join(records)


def control(choices, kind, text=b""):
    return bytes([len(text) + 2, choices, kind, 1]) + text


first = [declare(0, b"a", b"u16[2]"), record(PUT, 0, b"abcd")]
second = [declare(1, b"ab", b"json"), record(PUT, 1, b"[1]"), record(DELETE, 0, b"a\0")]
saved = frame(origin(MARK), first[0], origin(ORIGIN), first[1])
notes = frame(
    record(BOOT, 0, bytes(8) + b"x\0"),
    record(ANCESTOR, 0, struct.pack("QQQ", 1, 1, 1)),
    record(HOLDER, 0, struct.pack("QqqiI", 1, 1, 0, 1, 4) + b"a*\0"),
    record(HOLDER, 0, struct.pack("QqqiI", 2, 2, 10**6, 2, 0) + b"ab\0"),
)
writer = record(WRITER, 1, bytes(8) + b"w\0")
losses = [
    record(BUS, 0, b"b\0"),
    record(STEP, 0, struct.pack("qq", 5, 9)),
    record(GAP, 0, struct.pack("QQQ", 1, 2, 0) + b"*\0"),
]
SEEDS = {
    "control": [
        control(0, 2, b"a/*\0b\0") + control(1, 3, b"a/b"),
        control(0, 4) + control(20, 5),
        control(0, 7) + control(1, 2, b"a*\0") + control(0, 8),
        control(0, 4, b"name") + control(1, 8),
    ],
    "frames": [
        timed(*first) + timed(*second) + timed(record(CLOSE, 0, b"")),
        timed(record(CLAIM, 1, bytes(16) + b"c/*\0"), record(EXPECT, 0, bytes(8) + b"a\0"), *first),
        timed(record(RENEW, 0, bytes(16) + b"a*\0")) + timed(record(TIME, 0, b"\1" * 8), *first),
        timed(
            record(CLAIM, 12, struct.pack("qq", 0, 10**6) + b"a*\0"),
            record(TTL, 0, b"\1" * 8),
            *first,
        )
        + timed(record(RELEASE, 0, b"a*\0")),
    ],
    "lines": [
        b'{"key":"a","type":"{a:f32[2],b:char[3]}","value":{"a":[1e3,"NaN"],"b":"x"}}\n'
        b'{"slots":[{"key":"b","value":[1.5,{"\\u00e9":null}]},{"key":"a","deleted":true}]}\n'
        b'{"key":"c","type":"bytes","value":"AP8=","depth":8}'
    ],
    "recording": [
        b"\x89snapbus" + struct.pack("II", 1, 2) + saved + bytes(24),
        b"\x89snapbus"
        + struct.pack("IIQQ", 2, 2, 7, 0)
        + bundle(b"Frms", saved + frame(record(SKIPPED, 0, bytes(8)), *second))
        + bundle(b"Keys", saved, compressed=True)
        + bundle(b"Frms", frame(*second), compressed=True)
        + bundle(b"Done", b""),
        b"\x89snapbus"
        + struct.pack("IIQQ", 3, 2, 7, 0)
        + bundle(b"Frms", frame(origin(MARK), *losses, writer, *first))
        + bundle(b"Done", b""),
    ],
    # Each original of region.c: as it is, and with one patch for the fuzzer to vary.
    "region": [bytes([n]) + patch for n in range(4) for patch in (b"", b"\x28\0\0\1")],
    "state": [
        b"\x89snapbus" + struct.pack("II", 1, 1) + saved + bytes(24),
        b"\x89snapbus" + struct.pack("II", 2, 1) + notes + bytes(8) + saved + bytes(24),
        in_sectors(
            b"\x89snapbus" + struct.pack("II", 3, 1) + notes + bytes(8) + saved + bytes(24),
            save(b"Save", origin(MARK), notes[8:], writer, first[0], origin(ORIGIN), first[1]),
            save(b"Save", record(MARK, 1, struct.pack("QQq", 1, 2, 5)), second[2]),
            save(b"Seal"),
        ),
    ],
    "type": [
        b"{a:u8, b:{c:f64[2][1],d:char[3]}[2],e:bool,f:i64}\0abcdefgh",
        b'json\0{"a": 1e2}',
        b"{t:u64,m:i8(a=-2,b,c=9)[2],p:f32[][3]}\0" + bytes(40),
        b"{x:u8(on),...}\0a",
        b"{n:text[],h:{m:u8(a)},...}\na/B{h:{s:bytes,m:u8(a,b)},n:text[]}\0"
        + struct.pack("IIB3xII2s2xII3s", 20, 2, 1, 24, 1, b"ab", 32, 2, b"cd"),
        b"{p:{y:f32}[],...}\n{t:u8,p:{x:u8,y:f32}[]}\0" + bytes(20),
    ],
    "wire": [
        in_delivery(0, 1 << 62, origin(MARK), *first) + in_delivery(104, 0, origin(MARK), *second),
    ],
}

build, seconds, names = Path(sys.argv[1]) / "tests/fuzz", sys.argv[2], sys.argv[3:] or SEEDS


def has_failed(name):
    corpus = build / f"{name}-corpus"
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(SEEDS[name]):
        (corpus / f"seed{number}").write_bytes(seed)
    flags = f"-max_total_time={seconds} -seed=1 -timeout=60 -max_len=4096 -close_fd_mask=2"
    command = [build / name, corpus, f"-artifact_prefix={build}/{name}-", *flags.split()]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    lines = done.stderr.splitlines()
    shown = [done.stdout, *lines[-60:]] if done.returncode else lines[-2:]
    print("\n  ".join([name, *shown]))
    return done.returncode != 0


with ThreadPoolExecutor(os.cpu_count()) as pool:
    failed = sum(pool.map(has_failed, names))
print(f"{len(names) - failed} passed, {failed} failed")
sys.exit(failed != 0)
