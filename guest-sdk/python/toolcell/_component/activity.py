"""What the call in progress is waiting for: its HTTP requests, and the calls that it has started."""

import time
from collections import deque
from collections.abc import Callable

from .._calls import CallQueue
from .bindings import monotonic_clock, poll
from .exchange import ExchangeError, Incoming, Outgoing, exchange, nanoseconds

# The host fails the requests of a call beyond this many.
_REQUESTS_AT_ONCE = 16
# Started calls have no pollable, so requests and calls are waited for in turns of this many seconds.
_TURN = 0.01


class _Transfer:
    """A request that is waiting for its turn, is under way or has ended."""

    def __init__(self, request: Outgoing, on_end: Callable[[], object]) -> None:
        self._steps, self._on_end = exchange(request), on_end
        self._outcome: Incoming | Exception | None = None
        self.pollable: object = None

    @property
    def has_ended(self) -> bool:
        return self._outcome is not None

    def step(self) -> None:
        try:
            self.pollable = next(self._steps)
            return
        except StopIteration as end:
            self._outcome = end.value
        except Exception as error:  # noqa: BLE001
            self._outcome = error
        self._on_end()

    def cancel(self) -> None:
        self._steps.close()
        self._outcome = self._outcome or ExchangeError("broken", "the request was cancelled")

    def result(self) -> Incoming:
        if isinstance(self._outcome, Incoming):
            return self._outcome
        raise self._outcome or RuntimeError("the request has not ended")


class _Activity:
    def __init__(self) -> None:
        self._calls: CallQueue | None = None
        self._waiting: deque[_Transfer] = deque()
        self._running: list[_Transfer] = []

    def begin_call(self, calls: CallQueue) -> None:
        self._calls = calls

    def end_call(self) -> None:
        self._calls = None
        for transfers in (self._running, self._waiting):
            while transfers:
                transfers.pop().cancel()

    def send(self, request: Outgoing) -> Incoming:
        """Waits for one request's reply. The other requests go on meanwhile."""
        transfer = self._start(request, lambda: None)
        while not transfer.has_ended:
            self._advance_requests(None)
        return transfer.result()

    async def send_async(self, request: Outgoing) -> Incoming:
        import asyncio

        ended = asyncio.Event()
        transfer = self._start(request, ended.set)
        try:
            await ended.wait()
        finally:
            transfer.cancel()
        return transfer.result()

    def wait(self, timeout: float | None) -> None:
        """Waits until a request or a started call has got further, or the seconds have passed."""
        has_requests = bool(self._running or self._waiting)
        if self._calls and self._calls.is_busy():
            self._calls.advance(
                min(_TURN, _TURN if timeout is None else timeout) if has_requests else timeout
            )
            self._advance_requests(0)
        elif has_requests:
            self._advance_requests(timeout)
        elif timeout is None:
            raise RuntimeError("every task is waiting for another, so none can go on")
        elif timeout > 0:
            time.sleep(timeout)

    def _start(self, request: Outgoing, on_end: Callable[[], object]) -> _Transfer:
        if self._calls is None:
            raise RuntimeError("a request can be sent only during a call; move it into a tool")
        self._waiting.append(transfer := _Transfer(request, on_end))
        self._fill_room()
        return transfer

    def _advance_requests(self, timeout: float | None) -> None:
        if self._fill_room() or not self._running:
            return
        pollables = [it.pollable for it in self._running]
        if timeout is None:
            ready = poll.poll(pollables)
        else:
            with monotonic_clock.subscribe_duration(nanoseconds(timeout)) as timer:
                ready = poll.poll([*pollables, timer])
        for index in set(ready) - {len(pollables)}:
            self._running[index].step()

    def _fill_room(self) -> bool:
        """Starts the requests that have room. Returns whether it took any from the queue."""
        self._running = [it for it in self._running if not it.has_ended]
        waiting = len(self._waiting)
        while self._waiting and len(self._running) < _REQUESTS_AT_ONCE:
            transfer = self._waiting.popleft()
            if not transfer.has_ended:
                transfer.step()
            if not transfer.has_ended:
                self._running.append(transfer)
        return len(self._waiting) < waiting


activity = _Activity()
