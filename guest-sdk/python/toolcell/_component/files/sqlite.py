"""`sqlite3.connect` for a file in memory, which SQLite's own C code cannot open.

SQLite gets a copy of the file in its `memdb` file system, where connections share it and lock it.
"""

import _sqlite3
import itertools
import os
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from . import paths, tree
from .descriptors import open_descriptor
from .tree import PackedFile, TemporaryFile

_PAGE_BYTES = 4096

_host_connect: Any = _sqlite3.connect
_names = itertools.count()


def connect(database: Any, *arguments: Any, uri: bool = False, **keywords: Any) -> Any:
    name, options = os.fsdecode(database), dict[str, str]()
    if is_uri := uri and name.startswith("file:"):
        parts = urlsplit(name)
        name, options = unquote(parts.path), dict(parse_qsl(parts.query))
    if name in ("", ":memory:") or options.get("mode") == "memory" or "vfs" in options:
        return _host_connect(database, *arguments, uri=uri, **keywords)
    path, in_memory = paths.locate(name)
    if not in_memory:
        return _host_connect(database if is_uri else path, *arguments, uri=uri, **keywords)
    node = _file(path, create=options.get("mode", "rwc") == "rwc")
    shared = _SharedDatabase(node) if isinstance(node, PackedFile) else _share(node)
    read_only = not node.writable or options.get("mode") == "ro" or options.get("immutable") == "1"
    connection = _host_connect(
        shared.uri + ("&mode=ro" if read_only else ""), *arguments, uri=True, **keywords
    )
    if not read_only:
        # The database may grow into the room that the temporary folder has left.
        pages = max(1, (node.room.free_bytes + node.charged) // _PAGE_BYTES)
        _sqlite3.Cursor(connection).execute(f"PRAGMA max_page_count = {pages}").close()
    connection.set_authorizer(_refuse_other_files)
    return connection


def _refuse_other_files(action: int, name: str | None, *_: object) -> int:
    """`ATTACH` and `VACUUM INTO` would look for their file in `memdb`, and silently get an empty one."""
    is_file = action == _sqlite3.SQLITE_ATTACH and name not in ("", ":memory:")
    return _sqlite3.SQLITE_DENY if is_file else _sqlite3.SQLITE_OK


def _file(path: str, create: bool) -> PackedFile | TemporaryFile:
    try:
        if create and tree.lookup(path) is None:
            os.close(open_descriptor(path, os.O_WRONLY | os.O_CREAT))
        node = paths.find(path)
    except OSError as error:
        raise _sqlite3.OperationalError(f"unable to open database file: {error}") from None
    if not isinstance(node, PackedFile | TemporaryFile):
        raise _sqlite3.OperationalError(f"unable to open database file: {path} is a folder")
    return node


def _share(file: TemporaryFile) -> "_SharedDatabase":
    if not isinstance(file.database, _SharedDatabase):
        file.database = _SharedDatabase(file)
    return file.database


class _SharedDatabase:
    def __init__(self, file: PackedFile | TemporaryFile) -> None:
        self.uri = f"file:/{next(_names)}?vfs=memdb"
        # SQLite frees the database when its last connection closes, so this one stays open.
        self._connection = _host_connect(self.uri, uri=True, timeout=0)
        if content := bytearray(file.content()):
            # These bytes of the header ask for a write-ahead log, which `memdb` does not have.
            content[18:20] = b"\1\1"
            source = _host_connect(":memory:")
            source.deserialize(content)
            source.backup(self._connection)
            source.close()

    def __del__(self) -> None:
        self._connection.close()

    def content(self) -> bytes:
        return bytes(self._connection.serialize())
