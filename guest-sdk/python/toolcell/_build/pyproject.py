"""Reads what a build needs from a project's `pyproject.toml`."""

import ast
import contextlib
import re
import sys
from pathlib import Path

from .._errors import BuildError

_COMPONENTIZE = re.compile(r"\s*componentize[-_.]py(?![\w.-])", re.IGNORECASE)
# The release whose bindings the SDK is written for.
_DEFAULT_PIN = "componentize-py==0.25.1"


def read_requirements(project: Path) -> tuple[str, list[str]]:
    """Returns the requirement for componentize-py, and the project's other requirements."""
    listed = read_list(project, "project", "dependencies")
    pin = next((it for it in listed if _COMPONENTIZE.match(it)), _DEFAULT_PIN)
    return pin, [it for it in listed if it != pin]


def read_list(project: Path, table: str, key: str) -> list[str]:
    try:
        listed = _value((project / "pyproject.toml").read_text(encoding="utf-8-sig"), table, key)
    except (OSError, ValueError, AttributeError) as error:
        raise BuildError(f"pyproject.toml cannot be read: {error}") from None
    if not isinstance(listed, list) or not all(isinstance(it, str) for it in listed):
        raise BuildError(f"in pyproject.toml, `{key}` under [{table}] must be a list of strings")
    return listed


def _value(text: str, table: str, key: str) -> object:
    if sys.version_info >= (3, 11):
        import tomllib

        found = tomllib.loads(text)
        for name in table.split("."):
            found = found.get(name, {})
        return found.get(key, [])
    return scan_list(text, table, key)


def scan_list(text: str, table: str, key: str) -> object:
    """Finds a list on Python 3.10, which has no TOML parser. A TOML array of strings is valid Python."""
    start = rf"^\[{re.escape(table)}\].*\n(?:(?!\[).*\n)*?[ \t]*{key}[ \t]*=[ \t]*"
    found = re.search(start, text, re.MULTILINE)
    if found is None:
        return []
    rest = text[found.end() :]
    for bracket in re.finditer(r"\]", rest):
        with contextlib.suppress(SyntaxError, ValueError):
            return ast.literal_eval(rest[: bracket.end()])
    return None
