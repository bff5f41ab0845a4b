"""A scope's tools for LangChain.

agent = create_agent(model, tools=await toolcell_host.langchain.tools(acme, user="u1"))
"""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage
from langchain_core.runnables.config import ContextThreadPoolExecutor, ensure_config
from langchain_core.tools import BaseTool, ToolException
from langgraph.types import interrupt

from ._errors import ToolError
from ._frameworks import Definition, Dispatcher, Source
from ._json import dumps
from ._options import CallOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["tools"]


async def tools(source: Source, **options: Unpack[CallOptions]) -> list[BaseTool]:
    """The tools that a scope or a catalog has now. A call that needs approval interrupts the graph."""
    dispatcher = Dispatcher("langchain", source, options)
    return [_Tool(dispatcher, it) for it in await dispatcher.definitions()]


class _Tool(BaseTool):
    _dispatcher: Dispatcher
    # The program may change `name`, which is what the model sees.
    _catalog_name: str

    def __init__(self, dispatcher: Dispatcher, definition: Definition) -> None:
        super().__init__(
            name=definition.name,
            description=definition.description,
            args_schema=definition.parameters,
            handle_tool_error=True,
        )
        self._dispatcher = dispatcher
        self._catalog_name = definition.name

    def _to_args_and_kwargs(
        self, tool_input: str | dict[str, Any], tool_call_id: str | None
    ) -> tuple[tuple[str, ...], dict[str, Any]]:
        # As keywords, arguments such as `self` and `config` would collide with LangChain's own.
        return (), {"arguments": tool_input, "call_id": tool_call_id}

    def _run(self, arguments: str | dict[str, Any], call_id: str | None) -> object:
        if not _is_loop_running():
            return asyncio.run(self._arun(arguments, call_id))
        # A thread can run only one loop.
        with ContextThreadPoolExecutor(1) as executor:
            return executor.submit(asyncio.run, self._arun(arguments, call_id)).result()

    async def _arun(self, arguments: str | dict[str, Any], call_id: str | None) -> object:
        name, is_approved = self._catalog_name, False
        if (
            isinstance(arguments, dict)
            and await self._dispatcher.should_pause(name, arguments)
            and _can_pause()
        ):
            _require_approval(self.name, arguments)
            is_approved = True
        answer = await self._dispatcher.answer(name, arguments, call_id, is_approved)
        if answer.is_error:
            raise ToolException(answer.text)
        images = [{"type": "image", "base64": it.base64, "mime_type": it.media_type} for it in answer.images]
        return [{"type": "text", "text": answer.text}, *images] if images else answer.text


def _is_loop_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _can_pause() -> bool:
    """Whether a graph is running that can be resumed, and that would bring a decision to this call alone."""
    config = ensure_config()
    internals = config.get("configurable", {})
    if not internals.get("__pregel_checkpointer"):
        return False
    if "__pregel_push" in config.get("metadata", {}).get("langgraph_path", ()):
        return True
    # Without `Send`, a message's calls share a task. The first to ask would get the decision, and all would rerun.
    messages = internals["__pregel_read"](["messages"]).get("messages", ())
    last = next((it for it in reversed(messages) if isinstance(it, AIMessage)), None)
    return last is not None and len(last.tool_calls) == 1


def _require_approval(name: str, arguments: dict[str, Any]) -> None:
    """Interrupts the graph. When that is resumed, this returns only if the call was approved."""
    question = f"Allow the tool '{name}' to run with these arguments?\n{dumps(arguments)}"
    # This is the shape in which `HumanInTheLoopMiddleware` asks.
    request = {
        "action_requests": [{"name": name, "args": arguments, "description": question}],
        "review_configs": [{"action_name": name, "allowed_decisions": ["approve", "reject"]}],
    }
    match interrupt(request):
        case {"decisions": [{"type": "approve"}]}:
            return
        case {"decisions": [{"type": "reject"} as decision]}:
            reason = decision.get("message") or f"the call of '{name}' was declined"
            raise ToolException(dumps(ToolError(reason, kind="denied").to_json()))
        case other:
            raise ValueError(f"'{name}' takes one decision, of the type 'approve' or 'reject', not {other!r}")
