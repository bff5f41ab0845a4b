"""An SFTP subsystem that misbehaves in the way that the tool's folder is named after."""

import struct
import sys

INIT, OPEN, READ, LSTAT, OPENDIR, READDIR, STAT = 1, 3, 5, 7, 11, 12, 17
VERSION, STATUS, HANDLE, DATA, NAME, ATTRS = 2, 101, 102, 103, 104, 105
EOF, FAILURE = 1, 4
FOLDER, FILE = 0o040755, 0o100644
SHORT_READS_CONTENT = b"0123456789" * 10_000


def string(data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + data


def attributes(mode: int, size: int = 1) -> bytes:
    return struct.pack(">IQI", 1 | 4, size, mode)


def status(code: int, message: bytes = b"") -> tuple[int, bytes]:
    return STATUS, struct.pack(">I", code) + string(message) + string(b"")


def names(*listed: bytes) -> tuple[int, bytes]:
    return NAME, struct.pack(">I", len(listed)) + b"".join(
        string(it) + string(b"") + attributes(FILE) for it in listed
    )


def answer(way: str, kind: int, request: bytes, count: int) -> tuple[int, bytes]:
    if kind in (STAT, LSTAT):
        return ATTRS, attributes(FOLDER if kind == STAT else FILE)
    if way == "rude":
        return status(FAILURE, b"\x1b[2J\n" * 10_000)
    if kind in (OPEN, OPENDIR):
        return HANDLE, string(b"h")
    if kind == READDIR and way == "odd-names":
        return status(EOF) if count else names(b"../out", b"/etc/passwd", b"a\nb", b"x" * 5000, b"fine")
    if kind == READDIR and way == "flood":
        return names(b"x" * 200_000) if count < 200 else status(EOF)
    if kind == READDIR:
        return names(*(b"%d-%d" % (count, it) for it in range(5000)))
    if kind == READ:
        offset, length = struct.unpack(">QI", request[-12:])
        if way == "short-reads":
            data = SHORT_READS_CONTENT[offset : offset + min(length, 9999)]
            return (DATA, string(data)) if data else status(EOF)
        return DATA, string(b"x" * {"endless": length, "too-much": length + 1, "huge-packet": 1 << 20}[way])
    return status(0)


def main() -> None:
    way, listings = "", 0
    while header := sys.stdin.buffer.read(4):
        packet = sys.stdin.buffer.read(struct.unpack(">I", header)[0])
        kind, number, request = packet[0], packet[1:5], packet[5:]
        if kind == STAT:
            way = request[4:].decode()
        if way == "silent":
            continue
        # The first packet has the version where the others have their number.
        reply, data = (VERSION, b"") if kind == INIT else answer(way, kind, request, listings)
        listings += kind == READDIR
        sys.stdout.buffer.write(string(bytes([reply]) + number + data))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
