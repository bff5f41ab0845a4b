"""The way in which FastMCP declares tools and resources, so that its servers need only another import line."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn, TypedDict, overload

from . import _declare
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
        traits = {"uri": uri.replace("*}", "}"), "media_type": mime_type or "text/plain"}
        usable_name = name if NAME.fullmatch(name or "") else None

        def declare(function: Function) -> Function:
            _declare.declared.providers.append(_declaration(function, usable_name, traits, description))
            return function

        return declare

    def run(self, *_: object, **__: object) -> None:
        """Does nothing in a plugin, which the host serves."""
        if Path(getattr(sys.modules["__main__"], "__file__", "")).name == "plugin.py":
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
    return Declaration(function, name or function.__name__, options, description, is_lenient=True)
