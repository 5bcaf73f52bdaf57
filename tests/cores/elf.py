"""Reads and rewrites the headers of a 64-bit little-endian core."""

import struct
from dataclasses import astuple, dataclass

PT_LOAD, PT_NOTE = 1, 4
NT_PRSTATUS, NT_FILE = 1, 0x46494C45
PN_XNUM = 0xFFFF
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")


@dataclass
class Segment:
    type: int
    flags: int
    offset: int
    vaddr: int
    paddr: int
    file_size: int
    memory_size: int
    alignment: int


def segments(data):
    (offset,), (count,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    table = data[offset : offset + count * PROGRAM_HEADER.size]
    return [Segment(*fields) for fields in PROGRAM_HEADER.iter_unpack(table)]


def notes(data):
    """Each note's type, and all of its bytes."""
    (segment,) = (entry for entry in segments(data) if entry.type == PT_NOTE)
    at = segment.offset
    while at < segment.offset + segment.file_size:
        owner, body, kind = struct.unpack_from("<III", data, at)
        size = 12 + (owner + 3 & ~3) + (body + 3 & ~3)
        yield kind, data[at : at + size]
        at += size


def rewrite(data, path, note_bytes, holes=()):
    """Writes the core in the kernel's layout, with other notes. `holes` are further segments of
    zeros, which come first in the file."""
    loads = [entry for entry in segments(data) if entry.type == PT_LOAD]
    count = 1 + len(holes) + len(loads)
    start = 64 + count * PROGRAM_HEADER.size
    table = [Segment(PT_NOTE, 0, start, 0, 0, len(note_bytes), 0, 4)]
    at = start + len(note_bytes) + 4095 & ~4095
    with open(path, "wb") as output:
        for vaddr, size, dumped in holes:
            table.append(Segment(PT_LOAD, 6, at, vaddr, 0, dumped, size, 4096))
            at += dumped
        for load in loads:
            output.seek(at)
            output.write(data[load.offset : load.offset + load.file_size])
            load.offset = at
            table.append(load)
            at += load.file_size
        header = bytearray(data[:64])
        struct.pack_into("<QQ", header, 32, 64, 0)
        struct.pack_into("<HHHH", header, 56, min(count, PN_XNUM), 0, 0, 0)
        output.seek(0)
        output.write(header + b"".join(PROGRAM_HEADER.pack(*astuple(entry)) for entry in table))
        output.write(note_bytes)
    return path


def without_note(core, path, unwanted):
    data = core.read_bytes()
    return rewrite(data, path, b"".join(raw for kind, raw in notes(data) if kind != unwanted))
