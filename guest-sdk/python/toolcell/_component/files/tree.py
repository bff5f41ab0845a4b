"""The files and folders in memory."""

import errno
import itertools
import os
import stat
import time
import zlib
from typing import Protocol

from ..._archive import Archive

TEMPORARY = "/tmp"
_TEMPORARY_BYTES = 32 << 20
# What an entry of the temporary folder counts for, so that empty files are bounded too.
_ENTRY_BYTES = 512
# Packed files date from the year 2000, since `zipfile` refuses a time before 1980.
_PACKED_NS = 946_684_800 * 10**9
# No granted folder has this device number.
_DEVICE = 0x7E11

_inodes = itertools.count(1)


def failure(code: int, path: str | None = None, advice: str = "") -> OSError:
    return OSError(code, os.strerror(code) + (f" ({advice})" if advice else ""), path)


class _Room:
    free_bytes = _TEMPORARY_BYTES


class Node:
    __slots__ = ("charged", "inode", "mode", "modified_ns", "writable")
    # What is left of the temporary folder. Unlike a global, this is still there while Python shuts down.
    room = _Room()

    def __init__(self, mode: int, writable: bool) -> None:
        self.charged = 0
        self.inode, self.mode, self.writable = next(_inodes), mode, writable
        self.modified_ns = time.time_ns() if writable else _PACKED_NS
        if writable:
            self.charge(0)

    def __del__(self) -> None:
        # A deleted file takes up room for as long as it is open.
        self.room.free_bytes += self.charged

    def charge(self, size: int) -> None:
        """Counts this node as `size` bytes of the temporary folder."""
        growth = size + _ENTRY_BYTES - self.charged
        if growth > self.room.free_bytes:
            raise failure(
                errno.ENOSPC, advice=f"{TEMPORARY} holds {_TEMPORARY_BYTES >> 20} MiB; delete files"
            )
        self.room.free_bytes -= growth
        self.charged += growth

    def touch(self) -> None:
        self.modified_ns = time.time_ns()

    def size(self) -> int:
        return 0

    def status(self) -> os.stat_result:
        nanoseconds, seconds = self.modified_ns, self.modified_ns // 10**9
        exact = {f"st_{it}time": nanoseconds / 1e9 for it in "amc"}
        exact |= {f"st_{it}time_ns": nanoseconds for it in "amc"}
        fields = (self.mode, self.inode, _DEVICE, 1, 0, 0, self.size(), seconds, seconds, seconds)
        return os.stat_result(fields, exact)


class Folder(Node):
    __slots__ = ("entries",)

    def __init__(self, writable: bool, permissions: int = 0o555) -> None:
        super().__init__(stat.S_IFDIR | permissions, writable)
        self.entries: dict[str, Node] = {}


class PackedFile(Node):
    __slots__ = ("_compressed", "_size")

    def __init__(self, size: int, compressed: bytes) -> None:
        super().__init__(stat.S_IFREG | 0o644, writable=False)
        self._size, self._compressed = size, compressed

    def size(self) -> int:
        return self._size

    def content(self) -> bytes:
        return zlib.decompress(self._compressed, bufsize=self._size)


class TemporaryFile(Node):
    __slots__ = ("_content", "database")

    def __init__(self, permissions: int) -> None:
        super().__init__(stat.S_IFREG | permissions, writable=True)
        self._content = bytearray()
        self.database: Database | None = None

    def size(self) -> int:
        return len(self.content())

    def content(self) -> bytearray:
        if self.database is not None:
            self._content[:] = self.database.content()
        return self._content

    def resize(self, size: int) -> None:
        content = self.content()
        self.charge(size)
        del content[size:]
        content.extend(bytes(size - len(content)))
        self._changed()

    def write(self, position: int, data: memoryview) -> None:
        content = self.content()
        self.charge(max(len(content), position + len(data)))
        content.extend(bytes(max(0, position - len(content))))
        content[position : position + len(data)] = data
        self._changed()

    def _changed(self) -> None:
        self.database = None
        self.touch()


class _NullFile(TemporaryFile):
    def write(self, position: int, data: memoryview) -> None:
        """`os.devnull` keeps nothing."""


class Database(Protocol):
    """SQLite's copy of a file, which is the file's content from the first connection to the next plain write."""

    def content(self) -> bytes: ...


root = Folder(writable=False)
root.entries[TEMPORARY[1:]] = _temporary = Folder(writable=True, permissions=0o777)
root.entries["dev"] = _devices = Folder(writable=False)
_devices.entries["null"] = _NullFile(0o666)


def lookup(path: str) -> Node | None:
    """Finds the node at an absolute, normalized path."""
    node: Node | None = root
    for name in path[1:].split("/"):
        if not isinstance(node, Folder):
            return None
        node = node.entries.get(name)
    return node


def empty_temporary() -> None:
    _temporary.entries.clear()


def mount(archive: Archive) -> None:
    """Adds packed files, which cannot be changed."""
    for path, (size, compressed) in archive.items():
        *parents, name = path[1:].split("/")
        folder = root
        for parent in parents:
            child = folder.entries.get(parent)
            if not isinstance(child, Folder):
                child = folder.entries[parent] = Folder(writable=False, permissions=0o755)
            folder = child
        folder.entries[name] = PackedFile(size, compressed)
