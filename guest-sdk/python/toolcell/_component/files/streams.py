"""`open` and `io.FileIO`, for files in memory as well as the host's."""

import errno
import io
import os
from typing import Any

from . import paths
from .descriptors import OpenFile, open_descriptor, opened
from .tree import Folder, failure

_HostFileIO = io.FileIO
_FLAGS = {
    "r": os.O_RDONLY,
    "w": os.O_WRONLY | os.O_CREAT | os.O_TRUNC,
    "x": os.O_WRONLY | os.O_CREAT | os.O_EXCL,
    "a": os.O_WRONLY | os.O_CREAT | os.O_APPEND,
}


def open(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Any = None,
) -> Any:
    if "b" in mode and ("t" in mode or (encoding, errors, newline) != (None, None, None)):
        raise ValueError("binary mode takes no 't', encoding, errors or newline")
    if "b" not in mode and buffering == 0:
        raise ValueError("can't have unbuffered text I/O")
    raw: Any = FileIO(file, mode.replace("t", "", 1), closefd, opener)
    if buffering == 0:
        return raw
    try:
        kind = io.BufferedRandom if "+" in mode else io.BufferedReader if "r" in mode else io.BufferedWriter
        buffered = kind(raw, buffering if buffering > 1 else io.DEFAULT_BUFFER_SIZE)
        if "b" in mode:
            return buffered
        text: Any = io.TextIOWrapper(buffered, encoding, errors, newline, line_buffering=buffering == 1)
        text.mode = mode
        return text
    except BaseException:
        raw.close()
        raise


class _EitherFile(type(_HostFileIO)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        if cls is FileIO:
            return isinstance(instance, _HostFileIO | _MemoryFileIO)
        return bool(super().__instancecheck__(instance))

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        return (_open_raw if cls is FileIO else super().__call__)(*arguments, **keywords)


class FileIO(_HostFileIO, metaclass=_EitherFile):
    """Stands for both kinds of raw file. A subclass of it opens only the host's files."""


def _open_raw(file: Any, mode: str = "r", closefd: bool = True, opener: Any = None) -> io.RawIOBase:
    if isinstance(file, int):
        return _MemoryFileIO(file, mode, closefd) if file in opened else _HostFileIO(file, mode, closefd)
    if not closefd:
        raise ValueError("Cannot use closefd=False with file name")
    name = os.fspath(file)
    if opener is not None:
        number = opener(name, _flags(mode))
        raw: Any = _open_raw(number, mode)
    elif (located := paths.locate(name))[1]:
        raw = _open_raw(open_descriptor(located[0], _flags(mode)), mode)
    else:
        raw = _HostFileIO(located[0], mode)
    raw.name = name
    return raw  # type: ignore[no-any-return]


def _flags(mode: str) -> int:
    flags = _FLAGS.get(mode.replace("b", "", 1).replace("+", "", 1))
    if flags is None:
        raise ValueError(f"invalid mode: {mode!r}")
    return flags | os.O_RDWR if "+" in mode else flags


class _MemoryFileIO(io.RawIOBase):
    def __init__(self, number: int, mode: str, closefd: bool) -> None:
        self.name, self.closefd, self._number = number, closefd, number
        self._flags = _flags(mode)
        self.mode = mode.strip("b+") + ("b+" if "+" in mode else "b")
        if isinstance(self._file.node, Folder):
            error = failure(errno.EISDIR, self._file.path)
            self.close()
            raise error
        if "a" in mode:
            self.seek(0, os.SEEK_END)

    @property
    def _file(self) -> OpenFile:
        if self.fileno() not in opened:
            raise failure(errno.EBADF)
        return opened[self._number]

    def fileno(self) -> int:
        if self.closed:
            raise ValueError("I/O operation on closed file")
        return self._number

    def close(self) -> None:
        if self.closefd:
            opened.pop(self._number, None)
        super().close()

    def readable(self) -> bool:
        return bool(self._flags & os.O_RDONLY)

    def writable(self) -> bool:
        return bool(self._flags & os.O_WRONLY)

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(buffer)

    def readall(self) -> bytes:
        return self._file.read(self._file.node.size())

    def write(self, data: Any) -> int:
        return self._file.write(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.lseek(offset, whence)

    def truncate(self, size: int | None = None) -> int:
        size = self.tell() if size is None else size
        self._file.ftruncate(size)
        return size
