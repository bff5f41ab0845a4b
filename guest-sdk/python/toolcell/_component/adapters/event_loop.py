"""An event loop for asyncio that waits for the host's requests and calls, where others wait for sockets."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from ..activity import activity
from .refusals import no_processes, no_sockets


class _Selector:
    def select(self, timeout: float | None) -> list[object]:
        activity.wait(timeout)
        return []


class EventLoop(asyncio.BaseEventLoop):
    _selector = _Selector()
    _make_subprocess_transport = no_processes
    add_reader = add_writer = no_sockets

    def _process_events(self, events: list[object]) -> None:
        """The selector has already run the callbacks of what ended."""

    def _write_to_self(self) -> None:
        """There is no other thread that would have to wake the loop."""

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        """Runs the function between the loop's other steps, as there are no threads."""
        future = self.create_future()
        self.call_soon(self._run_outside, future, partial(func, *args))
        return future

    def _run_outside(self, future: "asyncio.Future[Any]", function: Callable[[], object]) -> None:
        if future.cancelled():
            return
        # As in a thread, the function may start a loop of its own.
        asyncio._set_running_loop(None)
        try:
            future.set_result(function())
        except Exception as error:  # noqa: BLE001
            future.set_exception(error)
        finally:
            asyncio._set_running_loop(self)


def adapt(module: Any) -> None:
    module.EventLoop = module.SelectorEventLoop = EventLoop
    module.unix_events._DefaultEventLoopPolicy._loop_factory = EventLoop


def adapt_anyio(module: Any) -> None:
    async def run_sync(func: Callable[..., object], *args: object, **_: object) -> object:
        return await asyncio.to_thread(func, *args)

    module.run_sync = run_sync
