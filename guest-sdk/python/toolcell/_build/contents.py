"""Decides all that goes into a component."""

import sys
from dataclasses import dataclass
from pathlib import Path

from .._archive import PACKAGES, Import
from . import pydantic_core
from .check import Plan
from .imports import Statement, outside_imports
from .packages import Package, needed_packages, requirement_name
from .project import project_files
from .pyproject import read_requirements
from .toolchain import Toolchain, find_toolchain
from .zones import zone_files

# Packages import these late, for their entry points and data, and they take long to compile in an instance.
_USED_BY_PACKAGES = ("importlib.metadata._adapters", "importlib.resources.readers", "importlib.readers")


@dataclass(frozen=True)
class Contents:
    toolchain: Toolchain
    requirements: list[str]
    project: dict[str, Path]
    statements: list[Statement]
    packages: list[Package]
    zones: dict[str, Path]

    def installed_files(self) -> dict[str, Path]:
        """The files that are not the project's, by their paths in the plugin."""
        files = {f"{PACKAGES}/{name}": file for it in self.packages for name, file in it.files().items()}
        return files | self.zones

    def native_modules(self) -> dict[str, Path]:
        """The modules to link, by their paths among the packages. This compiles any that are missing."""
        core = next((it for it in self.packages if it.name == pydantic_core.PACKAGE), None)
        return {pydantic_core.FILE: pydantic_core.compiled_core(core.version)} if core else {}

    def imports(self) -> list[Import]:
        """What to import before the snapshot."""
        named = dict.fromkeys((it.module, it.names) for it in self.statements)
        return [*named, *((it, ()) for it in _USED_BY_PACKAGES if self.imported_packages())]

    def imported_packages(self) -> list[str]:
        return [it.name for it in self.packages if it.modules & {it.top for it in self.statements}]

    def plan(self) -> Plan:
        """What the native check is to try."""
        required = [it for it in self.statements if not it.optional and it.top not in sys.stdlib_module_names]
        imports = [(it.where, it.module, it.names) for it in required]
        # A dependency that no statement names may be imported by a computed name.
        unseen = {*map(requirement_name, self.requirements)} - {*self.imported_packages()}
        for package in self.packages:
            imports += [("pyproject.toml", it, ()) for it in package.entrances() if package.name in unseen]
        site = self.toolchain.site_packages()
        return Plan(
            site=str(site) if site else None,
            owners={module: it.name for it in self.packages for module in it.modules},
            supplied=[pydantic_core.MODULE],
            imports=imports,
        )


def gather(project: Path) -> Contents:
    pin, requirements = read_requirements(project)
    if not (zones := zone_files()):
        requirements.append("tzdata")
    toolchain = find_toolchain(project, pin, requirements)
    files = project_files(project)
    statements = outside_imports(files)
    imported = {it.top for it in statements} - sys.stdlib_module_names
    packages = needed_packages(toolchain.site_packages(), requirements, imported)
    return Contents(toolchain, requirements, files, statements, packages, zones)
