"""Open files in memory. Each method of `OpenFile` does what the function of that name in `os` does."""

import errno
import itertools
import os
from typing import Any

from . import paths, tree
from .tree import Folder, Node, PackedFile, TemporaryFile, failure

# WASI's descriptors are small numbers, so these never meet them.
_numbers = itertools.count(1 << 24)

opened: dict[int, "OpenFile"] = {}


def open_descriptor(path: str, flags: int, mode: int = 0o666) -> int:
    if flags & os.O_CREAT and tree.lookup(path) is None:
        folder, name = paths.place(path)
        folder.entries[name] = TemporaryFile(mode & 0o755)
    elif flags & os.O_CREAT and flags & os.O_EXCL:
        raise failure(errno.EEXIST, path)
    return OpenFile(path, paths.find(path), flags).dup()


class OpenFile:
    def __init__(self, path: str, node: Node, flags: int) -> None:
        self.path, self.node, self._position = path, node, 0
        # In WASI the flags for reading and for writing are bits of their own.
        self._reads, self._writes = bool(flags & os.O_RDONLY), bool(flags & os.O_WRONLY)
        self._appends = bool(flags & os.O_APPEND)
        if self._writes and isinstance(node, Folder):
            raise failure(errno.EISDIR, path)
        if self._writes:
            paths.check_writable(node, path)
        if self._writes and flags & os.O_TRUNC:
            self.ftruncate(0)
        self._unpacked = node.content() if isinstance(node, PackedFile) else b""

    def dup(self) -> int:
        number = next(_numbers)
        opened[number] = self
        return number

    def fstat(self) -> os.stat_result:
        return self.node.status()

    def lseek(self, offset: int, whence: int) -> int:
        if whence == os.SEEK_CUR:
            offset += self._position
        elif whence == os.SEEK_END:
            offset += self.node.size()
        if offset < 0 or whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise failure(errno.EINVAL)
        self._position = offset
        return offset

    def pread(self, count: int, position: int) -> bytes:
        if isinstance(self.node, Folder):
            raise failure(errno.EISDIR, self.path)
        if not self._reads:
            raise failure(errno.EBADF)
        content = self.node.content() if isinstance(self.node, TemporaryFile) else self._unpacked
        return bytes(memoryview(content)[position : position + count])

    def read(self, count: int) -> bytes:
        data = self.pread(count, self._position)
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def pwrite(self, data: Any, position: int) -> int:
        view = memoryview(data).cast("B")
        self._file_to_write().write(position, view)
        return len(view)

    def write(self, data: Any) -> int:
        if self._appends:
            self._position = self.node.size()
        count = self.pwrite(data, self._position)
        self._position += count
        return count

    def ftruncate(self, size: int) -> None:
        if size < 0:
            raise failure(errno.EINVAL)
        self._file_to_write().resize(size)

    def fsync(self) -> None:
        """Memory has no disk behind it."""

    fdatasync = fsync

    def isatty(self) -> bool:
        return False

    def _file_to_write(self) -> TemporaryFile:
        if not (self._writes and isinstance(self.node, TemporaryFile)):
            raise failure(errno.EBADF)
        return self.node
