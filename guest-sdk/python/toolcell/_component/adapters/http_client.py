"""Sends the requests of `http.client`, and so of `urllib.request`, through the host."""

import io
import socket
import ssl
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from ..activity import activity
from ..exchange import Cause, ExchangeError, Incoming, Outgoing
from .framing import outgoing
from .refusals import no_proxies

_ERRORS: dict[Cause, type[OSError]] = {
    "denied": PermissionError,
    "unknown host": socket.gaierror,
    "unreachable": ConnectionRefusedError,
    "insecure": ssl.SSLError,
    "timeout": TimeoutError,
    "broken": ConnectionResetError,
    "malformed": OSError,
}
_PHRASES = {it.value: it.phrase for it in HTTPStatus}


def os_error(error: ExchangeError) -> OSError:
    return _ERRORS[error.cause](str(error))


class HostSocket:
    """A connection's socket. It collects one request, and gives the host's reply as a server would write it."""

    def __init__(self, connection: Any, scheme: str, translate: Callable[[ExchangeError], Exception]) -> None:
        if connection._tunnel_host:
            no_proxies()
        host = f"[{connection.host}]" if ":" in connection.host else connection.host.encode("idna").decode()
        self._scheme, self._authority, self._translate = scheme, f"{host}:{connection.port}", translate
        is_given = isinstance(connection.timeout, int | float | None)
        self._timeout: float | None = connection.timeout if is_given else socket.getdefaulttimeout()
        self._written = bytearray()
        self._outcome: Incoming | ExchangeError | None = None

    def settimeout(self, timeout: float | None) -> None:
        self._timeout = timeout

    def sendall(self, data: bytes) -> None:
        self._written += data

    def makefile(self, *_: object) -> io.BytesIO:
        self._send_if_complete()
        outcome, self._outcome = self._outcome, None
        if outcome is None:
            raise ConnectionResetError("the request's body is shorter than its headers say")
        if isinstance(outcome, ExchangeError):
            raise self._translate(outcome) from None
        # The host has undone the chunks. Closing spares a pool from asking whether this socket is still open.
        headers = [it for it in outcome.headers if it[0] not in ("transfer-encoding", "connection")]
        status = f"HTTP/1.1 {outcome.status} {_PHRASES.get(outcome.status, '')}".encode()
        lines = [status, *(name.encode() + b": " + value for name, value in headers), b"connection: close"]
        return io.BytesIO(b"\r\n".join([*lines, b"", outcome.body]))

    def close(self) -> None:
        self._written.clear()

    def shutdown(self, how: int) -> None:
        self.close()

    def _send_if_complete(self) -> None:
        if request := self._request():
            self._written.clear()
            try:
                self._outcome = activity.send(request)
            except ExchangeError as error:
                self._outcome = error

    def _request(self) -> Outgoing | None:
        if (end := self._written.find(b"\r\n\r\n")) < 0:
            return None
        first, *lines = self._written[:end].decode("latin-1").split("\r\n")
        method, target, _ = first.split(" ")
        if not target.startswith("/"):
            no_proxies()
        fields = [line.partition(":") for line in lines]
        headers = [(name.lower(), value.strip(" \t").encode("latin-1")) for name, _, value in fields]
        framing = dict(headers)
        if "transfer-encoding" in framing:
            body = _unchunked(self._written[end + 4 :]) if self._written.endswith(b"0\r\n\r\n") else None
        else:
            is_whole = len(self._written) - end - 4 >= int(framing.get("content-length", 0))
            body = bytes(self._written[end + 4 :]) if is_whole else None
        if body is None:
            return None
        return outgoing(method, self._scheme, self._authority, target, headers, body, self._timeout)


class _EagerSocket(HostSocket):
    """Sends as soon as the request is whole, since `urlopen` makes a `URLError` only of what fails then."""

    def sendall(self, data: bytes) -> None:
        super().sendall(data)
        self._send_if_complete()
        if isinstance(self._outcome, ExchangeError) and self._outcome.cause not in ("timeout", "broken"):
            raise os_error(self._outcome)


def _unchunked(written: bytearray) -> bytes | None:
    """Returns a chunked body's content, or `None` if its last chunk has not been written."""
    stream, content = io.BytesIO(written), bytearray()
    while line := stream.readline().strip():
        if (size := int(line, 16)) == 0:
            return bytes(content)
        content += stream.read(size)
        stream.readline()
    return None


def adapt(module: Any) -> None:
    def connect(connection: Any) -> None:
        scheme = "https" if isinstance(connection, module.HTTPSConnection) else "http"
        connection.sock = _EagerSocket(connection, scheme, os_error)

    module.HTTPConnection.connect = module.HTTPSConnection.connect = connect
    # A response whose `makefile` raised would otherwise log an error of its own when it is collected.
    module.HTTPResponse.fp = None
