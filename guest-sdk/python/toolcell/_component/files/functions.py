"""What the functions of `os` with these names do to a path in memory."""

import errno
import os
import stat as modes
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from . import paths, tree
from .descriptors import open_descriptor
from .tree import TEMPORARY, Folder, Node, failure


def stat(path: str, *, follow_symlinks: bool = True) -> os.stat_result:
    return paths.find(path).status()


def access(path: str, mode: int, **_: bool) -> bool:
    node = tree.lookup(path)
    if node is None or (mode & os.W_OK and not node.writable):
        return False
    return not mode & os.X_OK or bool(node.mode & 0o100)


def mkdir(path: str, mode: int = 0o777) -> None:
    if tree.lookup(path) is not None:
        raise failure(errno.EEXIST, path)
    folder, name = paths.place(path)
    folder.entries[name] = Folder(writable=True, permissions=mode & 0o755)


def rmdir(path: str) -> None:
    if paths.find_folder(path).entries:
        raise failure(errno.ENOTEMPTY, path)
    _remove(path)


def unlink(path: str) -> None:
    if isinstance(paths.find(path), Folder):
        raise failure(errno.EISDIR, path)
    _remove(path)


def rename(source: str, target: str) -> None:
    node, replaced = paths.find(source), tree.lookup(target)
    if node is replaced:
        return
    if target.startswith(f"{source}/"):
        raise failure(errno.EINVAL, target)
    if replaced is not None and isinstance(node, Folder) != isinstance(replaced, Folder):
        raise failure(errno.ENOTDIR if isinstance(node, Folder) else errno.EISDIR, target)
    if isinstance(replaced, Folder) and replaced.entries:
        raise failure(errno.ENOTEMPTY, target)
    folder, name = paths.place(target)
    _remove(source)
    folder.entries[name] = node


def truncate(path: str, length: int) -> None:
    number = open_descriptor(path, os.O_WRONLY)
    try:
        os.ftruncate(number, length)
    finally:
        os.close(number)


def chmod(path: str, mode: int, *, follow_symlinks: bool = True) -> None:
    node = _to_change(path)
    node.mode = modes.S_IFMT(node.mode) | modes.S_IMODE(mode)


def utime(path: str, times: Any = None, *, ns: Any = None, follow_symlinks: bool = True) -> None:
    _to_change(path).modified_ns = ns[1] if ns else round(times[1] * 10**9) if times else time.time_ns()


def readlink(path: str) -> str:
    paths.find(path)
    raise failure(errno.EINVAL, path)


def link(source: str, target: str, **_: Any) -> None:
    raise failure(errno.ENOTSUP, target, f"{TEMPORARY} has no links; copy the file")


def listdir(path: str, shown: Any) -> list[Any]:
    names = paths.find_folder(path).entries
    return [os.fsencode(it) for it in names] if isinstance(shown, bytes) else list(names)


def scandir(path: str, shown: Any) -> "_Entries":
    """`shown` is the path as the caller wrote it."""
    nodes = paths.find_folder(path).entries.values()
    return _Entries([_Entry(shown, *it) for it in zip(listdir(path, shown), nodes, strict=True)])


def _remove(path: str) -> None:
    folder, name = paths.place(path)
    del folder.entries[name]


def _to_change(path: str) -> Node:
    node = paths.find(path)
    paths.check_writable(node, path)
    return node


class _Entry:
    """An `os.DirEntry`."""

    def __init__(self, folder: Any, name: Any, node: Node) -> None:
        self.name, self.path, self._node = name, os.path.join(folder, name), node

    def __fspath__(self) -> Any:
        return self.path

    def inode(self) -> int:
        return self._node.inode

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return isinstance(self._node, Folder)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return not self.is_dir()

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return self._node.status()


class _Entries(Iterator[_Entry], AbstractContextManager["_Entries"]):
    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = iter(entries)

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter([])
