"""Finds the import statements of a project, wherever they stand, without running it."""

import ast
import sys
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .._errors import BuildError

# The component's Python may be newer than the author's.
_STANDARD = {*sys.stdlib_module_names, "annotationlib", "compression", "tomllib"}
_NEVER_TRUE = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'")


@dataclass(frozen=True)
class Statement:
    module: str
    names: tuple[str, ...]
    where: str
    # Whether it is in a `try` that catches a failed import.
    optional: bool

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]


def outside_imports(files: dict[str, Path]) -> list[Statement]:
    """The statements that name other modules than the project's, in the files that `plugin.py` leads to."""
    own = {it.partition("/")[0].removesuffix(".py") for it in files if it.endswith(".py")}
    found, reached = [], ["plugin.py"]
    for name in reached:
        for statement in _statements(_parse(files[name]), name, optional=False):
            if statement.top in _STANDARD:
                _refuse_own_module(statement, files)
                found.append(statement)
            elif statement.top in own:
                reached += [it for it in _sources(statement) if it in files and it not in reached]
            elif statement.top:
                found.append(statement)
    return found


def _refuse_own_module(statement: Statement, files: dict[str, Path]) -> None:
    """Natively the project's module would be imported, and in the component the standard one."""
    for name in (f"{statement.top}.py", f"{statement.top}/__init__.py"):
        if name in files:
            raise BuildError(
                f"{statement.where}: the project's {name} has the name of a standard module; rename it"
            )


def _parse(file: Path) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(file.read_bytes()).body
    except (SyntaxError, ValueError):
        # Importing the file will say what is wrong with it.
        return []


def _statements(nodes: Iterable[ast.AST], file: str, optional: bool) -> Iterator[Statement]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (Statement(it.name, (), f"{file}, line {node.lineno}", optional) for it in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = file.split("/")[: -node.level] if node.level else []
            module = ".".join(filter(None, [*package, node.module]))
            yield Statement(
                module, tuple(it.name for it in node.names), f"{file}, line {node.lineno}", optional
            )
        elif isinstance(node, ast.If) and ast.unparse(node.test) in _NEVER_TRUE:
            yield from _statements(node.orelse, file, optional)
        elif isinstance(node, ast.Try) and any(map(_catches_import_error, node.handlers)):
            yield from _statements(node.body, file, optional=True)
            yield from _statements([*node.handlers, *node.orelse, *node.finalbody], file, optional)
        elif not isinstance(node, ast.expr):
            yield from _statements(ast.iter_child_nodes(node), file, optional)


def _catches_import_error(handler: ast.ExceptHandler) -> bool:
    caught = ast.unparse(handler.type) if handler.type else "ImportError"
    return "ImportError" in caught or "ModuleNotFoundError" in caught


def _sources(statement: Statement) -> list[str]:
    """The files that a statement could run."""
    parts = statement.module.split(".")
    paths = ["/".join(parts[: it + 1]) for it in range(len(parts))]
    paths += [f"{paths[-1]}/{it}" for it in statement.names]
    return [path + ending for path in paths for ending in (".py", "/__init__.py")]
