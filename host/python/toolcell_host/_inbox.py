"""Brings the runtime's events to an event loop, which watches one descriptor for them."""

import asyncio
import contextvars
import itertools
import os
import weakref
from typing import Any

from . import _native
from ._errors import error_of
from ._functions import CRASHED, Responder

# A loop with one call stays awake for so many turns, since waking it would take as long as a short call does.
_TURNS_AWAKE = 6

# A loop keeps its inbox alive through its reader, until it is closed.
_inboxes: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, weakref.ref["_Inbox"]] = (
    weakref.WeakKeyDictionary()
)
os.register_at_fork(after_in_child=_inboxes.clear)


async def perform(handle: _native.Handle | None, request: str, arguments: str, responder: Responder) -> Any:
    """Runs a request on the runtime's threads. Cancelling the task stops it."""
    loop = asyncio.get_running_loop()
    known = _inboxes.get(loop)
    inbox = (known and known()) or _Inbox(loop)
    id_, ended = next(inbox.ids) & 0xFFFF_FFFF, loop.create_future()
    inbox.operations[id_] = (ended, responder, contextvars.copy_context())
    try:
        inbox.native.start(id_, handle, request, arguments)
        for _ in range(_TURNS_AWAKE if len(inbox.operations) == 1 else 0):
            await asyncio.sleep(0)
            inbox.deliver()
            if ended.done():
                break
        is_result, body = await ended
    except BaseException:
        inbox.operations.pop(id_, None)
        inbox.native.cancel(id_)
        raise
    if is_result:
        return body
    raise error_of(body) from responder.cause


class _Inbox:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.native = _native.Inbox()
        self.ids = itertools.count()
        self.operations: dict[
            int, tuple[asyncio.Future[tuple[bool, Any]], Responder, contextvars.Context]
        ] = {}
        self._answering: dict[int, asyncio.Task[Any]] = {}
        # The reader would otherwise keep the first caller's context variables alive.
        contextvars.Context().run(loop.add_reader, self.native.fileno(), self.deliver)
        _inboxes[loop] = weakref.ref(self)

    def deliver(self) -> None:
        for kind, id_, number, body in self.native.take():
            if kind == "withdrawal":
                if task := self._answering.get(number):
                    task.cancel()
            elif operation := self.operations.get(id_):
                ended, responder, context = operation
                if kind == "question":
                    context.run(self._begin_answer, number, responder, body)
                else:
                    del self.operations[id_]
                    if not ended.done():
                        ended.set_result((kind == "result", body))

    def _begin_answer(self, number: int, responder: Responder, question: str) -> None:
        def send(task: asyncio.Task[Any]) -> None:
            del self._answering[number]
            has_failed = task.cancelled() or task.exception()
            self.native.answer(number, *(CRASHED if has_failed else task.result()))

        self._answering[number] = asyncio.create_task(responder.answer_in_loop(question))
        self._answering[number].add_done_callback(send)
