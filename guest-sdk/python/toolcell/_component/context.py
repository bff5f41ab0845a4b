"""The context of a call from a real host."""

import json
import math
from typing import Any

from .._calls import Answer
from .._context import Context, Level
from .._errors import ToolError
from .._json import well_formed
from .._store import Bucket
from ..database import Params, Rows, _read_answer, _write_request
from ..http import Request, Response
from .activity import activity
from .bindings import Err, databases, host, plugin_types
from .exchange import Outgoing
from .keyvalue import HostBucket

_LEVELS = {level.name.lower(): level for level in host.Level}


def text(value: object) -> str:
    return well_formed(str(value))


def _tool_error(error: Any) -> ToolError:
    failure = error.failure
    fields = {it.pointer: it.message for it in failure.fields}
    wait = None if failure.retry_after_ms is None else failure.retry_after_ms / 1000
    return ToolError(failure.message, fields=fields, retry_after=wait, kind=error.kind)


class _Handle:
    """The host's context, for as long as it is lent. It runs the started calls."""

    def __init__(self, borrowed: Any) -> None:
        self.borrowed = borrowed

    def get(self) -> Any:
        if self.borrowed is None:
            raise RuntimeError("this context's call has ended; use the one that each call is given")
        return self.borrowed

    def start(self, tool: str, arguments: str) -> int | None:
        number: int | None = self.get().start(text(tool), arguments)
        return number

    def wait_any(self, numbers: list[int], timeout: float | None) -> tuple[int, Answer] | None:
        ended = self.get().wait_any(numbers, None if timeout is None else math.ceil(timeout * 1000))
        if ended is None:
            return None
        number, answer = ended
        return number, _tool_error(answer.value) if isinstance(answer, Err) else answer.value.value

    def cancel(self, number: int) -> None:
        self.get().cancel(number)


class HostContext(Context):
    def __init__(self, handle: Any) -> None:
        self._handle = _Handle(handle)
        super().__init__(self._handle)
        activity.begin_call(self._started)

    def end(self) -> list[Any]:
        """Returns the attachments, and drops the handle, which would trap in a later call."""
        activity.end_call()
        self._handle.borrowed = None
        return [plugin_types.Attachment(text(media_type), data) for media_type, data in self._attachments]

    @property
    def _host(self) -> Any:
        return self._handle.get()

    @property
    def tenant(self) -> str:
        return str(self._host.tenant())

    @property
    def environment(self) -> str:
        return str(self._host.environment())

    @property
    def settings(self) -> dict[str, Any]:
        return dict(json.loads(self._host.settings()))

    def user(self) -> str | None:
        user: str | None = self._host.user()
        return user

    def has_secret(self, name: str) -> bool:
        return bool(self._host.has_secret(text(name)))

    def log(self, message: str, level: Level = "info") -> None:
        if level not in _LEVELS:
            raise ValueError(f"a level is one of {', '.join(_LEVELS)}, and not {level!r}")
        self._host.log(_LEVELS[level], text(message))

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        total = None if total is None else float(total)
        self._host.progress(float(done), total, None if message is None else text(message))

    def _call(self, tool: str, arguments: str) -> str:
        try:
            return str(self._host.call(text(tool), arguments).value)
        except Err as error:
            failure = _tool_error(error.value)
        raise failure

    def _send(self, request: Request) -> Response:
        headers = [(name, value.encode()) for name, value in request.headers.items()]
        reply = activity.send(Outgoing(request.method, request.url, headers, request.body))
        values: dict[str, list[str]] = {}
        for name, value in reply.headers:
            values.setdefault(name.lower(), []).append(value.decode(errors="replace"))
        joined = {name: ", ".join(parts) for name, parts in values.items()}
        return Response(reply.status, reply.body, joined, request.url)

    def _query(self, database: str, sql: str, params: Params, max_rows: int | None) -> Rows:
        try:
            return _read_answer(databases.query(text(database), _write_request(sql, params, max_rows)))
        except Err as error:
            failure = json.loads(error.value)
        raise ToolError(failure["message"], kind=failure["kind"])

    def _bucket(self) -> Bucket:
        return HostBucket()
