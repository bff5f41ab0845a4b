"""Decides whether a path is in memory or the host's, and finds what it names."""

import contextlib
import errno
import os
from collections.abc import Iterator
from typing import Any

from ..._archive import PROJECT
from . import tree
from .tree import TEMPORARY, Folder, Node, failure

_NOT_PACKED = "the build packs no dot files, keys, tests or git-ignored files, unless `include` lists them"

_host_stat, _host_chdir, _host_getcwd = os.stat, os.chdir, os.getcwd
_hidden = False
# The working folder, once the plugin has chosen one.
_chosen: str | None = None


@contextlib.contextmanager
def host_hidden() -> Iterator[None]:
    """Hides the granted folders, which a build does not have either."""
    global _hidden
    _hidden = True
    try:
        yield
    finally:
        _hidden = False


def working_folder() -> str:
    """The project's folder, as in a native run, unless the operator has granted `/`."""
    return _chosen or ("/" if _host_has("/") else PROJECT)


def change_folder(path: Any) -> None:
    global _chosen
    path, in_memory = locate(path)
    if in_memory:
        find_folder(path)
    else:
        _host_chdir(path)
    _chosen = path if in_memory else _host_getcwd()


def locate(path: Any) -> tuple[str, bool]:
    """Returns the path to use, and whether it is in memory. A path in memory is absolute and normalized."""
    text = os.fsdecode(path)
    if "\0" in text:
        raise ValueError("embedded null byte")
    if not text:
        raise failure(errno.ENOENT, text)
    base = "/" if text[0] == "/" else _base(text)
    whole = "/" + os.path.join(base, text).lstrip("/")
    normal = os.path.normpath(whole)
    if _hidden or _is_in_memory(normal):
        return normal, True
    if ".." in text and _is_in_memory("/" + whole.split("/")[1]):
        return normal, False
    return (text if text[0] == "/" or base == _host_getcwd() else whole), False


def _is_in_memory(path: str) -> bool:
    if path.split("/", 2)[1] not in tree.root.entries:
        return False
    node = tree.lookup(path)
    # A folder that the operator grants at or under `/tmp` comes before the temporary folder.
    return (node is not None and not node.writable) or not _is_granted(path)


def _base(relative: str) -> str:
    """The folder that a relative path starts from. `data/a` reaches a granted `/data` too."""
    first = os.path.normpath(relative).partition("/")[0]
    if _chosen or first in (".", ".."):
        return working_folder()
    if tree.lookup(f"{PROJECT}/{first}"):
        return PROJECT
    return "/" if _host_has(f"/{first}") else working_folder()


def _is_granted(path: str) -> bool:
    while path:
        if _host_has(path):
            return True
        path = path.rpartition("/")[0]
    return False


def _host_has(path: str) -> bool:
    try:
        return not _hidden and bool(_host_stat(path))
    except OSError:
        return False


def find(path: str) -> Node:
    node = tree.lookup(path)
    if node is not None:
        return node
    if not isinstance(tree.lookup(os.path.dirname(path)), Folder | None):
        raise failure(errno.ENOTDIR, path)
    raise failure(errno.ENOENT, path, _NOT_PACKED if path.startswith(f"{PROJECT}/") else "")


def find_folder(path: str) -> Folder:
    node = find(path)
    if not isinstance(node, Folder):
        raise failure(errno.ENOTDIR, path)
    return node


def check_writable(node: Node, path: str) -> None:
    if not node.writable:
        raise failure(errno.EROFS, path, f"write in {TEMPORARY}, or in a folder that the operator grants")


def place(path: str) -> tuple[Folder, str]:
    """The folder in which an entry is about to be made or removed, and the entry's name."""
    parent, _, name = path.rpartition("/")
    if parent and tree.lookup(parent) is None:
        raise failure(errno.ENOENT, path)
    folder = find_folder(parent) if parent else tree.root
    check_writable(folder, path)
    folder.touch()
    return folder, name
