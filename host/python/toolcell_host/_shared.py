"""What the awaited classes and the blocking ones have in common: their requests, and all that needs no waiting."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from . import _native
from ._command import COMMAND
from ._errors import error_of
from ._functions import Functions, Responder
from ._json import arguments_text, dumps, loads
from ._options import Arguments, CallOptions, OpenOptions
from ._tools import Tool, tool
from ._values import Diagnostic, ToolInfo

if TYPE_CHECKING:
    from typing_extensions import Self

Holder = TypeVar("Holder", bound="Handled")

Request = tuple[_native.Handle | None, str, str, Responder]


def open_request(options: OpenOptions) -> tuple[Request, Functions | None]:
    rest: dict[str, Any] = {
        key: os.fspath(it) if isinstance(it, os.PathLike) else it for key, it in options.items()
    }
    tools = [it if isinstance(it, Tool) else tool(it) for it in rest.pop("tools", ())]
    functions = Functions(tools, rest.pop("hook", None), rest.pop("approver", None))
    request = {
        "options": rest,
        "tools": [it._description for it in tools],
        "hook": functions.hook is not None,
        "approver": functions.approver is not None,
        "command": COMMAND,
    }
    has_functions = tools or request["hook"] or request["approver"]
    return (None, dumps(request), "", Responder(None, None)), functions if has_functions else None


def by_name(name: str) -> dict[str, str]:
    """Names a tool as a model did. A lone surrogate in the name makes it unknown, and not the request invalid."""
    return {"name": name.encode(errors="replace").decode()}


class Handled:
    """An object that stands for one of the runtime's."""

    def __init__(self, handle: _native.Handle, functions: Functions | None) -> None:
        self._handle = handle
        self._functions = functions

    def _request(self, request: object) -> Request:
        return self._handle, dumps(request), "", Responder(self._functions, None)

    def _call_request(
        self, tool: object, arguments: Arguments, options: CallOptions, detailed: bool = False
    ) -> Request:
        approver = options.get("approver")
        sent = options | {"approver": approver is not None} if "approver" in options else options
        request = dumps({"call": {"tool": tool, "options": sent, "detailed": detailed}})
        return self._handle, request, arguments_text(arguments), Responder(self._functions, approver)

    def _query(self, query: Mapping[str, object]) -> Any:
        is_result, body = self._handle.query(dumps(query))
        if is_result:
            return body
        raise error_of(body)

    def _beside(self, kind: type[Holder], handle: _native.Handle) -> Holder:
        return kind(handle, self._functions)


class Listing(Handled):
    """The part of a catalog that is known at once."""

    @cached_property
    def tools(self) -> list[ToolInfo]:
        """Every tool, sorted by plugin and operation."""
        return [ToolInfo(**it) for it in self._list("tools")]

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """What could not be loaded. Log these."""
        return [Diagnostic(**it) for it in self._list("diagnostics")]

    def openai_tools(self) -> list[Any]:
        """The `tools` of a request to OpenAI's Chat Completions API."""
        return self._list("openai")

    def openai_strict_tools(self) -> list[Any]:
        """The same in strict mode, for each tool that strict mode can describe."""
        return self._list("openai_strict")

    def openai_responses_tools(self) -> list[Any]:
        """The `tools` of a request to OpenAI's Responses API."""
        return self._list("openai_responses")

    def anthropic_tools(self) -> list[Any]:
        """The `tools` of a request to Anthropic's Messages API."""
        return self._list("anthropic")

    def needs_approval(self, name: str, arguments: Arguments = None) -> bool:
        """Whether a model's call needs approval before it starts. For `call_tool`, its arguments decide."""
        return bool(
            loads(self._query({"needs_approval": {"name": name, "arguments": arguments_text(arguments)}}))
        )

    def narrowed(self, *names: str) -> Self:
        """The part of the catalog that these name: plugins, tools, or the starts of names such as `crm__*`."""
        return self._beside(type(self), self._query({"narrowed": names}))

    def offering(self, *ways: Literal["tools", "search", "code"]) -> Self:
        """A catalog that puts the tools before a model in these ways: each by itself, behind a search, or in scripts."""
        return self._beside(type(self), self._query({"offering": ways}))

    def _list(self, listing: str) -> list[Any]:
        listed: list[Any] = loads(self._query({"list": listing}))
        return listed
