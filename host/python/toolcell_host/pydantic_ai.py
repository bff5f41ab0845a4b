"""A scope's tools for pydantic-ai.

agent = Agent(model, toolsets=[toolcell_host.pydantic_ai.toolset(acme, user="u1")])
"""

from __future__ import annotations

import base64
import sys
from typing import TYPE_CHECKING, Any

from pydantic_ai import ApprovalRequired, BinaryContent, RunContext, ToolDefinition, ToolFailed
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_core import SchemaValidator, core_schema

from ._frameworks import Dispatcher, Source
from ._options import CallOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["toolset"]

# The runtime checks the arguments against the tool's schema.
_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())


def toolset(source: Source, **options: Unpack[CallOptions]) -> AbstractToolset[Any]:
    """The tools of a scope or a catalog, listed anew at each step. A call that needs approval is deferred."""
    return _Toolset(Dispatcher("pydantic-ai", source, options))


class _Toolset(AbstractToolset[Any]):
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    @property
    def id(self) -> None:
        return None

    @property
    def label(self) -> str:
        return "Toolcell's toolset"

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            it.name: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=it.name,
                    description=it.description,
                    parameters_json_schema=it.parameters,
                    strict=False,
                ),
                # Malformed arguments count as retries, and running out of those would end the run.
                max_retries=sys.maxsize,
                args_validator=_ANY_OBJECT,
            )
            for it in await self._dispatcher.definitions()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        # Another tool may pass on its own context, whose approval is not for this call.
        is_own_context = ctx.tool_name == name
        if (
            is_own_context
            and not ctx.tool_call_approved
            and await self._dispatcher.should_pause(name, tool_args)
        ):
            raise ApprovalRequired
        is_approved = is_own_context and ctx.tool_call_approved
        answer = await self._dispatcher.answer(name, tool_args, ctx.tool_call_id, is_approved)
        if answer.is_error:
            raise ToolFailed(answer.text)
        images = [
            BinaryContent(base64.b64decode(it.base64), media_type=it.media_type) for it in answer.images
        ]
        return [answer.text, *images] if images else answer.text
