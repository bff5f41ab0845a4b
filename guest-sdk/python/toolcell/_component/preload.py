"""Imports modules before the snapshot, so that no instance has to compile them during a call."""

import contextlib
import importlib

from .._archive import Import

# Small modules that the standard library imports late, in the course of common work.
_MODULES = ("_pylong", "_strptime", "copy", "difflib", "heapq", "textwrap", "warnings")
_ENCODINGS = ("ascii", "cp437", "cp1252", "latin_1", "idna", "punycode", "utf_8_sig", "utf_16")


def preload(imports: list[Import]) -> None:
    for name in (*_MODULES, *(f"encodings.{it}" for it in _ENCODINGS)):
        importlib.import_module(name)
    for module, names in imports:
        # The plugin's own statement will meet the same failure, and may expect it.
        with contextlib.suppress(Exception):
            __import__(module, fromlist=names)
