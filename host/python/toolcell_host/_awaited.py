"""The classes for a program with an event loop. `blocking.py` has their twins."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ._errors import ToolError
from ._inbox import perform
from ._json import dumps, loads
from ._options import Arguments, CallOptions, GuardOptions, OpenOptions
from ._shared import Handled, Listing, by_name, open_request
from ._values import Output, output_of

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class Runtime(Handled):
    """The plugins, the sandbox and every scope's catalog. Open one for a process."""

    @classmethod
    async def open(cls, **options: Unpack[OpenOptions]) -> Self:
        """Starts a runtime. It does not wait for plugins to compile, but the first call of one does."""
        request, functions = open_request(options)
        return cls(await perform(*request), functions)

    def scope(self, tenant: str, env: str) -> Scope:
        """One environment of one tenant. No two scopes share an instance."""
        return self._beside(Scope, self._query({"scope": (tenant, env)}))

    async def close(self) -> None:
        """Cancels the calls in flight, ends upstream servers, and writes the last audit records."""
        await perform(*self._request("close"))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class _Callable(Handled):
    """The calls that a scope and a catalog both take."""

    async def call(
        self, plugin: str, operation: str, arguments: Arguments = None, **options: Unpack[CallOptions]
    ) -> Any:
        """Returns a tool's result, or raises `ToolError`."""
        return loads(await perform(*self._call_request({"id": (plugin, operation)}, arguments, options)))

    async def call_detailed(
        self, plugin: str, operation: str, arguments: Arguments = None, **options: Unpack[CallOptions]
    ) -> Output:
        """Like `call`, with the result's attachments, usage and id."""
        return output_of(
            await perform(*self._call_request({"id": (plugin, operation)}, arguments, options, detailed=True))
        )

    async def dispatch(self, name: str, arguments: Arguments = None, **options: Unpack[CallOptions]) -> Any:
        """Answers a model's tool call, whatever happens: with the result, or with `{"error", "kind"}`."""
        try:
            return loads(await perform(*self._call_request(by_name(name), arguments, options)))
        except ToolError as error:
            return error.to_json()

    async def dispatch_text(
        self, name: str, arguments: Arguments = None, **options: Unpack[CallOptions]
    ) -> str:
        """Like `dispatch`, as the JSON text that goes back to a model."""
        try:
            return str(await perform(*self._call_request(by_name(name), arguments, options)))
        except ToolError as error:
            return dumps(error.to_json())

    async def run_code(self, code: str, **options: Unpack[CallOptions]) -> Any:
        """Runs a script that may call the tools. Returns its `result`, `logs` and `calls`, or raises `ToolError`."""
        return loads(await perform(*self._call_request("script", {"code": code}, options)))

    async def guard(self, **options: Unpack[GuardOptions]) -> GuardStream:
        """Opens a stream for one response of a model."""
        return self._beside(GuardStream, await perform(*self._request({"guard": options})))


class Scope(_Callable):
    """One environment of one tenant. Each call goes to its current catalog."""

    async def catalog(self) -> Catalog:
        """The scope's tools as they are now."""
        return self._beside(Catalog, await perform(*self._request("catalog")))

    async def catalog_after(self, seen: Catalog) -> Catalog:
        """Waits for a catalog that is newer than `seen`. It may have the same tools."""
        await perform(*seen._request("replacement"))
        return await self.catalog()

    async def reload(self) -> dict[str, Any]:
        """Reads the scope's plugins again, and returns a report of what loaded."""
        return dict(loads(await perform(*self._request("reload"))))


class Catalog(_Callable, Listing):
    """A snapshot of a scope's tools. Its calls run the code that it was made with, even after a reload."""


class GuardStream(Handled):
    """A model's response on its way through the stream guard. Each step returns the events that can be released."""

    async def feed_text(self, text: str) -> list[dict[str, Any]]:
        """Takes a chunk of the model's raw text."""
        return list(await self._step({"text": text}))

    async def feed(self, events: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Takes events, such as the calls that a model server has parsed."""
        return list(await self._step({"events": list(events)}))

    async def finish(self, *, cut_off: bool = False) -> list[dict[str, Any]]:
        """Ends the response. Say `cut_off` if the model did not end it, so that no incomplete call is released."""
        return list(await self._step({"finish": {"cut_off": cut_off}}))

    async def counters(self) -> dict[str, Any]:
        """Each detector's counters, once the stream has ended."""
        return dict(await self._step("counters"))

    async def close(self) -> None:
        """Gives up a stream that has not finished."""
        await perform(*self._request("close"))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _step(self, step: object) -> Any:
        return loads(await perform(*self._request({"stream": step})))
