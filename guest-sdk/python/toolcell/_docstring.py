"""Reads descriptions out of a docstring."""

import inspect
import re

_SECTION = re.compile(r"^(?:Args|Arguments|Attributes):[ \t]*\n((?:[ \t].*\n|\n)*)", re.MULTILINE)
_ENTRY = re.compile(r"(\w+)(?: \(.*?\))?:(.*)")


def parse(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The text without its `Args:` or `Attributes:` section, and what that section says of each name."""
    text = inspect.cleandoc(docstring or "") + "\n"
    section = _SECTION.search(text)
    if section is None:
        return text.strip(), {}
    entries: dict[str, str] = {}
    name = None
    for line in inspect.cleandoc(f"\n{section[1]}").splitlines():
        if entry := _ENTRY.match(line):
            name, line = entry[1], entry[2]
        if name is not None:
            entries[name] = f"{entries.get(name, '')} {line.strip()}".strip()
    return (text[: section.start()] + text[section.end() :]).strip(), entries
