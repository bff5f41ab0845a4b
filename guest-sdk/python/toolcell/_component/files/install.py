"""Replaces Python's file functions by ones that also know the files in memory."""

import _sqlite3
import errno
import functools
import io
import os
import sys
from collections.abc import Callable
from typing import Any

from . import functions, paths, sqlite, streams
from .descriptors import open_descriptor, opened
from .tree import failure

Function = Callable[..., Any]

_ON_PATH: dict[str, Function] = {
    "access": functions.access,
    "chmod": functions.chmod,
    "lstat": functions.stat,
    "mkdir": functions.mkdir,
    "open": open_descriptor,
    "readlink": functions.readlink,
    "remove": functions.unlink,
    "rmdir": functions.rmdir,
    "stat": functions.stat,
    "truncate": functions.truncate,
    "unlink": functions.unlink,
    "utime": functions.utime,
}
_ON_DESCRIPTOR = (
    *("dup", "fdatasync", "fstat", "fsync", "ftruncate", "isatty"),
    *("lseek", "pread", "pwrite", "read", "readinto", "write"),
)


def install() -> None:
    replacements: dict[Function, Function] = {
        **{getattr(os, name): _on_path(getattr(os, name), it) for name, it in _ON_PATH.items()},
        **{getattr(os, name): _on_descriptor(getattr(os, name)) for name in _ON_DESCRIPTOR},
        os.listdir: _on_folder(os.listdir, functions.listdir),
        os.scandir: _on_folder(os.scandir, functions.scandir),
        os.rename: _on_two_paths(os.rename, functions.rename),
        os.replace: _on_two_paths(os.replace, functions.rename),
        os.link: _on_two_paths(os.link, functions.link),
        os.symlink: _symlink(os.symlink),
        os.close: _close(os.close),
        os.chdir: paths.change_folder,
        os.getcwd: paths.working_folder,
        os.getcwdb: lambda: os.fsencode(paths.working_folder()),
        io.open: streams.open,
        _sqlite3.connect: sqlite.connect,
    }
    # Like a built-in function, a `staticmethod` does not become a method when a class has it as an attribute.
    by_identity: dict[int, Any] = {
        id(original): staticmethod(functools.wraps(original)(it)) for original, it in replacements.items()
    }
    by_identity[id(io.FileIO)] = streams.FileIO
    for name, module in sys.modules.items():
        if not name.startswith(f"{__package__}."):
            vars(module).update(
                {k: by_identity[id(v)] for k, v in vars(module).items() if id(v) in by_identity}
            )
    for supporting in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        supporting.update([by_identity[id(it)] for it in supporting if id(it) in by_identity])


def _locate(path: Any, dir_fd: int | None = None) -> tuple[Any, bool]:
    if isinstance(path, int):
        return (opened[path].path, True) if path in opened else (path, False)
    if dir_fd in opened:
        path = os.path.join(opened[dir_fd].path, os.fsdecode(path))
    elif dir_fd is not None and not os.path.isabs(path):
        return path, False
    absolute, in_memory = paths.locate(path)
    return (absolute if in_memory or isinstance(os.fspath(path), str) else os.fsencode(absolute)), in_memory


def _on_path(on_host: Function, in_memory: Function) -> Function:
    def either(path: Any, *arguments: Any, dir_fd: int | None = None, **keywords: Any) -> Any:
        if in_memory is functions.stat and isinstance(path, int):
            return os.fstat(path)
        if in_memory is functions.access and not os.fspath(path):
            return False
        path, is_in_memory = _locate(path, dir_fd)
        if is_in_memory:
            return in_memory(path, *arguments, **keywords)
        return on_host(path, *arguments, **keywords, **({} if dir_fd is None else {"dir_fd": dir_fd}))

    return either


def _on_folder(on_host: Function, in_memory: Function) -> Function:
    def either(path: Any = None) -> Any:
        path = "." if path is None else path
        absolute, is_in_memory = _locate(path)
        if is_in_memory:
            return in_memory(absolute, "" if isinstance(path, int) else os.fspath(path))
        return on_host(absolute)

    return either


def _on_two_paths(on_host: Function, in_memory: Function) -> Function:
    def either(src: Any, dst: Any, **keywords: Any) -> Any:
        source, from_memory = _locate(src, keywords.get("src_dir_fd"))
        target, to_memory = _locate(dst, keywords.get("dst_dir_fd"))
        if from_memory != to_memory:
            # `shutil.move` copies when it meets this error.
            raise failure(errno.EXDEV, os.fsdecode(dst))
        return in_memory(source, target) if to_memory else on_host(source, target, **keywords)

    return either


def _symlink(on_host: Function) -> Function:
    def either(src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: int | None = None) -> Any:
        target, in_memory = _locate(dst, dir_fd)
        return functions.link(src, target) if in_memory else on_host(src, target, dir_fd=dir_fd)

    return either


def _on_descriptor(on_host: Function) -> Function:
    def either(fd: Any, *arguments: Any) -> Any:
        number = fd if isinstance(fd, int) else fd.fileno()
        if number in opened:
            return getattr(opened[number], on_host.__name__)(*arguments)
        return on_host(fd, *arguments)

    return either


def _close(on_host: Function) -> Function:
    def either(fd: int) -> None:
        if opened.pop(fd, None) is None:
            on_host(fd)

    return either
