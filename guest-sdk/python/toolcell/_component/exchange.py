"""Sends one request over `wasi:http`, and reads its reply.

The steps are generators, which yield the pollable that they wait for, so that requests can overlap. The host traps
if a resource is dropped before its child, so each is dropped by a `with`, which closing the generator also ends.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

from .._errors import ToolError
from .._url import without_query
from .bindings import Err, http_types, outgoing_handler, streams

_READ_SIZE = 64 << 10
_MAX_NANOSECONDS = 2**63
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE")

_Result = TypeVar("_Result")
Steps = Generator[Any, None, _Result]
Headers = list[tuple[str, bytes]]
Cause = Literal["denied", "unknown host", "unreachable", "insecure", "timeout", "broken", "malformed"]

_EXPLANATIONS: dict[tuple[str, ...], tuple[Cause, str]] = {
    ("HttpRequestDenied", "DestinationIpProhibited"): ("denied", "this plugin was refused a request to {}"),
    ("HttpResponseBodySize",): ("broken", "the reply from {} is over the host's size limit; ask for less"),
    ("HttpRequestBodySize",): ("malformed", "the request to {} is over the host's size limit; send less"),
    ("DnsError", "DnsTimeout", "DestinationNotFound"): ("unknown host", "{} was not found; check the name"),
    ("ConnectionRefused", "DestinationUnavailable", "DestinationIpUnroutable"): (
        "unreachable",
        "cannot connect to {}; check the address, or try later",
    ),
    ("ConnectionTimeout", "ConnectionReadTimeout", "ConnectionWriteTimeout", "HttpResponseTimeout"): (
        "timeout",
        "{} did not answer in time; try later",
    ),
    ("ConnectionTerminated", "HttpResponseIncomplete", "HttpProtocolError"): (
        "broken",
        "the reply from {} broke off or was not HTTP; the request may have taken effect",
    ),
    ("TlsCertificateError", "TlsProtocolError", "TlsAlertReceived"): (
        "insecure",
        "no secure connection to {} could be made; check that it serves HTTPS with a valid certificate",
    ),
}


@dataclass(frozen=True)
class Outgoing:
    """A request. Its timeout is the seconds to wait for the reply, and then for each piece of it."""

    method: str
    url: str
    headers: Headers
    body: bytes
    timeout: float | None = None


@dataclass(frozen=True)
class Incoming:
    status: int
    headers: Headers
    body: bytes


class ExchangeError(ToolError):
    """Why a request got no reply. Each HTTP library has its own exception for each cause."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message, kind="denied" if cause == "denied" else None)
        self.cause = cause


def exchange(request: Outgoing) -> Steps[Incoming]:
    outgoing = _outgoing(request)
    try:
        body = outgoing.body() if request.body else None
        # The request must be under way first, or nothing drains the body and a large write waits for ever.
        with outgoing_handler.handle(outgoing, _options(request.timeout)) as future:
            write_error = None if body is None else (yield from _write(body, request.body))
            with (yield from _outcome(future)) as incoming:
                status = incoming.status()
                # A write fails when the request is answered early, and the answer says more than the write.
                if write_error is not None and status < 300:
                    raise Err(write_error)
                with incoming.headers() as fields:
                    headers = fields.entries()
                return Incoming(status, headers, (yield from _read(incoming)))
    except Err as error:
        raise _explain(error.value, urlsplit(request.url).netloc) from None


def _outgoing(request: Outgoing) -> Any:
    headers = http_types.Fields()
    for name, value in request.headers:
        try:
            headers.append(name, value)
        except Err:
            raise ExchangeError(
                "malformed", f"a plugin may not set the header '{name}'; leave it out"
            ) from None
    outgoing, url = http_types.OutgoingRequest(headers), urlsplit(request.url)
    try:
        if request.method in _METHODS:
            outgoing.set_method(getattr(http_types, f"Method_{request.method.title()}")())
        else:
            outgoing.set_method(http_types.Method_Other(request.method))
        outgoing.set_scheme(http_types.Scheme_Https() if url.scheme == "https" else http_types.Scheme_Http())
        outgoing.set_authority(url.netloc)
        outgoing.set_path_with_query(f"{url.path}?{url.query}" if url.query else url.path)
    except Err:
        target = f"{request.method} {without_query(request.url):.200}"
        raise ExchangeError("malformed", f"the host refused {target} as malformed or too long") from None
    return outgoing


def nanoseconds(seconds: float) -> int:
    return round(min(max(0, seconds * 1e9), _MAX_NANOSECONDS))


def _options(timeout: float | None) -> Any:
    if timeout is None:
        return None
    options = http_types.RequestOptions()
    options.set_first_byte_timeout(nanoseconds(timeout))
    options.set_between_bytes_timeout(nanoseconds(timeout))
    return options


def _write(body: Any, content: bytes) -> Steps[Any]:
    """Writes the request's body. Returns the error code if the body did not get through."""
    try:
        code = yield from _fill(body, content)
    except BaseException:
        with body:
            raise
    if code is not None:
        with body:
            return code
    try:
        http_types.OutgoingBody.finish(body, None)
    except Err as error:
        return error.value
    return None


def _fill(body: Any, content: bytes) -> Steps[Any]:
    written = 0
    with body.write() as stream, stream.subscribe() as ready:
        try:
            while written < len(content):
                yield ready
                piece = content[written : written + stream.check_write()]
                stream.write(piece)
                written += len(piece)
        except Err as error:
            return _stream_error(error.value) or http_types.ErrorCode_ConnectionTerminated()
    return None


def _read(incoming: Any) -> Steps[bytes]:
    body, pieces = incoming.consume(), []
    try:
        with body.stream() as stream, stream.subscribe() as ready:
            try:
                while True:
                    yield ready
                    pieces.append(stream.read(_READ_SIZE))
            except Err as error:
                if code := _stream_error(error.value):
                    raise Err(code) from None
    except BaseException:
        with body:
            raise
    # A host may report a body that was cut short only here.
    with http_types.IncomingBody.finish(body) as future:
        if (trailers := (yield from _outcome(future))) is not None:
            with trailers:
                pass
    return b"".join(pieces)


def _outcome(future: Any) -> Steps[Any]:
    with future.subscribe() as ready:
        yield ready
    # The outer result fails only if it is asked for twice.
    outcome = future.get().value
    if isinstance(outcome, Err):
        raise Err(outcome.value)
    return outcome.value


def _stream_error(error: Any) -> Any:
    """The error code, or `None` if the stream has merely ended."""
    if isinstance(error, streams.StreamError_Closed):
        return None
    with error.value as cause:
        return http_types.http_error_code(cause) or http_types.ErrorCode_InternalError(
            cause.to_debug_string()
        )


def _explain(code: Any, server: str) -> ExchangeError:
    case = type(code).__name__.removeprefix("ErrorCode_")
    for cases, (cause, explanation) in _EXPLANATIONS.items():
        if case in cases:
            return ExchangeError(cause, explanation.format(server))
    detail = code.value if case == "InternalError" else None
    return ExchangeError("broken", f"the request to {server} failed: {detail or case}")
