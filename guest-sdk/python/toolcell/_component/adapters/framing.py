"""Takes out of a library's request what belongs to a connection, which is the host's."""

import os

from ..exchange import Headers, Outgoing
from .refusals import check_authorities

_OF_CONNECTION = ("connection", "keep-alive", "transfer-encoding", "content-length", "expect")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def outgoing(
    method: str,
    scheme: str,
    authority: str,
    target: str,
    headers: Headers,
    body: bytes,
    timeout: float | None,
) -> Outgoing:
    if scheme == "https":
        # Natively these variables replace the default authorities.
        check_authorities(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    authority = authority.lower().removesuffix(_DEFAULT_PORTS[scheme])

    def is_kept(name: str, value: bytes) -> bool:
        # A `Host` of the author's own stays, so that the host refuses it aloud.
        if name == "host":
            return value.decode("latin-1").lower().removesuffix(_DEFAULT_PORTS[scheme]) != authority
        return name not in _OF_CONNECTION

    kept = [(name, value) for name, value in headers if is_kept(name.lower(), value)]
    if body or method in ("POST", "PUT", "PATCH"):
        kept.append(("content-length", b"%d" % len(body)))
    return Outgoing(method, f"{scheme}://{authority}{target}", kept, body, timeout)
