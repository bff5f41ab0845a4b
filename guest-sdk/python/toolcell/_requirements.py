"""Reads a project's dependencies from its `pyproject.toml`."""

import ast
import contextlib
import re
import sys
from pathlib import Path

from ._errors import BuildError

_COMPONENTIZE = re.compile(r"\s*componentize[-_.]py(?![\w.-])", re.IGNORECASE)
# The release whose bindings the SDK is written for.
_DEFAULT_PIN = "componentize-py==0.25.1"


def read_requirements(project: Path) -> tuple[str, list[str]]:
    """Returns the requirement for componentize-py, and the project's other requirements."""
    try:
        listed = _dependencies((project / "pyproject.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BuildError(f"pyproject.toml cannot be read: {error}") from None
    if not isinstance(listed, list) or not all(isinstance(it, str) for it in listed):
        raise BuildError("in pyproject.toml, `dependencies` under [project] must be a list of strings")
    pin = next((it for it in listed if _COMPONENTIZE.match(it)), _DEFAULT_PIN)
    return pin, [it for it in listed if it != pin]


def _dependencies(text: str) -> object:
    if sys.version_info >= (3, 11):
        import tomllib

        return tomllib.loads(text).get("project", {}).get("dependencies", [])
    return scan_dependencies(text)


def scan_dependencies(text: str) -> object:
    """Finds the list on Python 3.10, which has no TOML parser. A TOML array of strings is valid Python."""
    found = re.search(r"^\[project\].*\n(?:(?!\[).*\n)*?[ \t]*dependencies[ \t]*=[ \t]*", text, re.MULTILINE)
    if found is None:
        return []
    rest = text[found.end() :]
    for bracket in re.finditer(r"\]", rest):
        with contextlib.suppress(SyntaxError, ValueError):
            return ast.literal_eval(rest[: bracket.end()])
    return None
