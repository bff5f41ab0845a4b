"""A component has only the modules that were imported while it was built."""

import importlib

# Modules that the standard library imports lazily, which an author would not think to import.
_MODULES = ("_pylong", "_strptime", "copy", "difflib", "heapq", "textwrap", "warnings")
_ENCODINGS = (
    *("ascii", "cp437", "cp1252", "latin_1", "idna", "punycode", "raw_unicode_escape", "unicode_escape"),
    *("utf_8_sig", "utf_16", "utf_16_be", "utf_16_le", "utf_32", "utf_32_be", "utf_32_le"),
)


def preload() -> None:
    for name in (*_MODULES, *(f"encodings.{it}" for it in _ENCODINGS)):
        importlib.import_module(name)
