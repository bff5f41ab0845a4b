"""Sends one request over `wasi:http`, and reads its reply.

The host traps if a resource is dropped before its child, so each is dropped by a `with`, not the collector.
"""

from typing import Any
from urllib.parse import urlsplit

from .._errors import ToolError
from .._url import without_query
from ..http import Request, Response
from .bindings import Err, http_types, outgoing_handler, streams

# The most bytes that `blocking-write-and-flush` takes.
_WRITE_SIZE = 4096
_READ_SIZE = 64 << 10
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE")

_DENIALS = ("HttpRequestDenied", "DestinationIpProhibited")
_EXPLANATIONS = {
    _DENIALS: "this plugin was refused a request to {}",
    ("HttpResponseBodySize",): "the reply from {} is over the host's size limit; ask for less",
    ("HttpRequestBodySize",): "the request to {} is over the host's size limit; send less",
    ("DnsError", "DnsTimeout", "DestinationNotFound"): "{} was not found; check the name",
    ("ConnectionRefused", "DestinationUnavailable", "DestinationIpUnroutable"): (
        "cannot connect to {}; check the address, or try later"
    ),
    ("ConnectionTimeout", "ConnectionReadTimeout", "ConnectionWriteTimeout", "HttpResponseTimeout"): (
        "{} did not answer in time; try later"
    ),
    ("ConnectionTerminated", "HttpResponseIncomplete", "HttpProtocolError"): (
        "the reply from {} broke off or was not HTTP; the request may have taken effect"
    ),
    ("TlsCertificateError", "TlsProtocolError", "TlsAlertReceived"): (
        "no secure connection to {} could be made; check that it serves HTTPS with a valid certificate"
    ),
}


def exchange(request: Request) -> Response:
    outgoing = _outgoing(request)
    try:
        body = outgoing.body() if request.body else None
        # The request must be under way first, or nothing drains the body and a large write waits for ever.
        with outgoing_handler.handle(outgoing, None) as future:
            write_error = None if body is None else _write(body, request.body)
            with _wait(future) as incoming:
                status = incoming.status()
                # A write fails when the request is answered early, and the answer says more than the write.
                if write_error is not None and status < 300:
                    raise Err(write_error)
                return Response(status, _read(incoming), _headers(incoming), request.url)
    except Err as error:
        raise _explain(error.value, urlsplit(request.url).netloc) from None


def _outgoing(request: Request) -> Any:
    headers = http_types.Fields()
    for name, value in request.headers.items():
        try:
            headers.append(name, value.encode())
        except Err:
            raise ToolError(f"a plugin may not set the header '{name}'; leave it out") from None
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
        raise ToolError(f"the host refused {target} as malformed or too long") from None
    return outgoing


def _write(body: Any, content: bytes) -> Any:
    """Writes the request's body. Returns the error code if the body did not get through."""
    code = None
    with body.write() as stream:
        for start in range(0, len(content), _WRITE_SIZE):
            try:
                stream.blocking_write_and_flush(content[start : start + _WRITE_SIZE])
            except Err as error:
                code = _stream_error(error.value)
                # The host may close the stream as soon as it has the declared length.
                if code is None and start + _WRITE_SIZE < len(content):
                    code = http_types.ErrorCode_ConnectionTerminated()
                break
    if code is not None:
        with body:
            return code
    try:
        http_types.OutgoingBody.finish(body, None)
    except Err as error:
        return error.value
    return None


def _read(incoming: Any) -> bytes:
    body, pieces = incoming.consume(), []
    with body.stream() as stream:
        try:
            while True:
                pieces.append(stream.blocking_read(_READ_SIZE))
        except Err as error:
            code = _stream_error(error.value)
    if code is not None:
        with body:
            raise Err(code)
    # A host may report a body that was cut short only here.
    with http_types.IncomingBody.finish(body) as future:
        if (trailers := _wait(future)) is not None:
            with trailers:
                pass
    return b"".join(pieces)


def _headers(incoming: Any) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    with incoming.headers() as fields:
        for name, value in fields.entries():
            values.setdefault(name.lower(), []).append(value.decode(errors="replace"))
    return {name: ", ".join(parts) for name, parts in values.items()}


def _wait(future: Any) -> Any:
    with future.subscribe() as ready:
        ready.block()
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


def _explain(code: Any, server: str) -> ToolError:
    case = type(code).__name__.removeprefix("ErrorCode_")
    for cases, explanation in _EXPLANATIONS.items():
        if case in cases:
            return ToolError(explanation.format(server), kind="denied" if case in _DENIALS else None)
    cause = code.value if case == "InternalError" else None
    return ToolError(f"the request to {server} failed: {cause or case}")
