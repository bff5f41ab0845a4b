"""The way in which FastMCP declares tools and resources, so that its servers need only another import line."""

import dis
import inspect
import itertools
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypedDict, overload

from . import _declare
from ._context import Context
from ._declare import Declaration, Function
from ._errors import DefinitionError
from ._signature import NAME

_HINTS = {
    "readonlyhint": "read_only",
    "destructivehint": "destructive",
    "idempotenthint": "idempotent",
    "openworldhint": "open_world",
}
# These options label a server or a tool, or set up a transport. None changes what a call does.
_IGNORED = {
    *("title", "tags", "meta", "icons", "version", "description", "website_url", "dependencies"),
    *("host", "port", "debug", "log_level", "json_response", "stateless_http"),
    *("annotations", "structured_output"),
}


class ToolAnnotations(TypedDict, total=False):
    """The hints of `@mcp.tool(annotations=...)`."""

    title: str
    readOnlyHint: bool
    destructiveHint: bool
    idempotentHint: bool
    openWorldHint: bool


class FastMCP:
    """Declares the plugin's tools and providers. The plugin is named after its file, whatever `name` is."""

    def __init__(self, name: str | None = None, instructions: str | None = None, **options: object) -> None:
        self.name, self.instructions = name, instructions
        _check_options("FastMCP", options)

    @overload
    def tool(self, function: Function, /, **options: Any) -> Function: ...
    @overload
    def tool(self, name: str | None = None, **options: Any) -> Callable[[Function], Function]: ...
    def tool(  # type: ignore[misc]
        self,
        function: Any = None,
        /,
        *,
        name: str | None = None,
        description: str | None = None,
        annotations: Any = None,
        **options: object,
    ) -> Any:
        """Like `@tool`, but a docstring and types are optional."""
        _check_options("mcp.tool", options)
        if isinstance(function, str):
            function, name = None, function
        given: Mapping[str, object] = dict(annotations or {})
        spellings = {key.replace("_", "").lower(): it for key, it in given.items() if it is not None}
        hints = {hint: spellings[key] for key, hint in _HINTS.items() if key in spellings}

        def declare(function: Function) -> Function:
            _declare.declared.tools.append(_declaration(function, name, hints, description))
            return function

        return declare if function is None else declare(function)

    def add_tool(self, function: Callable[..., Any], **options: Any) -> None:
        self.tool(function, **options)

    def resource(
        self,
        uri: str,
        *,
        name: str | None = None,
        description: str | None = None,
        mime_type: str | None = None,
        **options: object,
    ) -> Callable[[Function], Function]:
        """Like `@provider(uri=...)`."""
        if not isinstance(uri, str):
            raise DefinitionError('mcp.resource takes a URI: @mcp.resource("notes://{id}")')
        _check_options("mcp.resource", options)
        # Here each part of a URI may hold slashes, as FastMCP's `{part*}` does.
        traits = {"uri": re.sub(r"\*\}", "}", uri), "media_type": mime_type or "text/plain"}
        usable_name = name if NAME.fullmatch(name or "") else None

        def declare(function: Function) -> Function:
            _declare.declared.providers.append(_declaration(function, usable_name, traits, description))
            return function

        return declare

    def run(self, *_: object, **__: object) -> None:
        """Does nothing in a plugin, which the host serves."""
        if inspect.stack(0)[-1].frame.f_globals.get("__file__", "").endswith("plugin.py"):
            sys.exit("A plugin is served by its host. Run `toolcell dev` in the project's folder.")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise DefinitionError(f"mcp.{name} is not supported; a plugin has mcp.tool and mcp.resource")


def _check_options(owner: str, options: Mapping[str, object]) -> None:
    if unknown := [name for name, value in options.items() if name not in _IGNORED and value is not None]:
        raise DefinitionError(f"{owner}({unknown[0]}=...) is not supported; leave it out")


def _declaration(
    function: Callable[..., Any], name: str | None, options: dict[str, Any], description: str | None
) -> Declaration:
    _declare.check_function(function, "@mcp.tool")
    _check_use_of_context(inspect.unwrap(function))
    return Declaration(function, name or function.__name__, options, description, is_lenient=True)


def _check_use_of_context(function: Callable[..., Any]) -> None:
    """Refuses `ctx.sample(...)` and the like now, rather than in a call."""
    parameters = inspect.signature(function).parameters
    names = [name for name, it in parameters.items() if re.search(r"\bContext\b", str(it.annotation))]
    if not names:
        return
    for load, access in itertools.pairwise(dis.get_instructions(function)):
        variable = load.argval[-1] if load.opname.count("FAST") == 2 else load.argval
        is_context = "LOAD" in load.opname and load.opname != "LOAD_CONST" and variable in names
        # Our `log` is not awaited, and takes other arguments.
        is_missing = access.argval == "log" or not hasattr(Context, str(access.argval))
        if is_context and access.opname in ("LOAD_ATTR", "LOAD_METHOD") and is_missing:
            raise DefinitionError(
                f"'{function.__name__}': {variable}.{access.argval} is not supported; of FastMCP's context "
                "there are debug, info, warning, error and report_progress"
            )
