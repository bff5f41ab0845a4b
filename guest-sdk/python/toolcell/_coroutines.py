"""Runs `async` tools. Only a plugin that has one imports this module, and with it asyncio."""

import asyncio
import atexit
from collections.abc import Awaitable
from functools import cache
from typing import Any


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """All calls share one loop, since a lock or a queue at a plugin's top level binds itself to its first."""
    loop = asyncio.new_event_loop()
    atexit.register(loop.close)
    return loop


def run(awaitable: Awaitable[Any]) -> Any:
    """Returns the awaitable's result, and cancels the tasks that it leaves."""
    loop = _loop()
    try:
        return loop.run_until_complete(awaitable)
    finally:
        while tasks := asyncio.all_tasks(loop):
            for task in tasks:
                task.cancel()
            loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))
