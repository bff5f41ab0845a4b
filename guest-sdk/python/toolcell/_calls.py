"""Calls of other tools that run side by side."""

import json
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, Protocol

from ._errors import ToolError

# A call's result as JSON text, or its failure.
Answer = str | ToolError


class Runner(Protocol):
    """Runs started calls, as `start`, `wait-any` and `cancel` of the host's context do."""

    def start(self, tool: str, arguments: str) -> int | None: ...

    def wait_any(self, numbers: list[int], timeout: float | None) -> tuple[int, Answer] | None: ...

    def cancel(self, number: int) -> None: ...


class Call:
    """A call of another tool, from `Context.start`. It is cancelled when the call that started it ends."""

    def __init__(self, queue: "CallQueue") -> None:
        self._queue = queue
        self._number: int | None = None
        self._answer: Answer | None = None
        self._listeners: list[Callable[[Call], None]] = []

    def result(self) -> Any:
        """Waits for the call, and returns or raises what `Context.call` would."""
        while self._answer is None:
            self._queue.advance()
        if isinstance(self._answer, ToolError):
            raise self._answer
        return json.loads(self._answer)

    def __await__(self) -> Generator[Any, None, Any]:
        """Like `result`, but other tasks run meanwhile. Cancelling the task cancels the call."""
        import asyncio

        # A native test's calls have ended already. In a component, the event loop takes the later answers.
        while self._answer is None and self._queue.advance(0):
            pass
        if self._answer is None:
            ended = asyncio.Event()
            self._listeners.append(lambda _: ended.set())
            try:
                yield from ended.wait().__await__()
            finally:
                self.cancel()
        return self.result()

    def cancel(self) -> None:
        """Stops the call, unless its answer has been taken. A part of its work may have been done."""
        if self._answer is None:
            self._queue.cancel(self)
            self._end(ToolError("the call was cancelled", kind="cancelled"))

    def _end(self, answer: Answer) -> None:
        self._answer = answer
        while self._listeners:
            self._listeners.pop()(self)


class CallQueue:
    """The started calls of one context. Those for which the host has no room wait here."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._waiting: deque[tuple[Call, str, str]] = deque()
        self._running: dict[int, Call] = {}

    def start(self, tool: str, arguments: str) -> Call:
        call = Call(self)
        self._waiting.append((call, tool, arguments))
        self._start_waiting()
        return call

    def is_busy(self) -> bool:
        self._start_waiting()
        return bool(self._running)

    def advance(self, timeout: float | None = None) -> bool:
        """Waits until one more call has ended, and returns whether one has within these seconds."""
        self._start_waiting()
        if ended := self._runner.wait_any([*self._running], timeout):
            number, answer = ended
            self._running.pop(number)._end(answer)
        return ended is not None

    def cancel(self, call: Call) -> None:
        # The room is not filled here, or cancelling many calls in turn would start each of them first.
        if call._number is not None:
            self._runner.cancel(call._number)
            del self._running[call._number]

    def as_completed(self, calls: Iterable[Call]) -> Iterator[Call]:
        distinct = dict.fromkeys(calls)
        ended: deque[Call] = deque()
        for call in distinct:
            if call._queue is not self:
                raise ValueError("this call was started by another context")
            if call._answer is None:
                call._listeners.append(ended.append)
            else:
                ended.append(call)
        for _ in distinct:
            while not ended:
                self.advance()
            yield ended.popleft()

    def _start_waiting(self) -> None:
        while self._waiting:
            call, tool, arguments = entry = self._waiting.popleft()
            if call._answer is not None:
                continue
            call._number = self._runner.start(tool, arguments)
            if call._number is None:
                self._waiting.appendleft(entry)
                return
            self._running[call._number] = call
