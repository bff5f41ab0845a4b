"""Checks URLs, and gives each one spelling."""

from urllib.parse import quote, urlsplit, urlunsplit

from ._errors import ToolError

_DEFAULT_PORTS = {"http": 80, "https": 443}
_UNESCAPED = "%/?:@!$&'()*+,;="


def normalize(url: str, more_query: str = "") -> str:
    """Drops the fragment and a default port, and escapes what RFC 3986 forbids, such as a space."""
    try:
        parts = urlsplit(url.strip())
        host, port = parts.hostname, parts.port
    except ValueError as error:
        raise _unusable(url, str(error)) from None
    if "@" in parts.netloc:
        # The message leaves the URL out, since it has a password in it.
        raise ToolError("a URL may not hold a user or password; the operator can set them as a secret")
    if parts.scheme not in _DEFAULT_PORTS or not host:
        raise _unusable(url, "it must start with https:// or http:// and a host")
    if not host.isascii():
        raise _unusable(url, "write its host in ASCII, an international name in its xn-- form")
    # No escape hides dot segments from a server, so an argument put in a path could lead elsewhere.
    if not {".", ".."}.isdisjoint(parts.path.lower().replace("%2e", ".").split("/")):
        raise _unusable(url, "write its path without '.' and '..'")
    authority = f"[{host}]" if ":" in host else host
    if port not in (None, _DEFAULT_PORTS[parts.scheme]):
        authority += f":{port}"
    query = "&".join(filter(None, [quote(parts.query, _UNESCAPED), more_query]))
    return urlunsplit((parts.scheme, authority, quote(parts.path or "/", _UNESCAPED), query, ""))


def origin(url: str) -> tuple[str, str]:
    return urlsplit(url)[:2]


def without_query(url: str) -> str:
    """Drops the query from a URL for a message, since a query may be long or hold a token."""
    return url.partition("?")[0]


def _unusable(url: str, cause: str) -> ToolError:
    return ToolError(f"'{without_query(url):.200}' is not a usable URL: {cause}")
