"""Runs the functions of `probes`, whose answers must be the same natively and in a component."""

import importlib
import os
from pathlib import Path
from typing import Any

from toolcell import tool

AT_IMPORT = {"variable": os.environ.get("COLOUR"), "folder": Path("/data").exists()}
SIZE = int(os.environ.get("SIZE", "0"))
os.environ.setdefault("SHADE", f"dark {AT_IMPORT['variable']}")


@tool
def probe(name: str, arguments: list[Any] | None = None) -> Any:
    """Runs a function. No statement imports its module, so all that it imports is imported during a call."""
    module, function = name.rsplit(".", 1)
    return getattr(importlib.import_module(module), function)(*arguments or [])


@tool
def surroundings() -> dict[str, Any]:
    """Tells what the import saw, and what a call sees."""
    return {
        "import": AT_IMPORT,
        "call": {"variable": os.environ.get("COLOUR"), "folder": Path("/data").exists()},
    }
