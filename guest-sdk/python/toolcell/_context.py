"""The call in progress. A component and a native test each supply the abstract part."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from types import GenericAlias
from typing import Any, Literal

from . import _json
from ._calls import Call, CallQueue, Runner
from ._store import Bucket, Store
from .database import Database, Params, Rows
from .http import Client, Request, Response

Level = Literal["debug", "info", "warn", "error"]


class Context(ABC):
    """The call in progress. A tool gets it by having a parameter of this type, and must not keep it."""

    def __class_getitem__(cls, arguments: Any) -> GenericAlias:
        """The guides of MCP's own SDK write `Context[ServerSession, None]`."""
        return GenericAlias(cls, arguments)

    def __init__(self, runner: Runner) -> None:
        self._started = CallQueue(runner)
        self._attachments: list[tuple[str, bytes]] = []

    @property
    @abstractmethod
    def tenant(self) -> str:
        """The call's tenant. An instance serves one tenant and environment for its whole life."""

    @property
    @abstractmethod
    def environment(self) -> str:
        """The tenant's environment, such as `staging`."""

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The `[config]` table of the plugin's sidecar."""

    @property
    def http(self) -> Client:
        """The HTTP client. The operator grants its hosts with `hosts` under `[allow]`."""
        return Client(self._send)

    @property
    def store(self) -> Store:
        """The key-value store. The operator grants it with `keyvalue = true` under `[allow]`."""
        return Store(self._bucket())

    def database(self, name: str) -> Database:
        """The client for one database. The operator grants it by this name, with `databases` under `[allow]`."""
        return Database(partial(self._query, name))

    @abstractmethod
    def user(self) -> str | None:
        """The end user that the call is for, if it has one.

        Each user has their own instances and key-value data, unless the sidecar says `state = "tenant"`.
        """

    @abstractmethod
    def has_secret(self, name: str) -> bool:
        """Whether the operator has set this secret. A plugin never sees its value."""

    @abstractmethod
    def log(self, message: str, level: Level = "info") -> None:
        """Writes a line to the host's log."""

    @abstractmethod
    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Tells the caller how far the work is. `done` should rise from one report to the next."""

    async def debug(self, message: str, **details: object) -> None:
        """Like `log`, as FastMCP has it. So are `info`, `warning` and `error`."""
        self.log(_with_details(message, details), "debug")

    async def info(self, message: str, **details: object) -> None:
        self.log(_with_details(message, details), "info")

    async def warning(self, message: str, **details: object) -> None:
        self.log(_with_details(message, details), "warn")

    async def error(self, message: str, **details: object) -> None:
        self.log(_with_details(message, details), "error")

    async def report_progress(
        self, progress: float, total: float | None = None, message: str | None = None
    ) -> None:
        """Like `progress`, as FastMCP has it."""
        self.progress(progress, total, message)

    def attach(self, media_type: str, data: bytes) -> None:
        """Sends bytes along with the result, such as an `image/png`. They count against the output limit."""
        self._attachments.append((media_type, memoryview(data).tobytes()))

    def call(self, tool: str, arguments: Mapping[str, object] | None = None) -> Any:
        """Calls another tool by its catalog name, such as `crm__lookup`, if `calls` under `[allow]` has it."""
        return json.loads(self._call(tool, _json.dumps(dict(arguments or {}))))

    def start(self, tool: str, arguments: Mapping[str, object] | None = None) -> Call:
        """Like `call`, but returns at once. Up to 16 calls run, and the others start while you wait for any."""
        return self._started.start(tool, _json.dumps(dict(arguments or {})))

    def as_completed(self, calls: Iterable[Call]) -> Iterator[Call]:
        """Yields each of these started calls as it ends, whether with a result or with a failure."""
        return self._started.as_completed(calls)

    @abstractmethod
    def _call(self, tool: str, arguments: str) -> str: ...

    @abstractmethod
    def _send(self, request: Request) -> Response: ...

    @abstractmethod
    def _query(self, database: str, sql: str, params: Params, max_rows: int | None) -> Rows: ...

    @abstractmethod
    def _bucket(self) -> Bucket: ...


def _with_details(message: str, details: Mapping[str, object]) -> str:
    return " ".join([str(message), *(f"{name}={value}" for name, value in details.items())])
