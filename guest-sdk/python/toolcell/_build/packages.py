"""Chooses the installed packages that go into the component."""

import csv
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

_REQUIREMENT = re.compile(r"\s*([\w.-]*)\s*(?:\[([^\]]*)\])?")
_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']+)""")
_NATIVE = (".so", ".pyd")
# `direct_url.json` tells where a package was installed from, which may be a private address.
_UNUSED = re.compile(
    r"^\.\./|^/|\.(pyc|so|pyd|dll|dylib|exe|a|c|h|cpp|pyx|pxd|pth)$|\.so\.\d|/direct_url\.json$"
)


@dataclass(frozen=True)
class Package:
    """An installed distribution, known by its `.dist-info` folder."""

    about: Path

    @property
    def name(self) -> str:
        return _normal(self.about.stem.partition("-")[0])

    @property
    def version(self) -> str:
        return self.about.stem.partition("-")[2]

    @cached_property
    def _recorded(self) -> list[str]:
        return [row[0] for row in csv.reader(self._lines("RECORD")) if row and not row[0].startswith("..")]

    @cached_property
    def modules(self) -> set[str]:
        """Its top-level modules."""
        code = [it for it in self._recorded if it.endswith((".py", *_NATIVE))]
        return {re.split("[/.]", it)[0] for it in code}

    def files(self) -> dict[str, Path]:
        files = {it: self.about.parent / it for it in self._recorded if not _UNUSED.search(it)}
        return {name: it for name, it in files.items() if it.is_file()}

    def entrances(self) -> list[str]:
        """If it has native modules: the modules that its users are likely to import."""
        native = [it.partition(".")[0].split("/") for it in self._recorded if it.endswith(_NATIVE)]
        modules = [*sorted(self.modules), *(".".join(it) for it in native if len(it) == 2)] if native else []
        return [it for it in modules if not re.search(r"(^|\.)_|__mypyc|speedups", it)]

    def requirements(self, extras: set[str]) -> list[str]:
        listed = [it.partition(":")[2] for it in self._lines("METADATA") if it.startswith("Requires-Dist:")]
        return [it for it in listed if not _EXTRA.search(it) or extras & {*map(_normal, _EXTRA.findall(it))}]

    def _lines(self, name: str) -> list[str]:
        file = self.about / name
        return file.read_text("utf-8", "replace").splitlines() if file.is_file() else []


def requirement_name(requirement: str) -> str:
    return _parse(requirement)[0]


def needed_packages(site: Path | None, requirements: list[str], imported: set[str]) -> list[Package]:
    """The packages that the project lists or imports, and those that they need. Other tools stay out."""
    installed = {it.name: it for it in map(Package, site.glob("*.dist-info"))} if site else {}
    installed.pop("componentize-py", None)
    wanted = [*requirements, *(name for name, it in installed.items() if it.modules & imported)]
    needed = set()
    for requirement in wanted:
        name, extras = _parse(requirement)
        if name in installed:
            needed.add(name)
            wanted += [it for it in installed[name].requirements(extras) if it not in wanted]
    return [installed[it] for it in sorted(needed)]


def _parse(requirement: str) -> tuple[str, set[str]]:
    found = _REQUIREMENT.match(requirement)
    assert found, "the pattern matches any text"
    return _normal(found[1]), {_normal(it) for it in (found[2] or "").split(",")}


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip()).lower()
