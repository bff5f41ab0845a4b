"""A scope's tools for the OpenAI Agents SDK.

agent = Agent(name="assistant", tools=await toolcell_host.openai_agents.tools(acme, user="u1"))
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agents import (
    Agent,
    FunctionTool,
    RunContextWrapper,
    Tool,
    ToolApprovalItem,
    ToolOutputImage,
    ToolOutputText,
)
from agents.tool_context import ToolContext

from ._frameworks import Definition, Dispatcher, Source
from ._options import CallOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["tools"]


async def tools(source: Source, **options: Unpack[CallOptions]) -> list[Tool]:
    """The tools that a scope or a catalog has now. A call that needs approval interrupts the run."""
    dispatcher = Dispatcher("openai-agents", source, options)
    return [await _tool(dispatcher, it) for it in await dispatcher.definitions()]


async def _tool(dispatcher: Dispatcher, definition: Definition) -> FunctionTool:
    name = definition.name

    async def needs_approval(_context: RunContextWrapper[Any], arguments: dict[str, Any], _id: str) -> bool:
        return await dispatcher.should_pause(name, arguments)

    async def invoke(context: ToolContext[Any], arguments: str) -> object:
        is_approved = _is_approved(context, name, arguments)
        answer = await dispatcher.answer(name, arguments, context.tool_call_id, is_approved)
        images = [
            ToolOutputImage(image_url=f"data:{it.media_type};base64,{it.base64}") for it in answer.images
        ]
        return [ToolOutputText(text=answer.text), *images] if images else answer.text

    # If `needs_approval` is a function, the SDK also interrupts for arguments that are empty or malformed.
    may_pause = name == "call_tool" or await dispatcher.should_pause(name, None)
    return FunctionTool(
        name=name,
        description=definition.description,
        params_json_schema=definition.parameters,
        on_invoke_tool=invoke,
        strict_json_schema=False,
        needs_approval=needs_approval if may_pause else False,
    )


def _is_approved(context: ToolContext[Any], name: str, arguments: str) -> bool:
    call, agent = context.tool_call, context.agent
    # Another tool may pass on its own context, whose approval is not for this call.
    if call is None or not isinstance(agent, Agent) or (call.name, call.arguments) != (name, arguments):
        return False
    namespace = context.tool_namespace
    item = ToolApprovalItem(agent=agent, raw_item=call, tool_name=name, tool_namespace=namespace)
    return bool(
        context.get_approval_status(name, call.call_id, tool_namespace=namespace, current_invocation=item)
    )
