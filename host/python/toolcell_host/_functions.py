"""Answers the runtime's questions with the program's tools, hook and approvers."""

import asyncio
import contextvars
import inspect
import json
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from ._errors import ToolError
from ._json import dumps
from ._options import Approver, Hook
from ._tools import Tool
from ._values import Call

logger = logging.getLogger("toolcell_host")

Answer = tuple[str | None, str | None]
"""What a function returned, as JSON, or else the message of its `ToolError`. A crash has neither."""

CRASHED: Answer = (None, None)


@dataclass(frozen=True)
class Functions:
    tools: list[Tool[..., Any]]
    hook: Hook | None
    approver: Approver | None


class Responder:
    """Answers the questions of one operation."""

    __slots__ = ("_functions", "_own_approver", "cause")

    def __init__(self, functions: Functions | None, own_approver: Approver | None) -> None:
        self._functions = functions
        self._own_approver = own_approver
        self.cause: BaseException | None = None
        """The last exception of a function, which the operation's error is chained to."""

    def answer(self, text: str) -> Answer:
        """Runs a plain function on this thread."""
        try:
            question = _Question(text, self._functions, self._own_approver)
            result = question.put()
            if inspect.isawaitable(result):
                # This thread may have a loop that is running, as in a notebook.
                result = _in_thread(partial(asyncio.run, _awaited(result))).result()
            return question.answer(result)
        except Exception as error:  # noqa: BLE001
            return self._failure(error)

    async def answer_in_loop(self, text: str) -> Answer:
        """Awaits a coroutine function. Any other gets a thread, since it may block."""
        try:
            question = _Question(text, self._functions, self._own_approver)
            is_coroutine = inspect.iscoroutinefunction(question.function)
            result = question.put() if is_coroutine else await asyncio.wrap_future(_in_thread(question.put))
            return question.answer(await result if inspect.isawaitable(result) else result)
        # A function that runs argparse on a model's text must not end the loop for every tenant.
        except (Exception, SystemExit) as error:  # noqa: BLE001
            return self._failure(error)

    def _failure(self, error: BaseException) -> Answer:
        self.cause = error
        if isinstance(error, ToolError):
            return None, str(error.message).encode(errors="replace").decode()
        logger.error("a function of the host failed in a tool call", exc_info=error)
        return CRASHED


class _Question:
    def __init__(self, text: str, functions: Functions | None, own_approver: Approver | None) -> None:
        asked = json.loads(text)
        self._arguments = asked["arguments"]
        self._call = Call(arguments=json.loads(self._arguments), **asked["call"])
        self._tool: Tool[..., Any] | None = None
        self.function: Any
        match asked["function"]:
            case int(index) if functions:
                self._tool = functions.tools[index]
                self.function = self._tool.function
            case "own_approver":
                self.function = own_approver
            case name:
                self.function = getattr(functions, name)

    def put(self) -> Any:
        try:
            if self._tool:
                return self.function(**self._tool._keywords(self._call, self._arguments))
            return self.function(self._call)
        except StopIteration as error:
            # A future cannot hold this exception, and would never end.
            raise RuntimeError("the function raised StopIteration") from error

    def answer(self, result: object) -> Answer:
        return dumps(self._tool._result(result) if self._tool else result), None


def _in_thread(work: Callable[[], Any]) -> Future[Any]:
    """Gives work a thread of its own. In a pool, one tenant's waiting approvals would hold up every other's calls."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # noqa: BLE001
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable
