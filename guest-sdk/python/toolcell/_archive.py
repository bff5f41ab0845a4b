"""What a build hands to the interpreter in the component. It travels in the format of `marshal`."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

# Where a plugin finds its files. componentize-py numbers the folders that it is given, and links a native
# module under such a name.
SDK, PACKAGES, PROJECT = "/0", "/1", "/project"
MANIFEST = "manifest"
# Every Python that the SDK runs on writes and reads this version.
MARSHAL_VERSION = 4

# The size and the compressed content of each file, by its path in the plugin.
Archive = dict[str, tuple[int, bytes]]
# An import statement: the module, and the names that are taken from it.
Import = tuple[str, tuple[str, ...]]


class Manifest(TypedDict):
    files: Archive
    imports: list[Import]
    # For a quick build, the bytes to reserve for the project's files. Otherwise 0, and they are in `files`.
    room: int


def pack(files: Mapping[str, Path]) -> Archive:
    """Compresses files. Those with the same content share their bytes."""
    archive: Archive = {}
    shared: dict[bytes, tuple[int, bytes]] = {}
    for name, file in files.items():
        content = file.read_bytes()
        compressed = zlib.compress(content)
        archive[name] = shared.setdefault(compressed, (len(content), compressed))
    return archive


def placeholder(size: int) -> bytes:
    """Bytes that a quick build can find in a component, and overwrite. A snapshot would leave out zeros."""
    return bytes(range(255, 127, -1)) * (size // 128)
