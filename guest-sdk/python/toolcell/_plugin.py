"""The table of operations that a host describes and calls."""

import traceback

from . import _declare, _json
from ._context import Context
from ._errors import DefinitionError, ToolError
from ._operation import Operation

# The host keeps 100 lines of a call's log, and the end of a traceback says the most.
_TRACEBACK_LINES = 40


class Plugin:
    """The tools and requests that have been declared so far."""

    def __init__(self) -> None:
        self._operations: dict[str, Operation] = {}
        for declaration in _declare.declared.tools:
            name = declaration.name
            if name in self._operations:
                raise DefinitionError(f"two tools are named '{name}'; rename one, or use @tool(name=...)")
            try:
                self._operations[name] = Operation(declaration)
            except DefinitionError as error:
                raise DefinitionError(f"the tool '{name}': {error}") from None
        if not self._operations:
            raise DefinitionError("the plugin has no tools; put @tool on a function in plugin.py")
        operations = [it.descriptor for it in self._operations.values()]
        self.descriptor = _json.dumps({"operations": operations, "requests": _declare.declared.requests})

    def invoke(self, context: Context, name: str, arguments: str) -> str:
        """Raises nothing but `ToolError`, since any other exception would trap the instance."""
        if name not in self._operations:
            raise ToolError(f"this plugin has no operation '{name}'")
        try:
            return self._operations[name].run(context, arguments)
        except ToolError:
            raise
        except BaseException as error:
            for line in "".join(traceback.format_exception(error)).splitlines()[-_TRACEBACK_LINES:]:
                context.log(line, "error")
            raise ToolError(_summary(error)) from error


def _summary(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:  # noqa: BLE001
        message = ""
    if isinstance(error, ModuleNotFoundError):
        message += "; a module must be imported while the plugin is built, at the top of plugin.py"
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
