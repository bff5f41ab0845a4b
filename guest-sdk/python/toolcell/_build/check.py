"""Imports the plugin in the author's Python, with only the modules that the component will have.

A mistake shows here at once, long before componentize-py would meet it. The builder runs this module with
the path of a file that holds a `Plan`, and the path of a file to list the imported modules in.
"""

import json
import sys
from importlib.machinery import (
    EXTENSION_SUFFIXES,
    SOURCE_SUFFIXES,
    ExtensionFileLoader,
    FileFinder,
    ModuleSpec,
    SourceFileLoader,
)
from pathlib import Path
from types import ModuleType
from typing import Any, TypedDict

from .._load import NativeCodeError, explain, fail, load, native_cause


class Plan(TypedDict):
    site: str | None
    # The package that each top-level module belongs to.
    owners: dict[str, str]
    # The native modules that the build supplies for WebAssembly.
    supplied: list[str]
    # Imports that must work during a call: where each stands, its module, and the names that it takes.
    imports: list[tuple[str, str, tuple[str, ...]]]


def _add_packages(site: str, plan: Plan) -> None:
    class NativeLoader(ExtensionFileLoader):
        def create_module(self, spec: ModuleSpec) -> ModuleType:
            if spec.name not in plan["supplied"]:
                raise NativeCodeError(plan["owners"][spec.name.partition(".")[0]], spec.name)
            return super().create_module(spec)

    class Finder(FileFinder):
        def find_spec(self, fullname: str, target: Any = None) -> ModuleSpec | None:
            return (
                super().find_spec(fullname, target) if fullname.partition(".")[0] in plan["owners"] else None
            )

    def finder(folder: str) -> Finder:
        if not Path(folder).is_relative_to(site):
            raise ImportError
        return Finder(folder, (SourceFileLoader, SOURCE_SUFFIXES), (NativeLoader, EXTENSION_SUFFIXES))

    sys.path_hooks.insert(0, finder)
    sys.path.append(site)


def _try_import(where: str, module: str, names: tuple[str, ...]) -> None:
    try:
        __import__(module, fromlist=names)
    except Exception as error:  # noqa: BLE001
        if cause := native_cause(error):
            fail(f"{where}: {cause}")
        print(f"warning: {where}: {explain(error)}", file=sys.stderr)


def _check(plan: Plan) -> None:
    if plan["site"]:
        _add_packages(plan["site"], plan)
    load()
    for where, module, names in plan["imports"]:
        _try_import(where, module, names)


if __name__ == "__main__":
    _plan, _listing = map(Path, sys.argv[1:])
    _check(json.loads(_plan.read_bytes()))
    _listing.write_text(
        json.dumps([it for it in sys.modules if not it.startswith(("__main__", __package__))])
    )
