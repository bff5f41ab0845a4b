"""Imports `plugin.py`, and puts whatever goes wrong in a few words.

A build does this twice: natively, where a mistake shows at once, and then inside the component.
"""

import importlib
import sys
import traceback
from pathlib import Path

from ._errors import DefinitionError
from ._plugin import Plugin

# This character surrounds the explanation, so that the builder finds it among componentize-py's output.
MARK = "\x1e"


def load() -> Plugin:
    try:
        importlib.import_module("plugin")
        return Plugin()
    except (Exception, SystemExit) as error:  # noqa: BLE001
        print(MARK + _explain(error) + MARK, file=sys.stderr)
        raise SystemExit(1) from None


def _explain(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.filename:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        return f"{Path(error.filename).name}, line {error.lineno}: {error.msg} (read as Python {version})"
    message = str(error) if isinstance(error, DefinitionError) else f"{type(error).__name__}: {error}"
    if isinstance(error, ImportError):
        message += (
            ". A plugin can import its own files, the standard library as far as WASI has it, "
            "and the pure-Python packages under `dependencies` in pyproject.toml"
        )
    # The chain of imports that led there, starting in plugin.py.
    frames = [it for it in traceback.extract_tb(error.__traceback__) if it.name == "<module>"]
    return "".join(f"{Path(it.filename).name}, line {it.lineno}: " for it in frames) + message


if __name__ == "__main__":
    load()
