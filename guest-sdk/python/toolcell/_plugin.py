"""The tables of operations and providers that a host describes and calls."""

import traceback
from collections.abc import Mapping
from typing import TypeVar

from . import _declare, _json
from ._context import Context
from ._declare import Declaration
from ._errors import DefinitionError, ToolError
from ._operation import Operation
from ._provider import Provider

# The host keeps 100 lines of a call's log, and the end of a traceback says the most.
_TRACEBACK_LINES = 40

_Entry = TypeVar("_Entry", Operation, Provider)


class Plugin:
    """The tools, providers and requests that have been declared so far."""

    def __init__(self) -> None:
        declared = _declare.declared
        self._operations = _table("tool", Operation, declared.tools)
        self._providers = _table("provider", Provider, declared.providers)
        if not (self._operations or self._providers):
            raise DefinitionError("the plugin has no tools; put @tool on a function in plugin.py")
        operations = [it.descriptor for it in self._operations.values()]
        self.descriptor = _json.dumps({"operations": operations, "requests": declared.requests})
        self.providers_descriptor = _json.dumps(
            {"providers": [it.descriptor for it in self._providers.values()]}
        )

    def invoke(self, context: Context, name: str, arguments: str) -> str:
        return _run("operation", self._operations, context, name, arguments)

    def provide(self, context: Context, name: str, request: str) -> str:
        return _run("provider", self._providers, context, name, request)


def _table(noun: str, kind: type[_Entry], declarations: list[Declaration]) -> dict[str, _Entry]:
    table: dict[str, _Entry] = {}
    for declaration in declarations:
        name = declaration.name
        if name in table:
            raise DefinitionError(f"two {noun}s are named '{name}'; rename one, or use @{noun}(name=...)")
        try:
            table[name] = kind(declaration)
        except DefinitionError as error:
            raise DefinitionError(f"the {noun} '{name}': {error}") from None
    return table


def _run(noun: str, table: Mapping[str, _Entry], context: Context, name: str, arguments: str) -> str:
    """Raises nothing but `ToolError`, since any other exception would trap the instance."""
    if name not in table:
        raise ToolError(f"this plugin has no {noun} '{name}'")
    try:
        return table[name].run(context, arguments)
    except BaseException as error:
        cause = _first_cause(error)
        if isinstance(cause, ToolError):
            raise cause from None
        for line in _traceback(error).splitlines()[-_TRACEBACK_LINES:]:
            context.log(line, "error")
        raise ToolError(_summary(cause)) from error


def _traceback(error: BaseException) -> str:
    """Leaves out the frames of the SDK and of asyncio that lead to the author's function."""
    start = error.__traceback__
    while start and start.tb_next and start.tb_frame.f_globals.get("__package__") in (__package__, "asyncio"):
        start = start.tb_next
    return "".join(traceback.format_exception(type(error), error, start))


def _first_cause(error: BaseException) -> BaseException:
    """A `TaskGroup` wraps the failure of a task in a group, whose own message says nothing."""
    while type(error).__name__.endswith("ExceptionGroup"):
        error = error.exceptions[0]  # type: ignore[attr-defined]
    return error


def _summary(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:  # noqa: BLE001
        message = ""
    if isinstance(error, ModuleNotFoundError):
        message += "; a plugin has the pure-Python packages under `dependencies` in pyproject.toml"
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
