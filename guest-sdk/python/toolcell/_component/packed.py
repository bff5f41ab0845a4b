"""Puts the standard library, the SDK and what the builder packed into memory, for Python to import from."""

import marshal
import os
import sys
from pathlib import Path

from .._archive import MANIFEST, PACKAGES, PROJECT, SDK, Archive, Manifest, pack
from .files import tree
from .files.install import install

# The folders that componentize-py has while it builds.
_LIBRARIES = ("/python", "/world", "/bundled", f"{SDK}/toolcell")
# These need a screen, a terminal or a disk, or serve only a build.
_UNUSED = {
    *("__pycache__", "_build", "config-3.14-wasm32-wasi", "curses", "ensurepip", "idlelib", "pydoc_data"),
    *("tkinter", "turtle.py", "turtledemo", "venv", "wit"),
}


def mount_libraries() -> Manifest:
    with open(f"{SDK}/{MANIFEST}", "rb") as file:
        manifest: Manifest = marshal.load(file)
    tree.mount(pack(_library_files()))
    install()
    sys.path.insert(sys.path.index(PACKAGES), PROJECT)
    mount(manifest["files"])
    manifest["files"].clear()
    return manifest


def mount(archive: Archive) -> None:
    tree.mount(archive)
    # The import system remembers which folders it found missing or empty.
    for folder in (PROJECT, PACKAGES):
        sys.path_importer_cache.pop(folder, None)


def _library_files() -> dict[str, Path]:
    found: dict[str, Path] = {}
    for library in _LIBRARIES:
        for folder, inner, names in os.walk(library):
            inner[:] = [it for it in inner if it not in _UNUSED]
            found |= {f"{folder}/{it}": Path(folder, it) for it in names if it not in _UNUSED}
    return found
