"""Sends the requests of httpx, or of its fork httpx2, through the host."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ..activity import activity
from ..exchange import Cause, ExchangeError, Incoming, Outgoing
from .framing import outgoing
from .refusals import check_verify, no_client_certificates, no_proxies

_ERRORS: dict[Cause, str] = {
    "denied": "ConnectError",
    "unknown host": "ConnectError",
    "unreachable": "ConnectError",
    "insecure": "ConnectError",
    "timeout": "ReadTimeout",
    "broken": "RemoteProtocolError",
    "malformed": "LocalProtocolError",
}


def adapt(httpx: Any) -> None:
    def request_of(request: Any, body: bytes) -> Outgoing:
        url, timeout = request.url, request.extensions.get("timeout", {}).get("read")
        if url.scheme not in ("http", "https"):
            raise httpx.UnsupportedProtocol("a URL must start with https:// or http://")
        headers = [(name.decode("latin-1"), value) for name, value in request.headers.raw]
        authority, target = url.netloc.decode(), url.raw_path.decode()
        return outgoing(request.method, url.scheme, authority, target, headers, body, timeout)

    @contextlib.contextmanager
    def own_errors() -> Iterator[None]:
        try:
            yield
        except ExchangeError as error:
            raise getattr(httpx, _ERRORS[error.cause])(str(error)) from None

    def response_of(reply: Incoming) -> Any:
        headers = [(name.encode(), value) for name, value in reply.headers]
        return httpx.Response(reply.status, headers=headers, stream=httpx.ByteStream(reply.body))

    def handle_request(transport: object, request: Any) -> Any:
        with own_errors():
            return response_of(activity.send(request_of(request, request.read())))

    async def handle_async_request(transport: object, request: Any) -> Any:
        with own_errors():
            return response_of(await activity.send_async(request_of(request, await request.aread())))

    sync, later = httpx.HTTPTransport, httpx.AsyncHTTPTransport
    sync.__init__ = later.__init__ = _check_options
    sync.handle_request, later.handle_async_request = handle_request, handle_async_request
    # These close the pool of connections. Those of the base classes do nothing.
    del sync.__enter__, sync.__exit__, sync.close, later.__aenter__, later.__aexit__, later.aclose


def _check_options(transport: object, verify: object = True, *_: object, **options: object) -> None:
    check_verify(verify)
    if options.get("proxy") or options.get("uds"):
        no_proxies()
    if options.get("cert"):
        no_client_certificates()
