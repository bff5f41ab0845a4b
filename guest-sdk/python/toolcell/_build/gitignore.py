"""Patterns in the syntax of `.gitignore`. A project need not be in a repository, nor git be installed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_TOKEN = re.compile(r"(?<![^/])\*\*/|(?<![^/])\*\*$|\\.|\[[!^]?\]?[^\]]*\]|.")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".+", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class Rule:
    pattern: re.Pattern[str]
    negated: bool
    folders_only: bool


def parse(folder: Path, lines: Iterable[str], flags: int = 0) -> list[Rule]:
    """Reads patterns that are relative to `folder`."""
    rules = []
    for line in lines:
        text = re.sub(r"(?<!\\) +$", "", line)
        if not text or text.startswith("#"):
            continue
        glob = text.removeprefix("!").rstrip("/")
        start = re.escape(folder.as_posix().rstrip("/") + "/") + ("" if "/" in glob else _WILDCARDS["**/"])
        rest = "".join(map(_translate, _TOKEN.findall(glob.lstrip("/"))))
        try:
            rules.append(Rule(re.compile(start + rest, flags), text.startswith("!"), text.endswith("/")))
        except re.error:
            # Git too lets a malformed pattern match nothing.
            continue
    return rules


def _translate(token: str) -> str:
    if token.startswith("[") and len(token) > 2:
        return re.sub(r"^\[!", "[^", token)
    return _WILDCARDS.get(token) or re.escape(token[-1])


def matches(rules: list[Rule], path: Path, is_folder: bool) -> bool:
    """The last rule that fits decides."""
    text = path.as_posix()
    for rule in reversed(rules):
        if (is_folder or not rule.folders_only) and rule.pattern.fullmatch(text):
            return not rule.negated
    return False


def read(folder: Path, name: str = ".gitignore") -> list[Rule]:
    file = folder / name
    return parse(folder, file.read_text("utf-8-sig", "replace").splitlines()) if file.is_file() else []


def inherited(project: Path) -> list[Rule]:
    """The rules that the repository around a project has for it, other than the project's `.gitignore`."""
    top = next((it for it in (project, *project.parents) if (it / ".git").exists()), None)
    if top is None:
        return []
    above = [it for it in reversed(project.parents) if it.is_relative_to(top)]
    return [*read(top, ".git/info/exclude"), *(rule for it in above for rule in read(it))]
