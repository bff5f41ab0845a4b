"""Finds this machine's time zones, which a plugin gets at the same place."""

import os
import struct
import zoneinfo
from pathlib import Path

_FOLDER = "/usr/share/zoneinfo"
_NOT_ZONES = ("posix", "right", "localtime", "posixrules")


def zone_files() -> dict[str, Path]:
    """The files by their paths in the plugin, or none if the project needs the package `tzdata` instead."""
    source = next((Path(it) for it in zoneinfo.TZPATH if _is_complete(Path(it, "Europe/London"))), None)
    if source is None:
        return {}
    files = {}
    for folder, inner, names in os.walk(source):
        inner[:] = sorted(it for it in inner if it not in _NOT_ZONES)
        for name in sorted(names):
            if (
                "." not in name
                and name not in _NOT_ZONES
                and os.path.isfile(path := os.path.join(folder, name))
            ):
                files[_FOLDER + path.removeprefix(str(source))] = Path(path)
    return files


def _is_complete(file: Path) -> bool:
    """A "slim" file lacks the first block of transitions, and dateutil 2 silently reads it as UTC."""
    header = file.read_bytes()[:36] if file.is_file() else b""
    return len(header) == 36 and struct.unpack(">32xI", header)[0] > 0
