"""Helpers for native tests: a context without a host, and calls that go through JSON as a host's do."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from . import _json, _url
from ._calls import Answer
from ._context import Context, Level
from ._errors import ToolError
from ._plugin import Plugin
from ._store import Bucket
from .database import Column, Params, Rows, _write_request
from .http import Request, Response

__all__ = ["FakeContext", "call", "describe", "provide"]


def describe() -> Any:
    """The descriptor of the tools and providers that have been imported: their names, descriptions and schemas."""
    plugin = Plugin()
    providers = json.loads(plugin.providers_descriptor)
    return json.loads(plugin.descriptor) | (providers if providers["providers"] else {})


def call(name: str, arguments: Mapping[str, object] | None = None, context: Context | None = None) -> Any:
    """Calls a tool that has been imported. Types are checked, but not the keywords of a `Schema`."""
    return json.loads(Plugin().invoke(context or FakeContext(), name, _json.dumps(dict(arguments or {}))))


def provide(name: str, request: Mapping[str, object] | None = None, context: Context | None = None) -> str:
    """Returns the text of a provider that has been imported."""
    return Plugin().provide(context or FakeContext(), name, _json.dumps(dict(request or {})))


class FakeContext(Context):
    """A context that grants only what it is given, and records what a tool does with it.

    Args:
        user: The end user that the call is for. Without it, the call has none.
        secrets: The names of the secrets that are set.
        tools: For each catalog name, a function that takes the arguments as keywords.
        replies: The replies by method and URL, as in `"GET https://example.com/now"`. A URL without a query
            fits any query. The replies of a list come in turn, and the last repeats.
        store: What the key-value store holds at first. Without it, the store is denied.
        databases: For each name, a function that takes the SQL and the parameters. It returns the rows as a
            list of dicts, or the count of changed rows.
    """

    def __init__(
        self,
        *,
        tenant: str = "default",
        environment: str = "default",
        user: str | None = None,
        settings: Mapping[str, Any] | None = None,
        secrets: Collection[str] = (),
        tools: Mapping[str, Callable[..., object]] | None = None,
        replies: Mapping[str, Response | list[Response]] | None = None,
        store: Mapping[str, object] | None = None,
        databases: Mapping[str, Callable[[str, Any], list[dict[str, Any]] | int]] | None = None,
    ) -> None:
        super().__init__(_EagerRunner(self._call))
        self.logs: list[tuple[Level, str]] = []
        self.progress_reports: list[tuple[float, float | None, str | None]] = []
        self.attachments = self._attachments
        self.requests: list[Request] = []
        self._tenant, self._environment, self._secrets = tenant, environment, secrets
        self._user, self._databases = user, dict(databases or {})
        self._settings, self._tools = dict(settings or {}), dict(tools or {})
        self._replies: dict[tuple[str, str], list[Response]] = {}
        for request, reply in (replies or {}).items():
            method, _, url = request.partition(" ")
            self._replies[method, _url.normalize(url)] = [reply] if isinstance(reply, Response) else [*reply]
        self._memory = None if store is None else _MemoryBucket()
        for key, value in (store or {}).items():
            self.store.set(key, value)

    @property
    def tenant(self) -> str:
        return self._tenant

    @property
    def environment(self) -> str:
        return self._environment

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self._settings)

    def user(self) -> str | None:
        return self._user

    def has_secret(self, name: str) -> bool:
        return name in self._secrets

    def log(self, message: str, level: Level = "info") -> None:
        self.logs.append((level, message))

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        self.progress_reports.append((done, total, message))

    def _call(self, tool: str, arguments: str) -> str:
        if tool not in self._tools:
            raise ToolError(f"'{tool}' was not granted; add it to the context's `tools`", kind="denied")
        return _json.dumps(self._tools[tool](**json.loads(arguments)))

    def _send(self, request: Request) -> Response:
        self.requests.append(request)
        for url in (request.url, _url.without_query(request.url)):
            if replies := self._replies.get((request.method, url)):
                reply = replies.pop(0) if len(replies) > 1 else replies[0]
                headers = {name.lower(): value for name, value in reply.headers.items()}
                return replace(reply, headers=headers, url=request.url)
        message = f"'{request.method} {request.url}' has no reply; add one to the context's `replies`"
        raise ToolError(message, kind="denied")

    def _query(self, database: str, sql: str, params: Params, max_rows: int | None) -> Rows:
        # A parameter that the host could not take fails here too.
        _write_request(sql, params, max_rows)
        if database not in self._databases:
            message = f"the database '{database}' was not granted; add it to the context's `databases`"
            raise ToolError(message, kind="denied")
        answer = self._databases[database](sql, params)
        if isinstance(answer, int):
            return Rows([], [], affected=answer)
        columns, rows = [Column(name, "", "json") for row in answer[:1] for name in row], answer[:max_rows]
        return Rows(columns, rows, truncated=len(rows) < len(answer))

    def _bucket(self) -> Bucket:
        if self._memory is None:
            raise ToolError("the store was not granted; give the context `store={}`", kind="denied")
        return self._memory


class _EagerRunner:
    """Runs each call as it is started, and gives the answers in that order."""

    def __init__(self, call: Callable[[str, str], str]) -> None:
        self._call = call
        self._answers: list[Answer] = []

    def start(self, tool: str, arguments: str) -> int:
        try:
            self._answers.append(self._call(tool, arguments))
        except ToolError as error:
            self._answers.append(error)
        return len(self._answers) - 1

    def wait_any(self, numbers: list[int], timeout: float | None) -> tuple[int, Answer]:
        return numbers[0], self._answers[numbers[0]]

    def cancel(self, number: int) -> None:
        pass


class _MemoryBucket:
    def __init__(self) -> None:
        self._values: dict[str, bytes] = {}

    def get(self, key: str) -> bytes | None:
        return self._values.get(key)

    def set(self, key: str, value: bytes) -> None:
        self._values[key] = value

    def delete(self, key: str) -> None:
        self._values.pop(key, None)

    def keys_after(self, cursor: str | None) -> tuple[list[str], str | None]:
        return sorted(self._values), None

    def swap(self, key: str, change: Callable[[bytes | None], bytes]) -> bool:
        before = self.get(key)
        after = change(before)
        if unchanged := self.get(key) == before:
            self.set(key, after)
        return unchanged
