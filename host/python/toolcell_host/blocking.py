"""The classes of `toolcell_host` for a program without an event loop.

A call releases the GIL, and Ctrl-C stops it. Your tools, hook and approver run on the thread that made the call.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import ToolError, error_of
from ._functions import Responder
from ._json import arguments_text, dumps, loads
from ._options import Arguments, CallOptions, GuardOptions, OpenOptions
from ._shared import Handled, Listing, by_name, open_request
from ._values import Output, output_of

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = ["Catalog", "GuardStream", "Runtime", "Scope"]

_USER_ONLY = {"user"}


class Runtime(Handled):
    """The plugins, the sandbox and every scope's catalog. Open one for a process."""

    @classmethod
    def open(cls, **options: Unpack[OpenOptions]) -> Self:
        """Starts a runtime. It does not wait for plugins to compile, but the first call of one does."""
        request, functions = open_request(options)
        return cls(_perform(*request), functions)

    def scope(self, tenant: str, env: str) -> Scope:
        """One environment of one tenant. No two scopes share an instance."""
        return self._beside(Scope, self._query({"scope": (tenant, env)}))

    def close(self) -> None:
        """Cancels the calls in flight, ends upstream servers, and writes the last audit records."""
        _perform(*self._request("close"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Callable(Handled):
    """The calls that a scope and a catalog both take."""

    def call(
        self, plugin: str, operation: str, arguments: Arguments = None, **options: Unpack[CallOptions]
    ) -> Any:
        """Returns a tool's result, or raises `ToolError`."""
        # The plainest call takes less time than writing its request would.
        if self._functions is None and options.keys() <= _USER_ONLY:
            is_result, body = self._handle.call(
                plugin, operation, arguments_text(arguments), options.get("user")
            )
            if is_result:
                return loads(body)
            raise error_of(body)
        return loads(_perform(*self._call_request({"id": (plugin, operation)}, arguments, options)))

    def call_detailed(
        self, plugin: str, operation: str, arguments: Arguments = None, **options: Unpack[CallOptions]
    ) -> Output:
        """Like `call`, with the result's attachments, usage and id."""
        return output_of(
            _perform(*self._call_request({"id": (plugin, operation)}, arguments, options, detailed=True))
        )

    def dispatch(self, name: str, arguments: Arguments = None, **options: Unpack[CallOptions]) -> Any:
        """Answers a model's tool call, whatever happens: with the result, or with `{"error", "kind"}`."""
        try:
            return loads(_perform(*self._call_request(by_name(name), arguments, options)))
        except ToolError as error:
            return error.to_json()

    def dispatch_text(self, name: str, arguments: Arguments = None, **options: Unpack[CallOptions]) -> str:
        """Like `dispatch`, as the JSON text that goes back to a model."""
        try:
            return str(_perform(*self._call_request(by_name(name), arguments, options)))
        except ToolError as error:
            return dumps(error.to_json())

    def run_code(self, code: str, **options: Unpack[CallOptions]) -> Any:
        """Runs a script that may call the tools. Returns its `result`, `logs` and `calls`, or raises `ToolError`."""
        return loads(_perform(*self._call_request("script", {"code": code}, options)))

    def guard(self, **options: Unpack[GuardOptions]) -> GuardStream:
        """Opens a stream for one response of a model."""
        return self._beside(GuardStream, _perform(*self._request({"guard": options})))


class Scope(_Callable):
    """One environment of one tenant. Each call goes to its current catalog."""

    def catalog(self) -> Catalog:
        """The scope's tools as they are now."""
        return self._beside(Catalog, _perform(*self._request("catalog")))

    def catalog_after(self, seen: Catalog) -> Catalog:
        """Waits for a catalog that is newer than `seen`. It may have the same tools."""
        _perform(*seen._request("replacement"))
        return self.catalog()

    def reload(self) -> dict[str, Any]:
        """Reads the scope's plugins again, and returns a report of what loaded."""
        return dict(loads(_perform(*self._request("reload"))))


class Catalog(_Callable, Listing):
    """A snapshot of a scope's tools. Its calls run the code that it was made with, even after a reload."""


class GuardStream(Handled):
    """A model's response on its way through the stream guard. Each step returns the events that can be released."""

    def feed_text(self, text: str) -> list[dict[str, Any]]:
        """Takes a chunk of the model's raw text."""
        return list(self._step({"text": text}))

    def feed(self, events: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Takes events, such as the calls that a model server has parsed."""
        return list(self._step({"events": list(events)}))

    def finish(self, *, cut_off: bool = False) -> list[dict[str, Any]]:
        """Ends the response. Say `cut_off` if the model did not end it, so that no incomplete call is released."""
        return list(self._step({"finish": {"cut_off": cut_off}}))

    def counters(self) -> dict[str, Any]:
        """Each detector's counters, once the stream has ended."""
        return dict(self._step("counters"))

    def close(self) -> None:
        """Gives up a stream that has not finished."""
        _perform(*self._request("close"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _step(self, step: object) -> Any:
        return loads(_perform(*self._request({"stream": step})))


def _perform(handle: _native.Handle | None, request: str, arguments: str, responder: Responder) -> Any:
    is_result, body = _native.wait(handle, request, arguments, responder.answer)
    if is_result:
        return body
    raise error_of(body) from responder.cause
