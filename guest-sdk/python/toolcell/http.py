"""The HTTP client, which a tool finds at `Context.http`.

The host checks every request, each hop of a redirect included, and attaches the operator's secrets.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any
from urllib.parse import quote, urlencode, urljoin

from . import _json, _url
from ._errors import ToolError

__all__ = ["Client", "Request", "Response"]

_MAX_REDIRECTS = 10
# How many bytes of a body an error quotes. APIs give their reason there.
_EXCERPT = 400
_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")

_Fields = Mapping[str, object]


@dataclass(frozen=True)
class Request:
    """A request as it goes to the host. The names of its headers are in lower case."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Response:
    """A server's reply, with all of its body.

    Attributes:
        headers: The headers by lower-case name. The values of a repeated header are joined with commas.
        url: Where the reply came from, after any redirects.
    """

    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    url: str = ""

    def text(self) -> str:
        """The body as UTF-8. Bytes that are not become U+FFFD."""
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The body, read as JSON."""
        try:
            return json.loads(self.body)
        except ValueError as error:
            url = _url.without_query(self.url)
            raise ToolError(f"{url} did not give JSON ({error}){self._excerpt()}") from None

    def raise_for_status(self) -> "Response":
        """Turns a status of 400 or more into an error, with the start of the body and any `Retry-After`."""
        if self.status < 400:
            return self
        message = f"{_url.without_query(self.url)} answered with status {self.status}{self._excerpt()}"
        raise ToolError(message, retry_after=self._retry_after())

    def _retry_after(self) -> float | None:
        wait = self.headers.get("retry-after", "").strip()
        if wait.isdecimal():
            return float(wait)
        # Use the server's clock, since ours may differ from it.
        now = _date(self.headers.get("date", "")) or datetime.now(timezone.utc)
        return max((then - now).total_seconds(), 0) if (then := _date(wait)) else None

    def _excerpt(self) -> str:
        words = self.body[:_EXCERPT].decode(errors="replace").split()
        # The start of a page is markup, and tells nothing.
        if not words or self.headers.get("content-type", "").startswith("text/html"):
            return ""
        return f": {' '.join(words)}{'...' if len(self.body) > _EXCERPT else ''}"


class Client:
    """Sends requests. Nothing is retried or decompressed."""

    def __init__(self, send: Callable[[Request], Response]) -> None:
        self._send = send

    def get(
        self, url: str, *, query: _Fields | None = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        """Sends a `GET`."""
        return self.request("GET", url, query=query, headers=headers)

    def post(
        self,
        url: str,
        *,
        query: _Fields | None = None,
        headers: Mapping[str, str] | None = None,
        json: object = None,
        form: _Fields | None = None,
        body: bytes | None = None,
    ) -> Response:
        """Sends a `POST`."""
        return self.request("POST", url, query=query, headers=headers, json=json, form=form, body=body)

    def request(
        self,
        method: str,
        url: str,
        *,
        query: _Fields | None = None,
        headers: Mapping[str, str] | None = None,
        json: object = None,
        form: _Fields | None = None,
        body: bytes | None = None,
        follow_redirects: bool = True,
    ) -> Response:
        """Sends a request with at most one of `json`, `form` and `body`. A reply of any status is returned."""
        method = method.upper()
        content, fields = _content(json, form, body)
        # Some APIs refuse a request without a user agent, and some servers a body without a length.
        fields["user-agent"] = "toolcell"
        fields |= {name.lower(): str(value) for name, value in (headers or {}).items()}
        fields.pop("content-length", None)
        if content or method in ("POST", "PUT", "PATCH"):
            fields["content-length"] = str(len(content))
        request = _checked(Request(method, _url.normalize(url, _encode(query or {})), fields, content))
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._send(request)
            is_redirect = response.status in (301, 302, 303, 307, 308) and "location" in response.headers
            if not (is_redirect and follow_redirects):
                return response
            request = _redirected(request, response)
        raise ToolError(
            f"{_url.without_query(url)} redirects more than {_MAX_REDIRECTS} times; "
            "it may be in a loop, or need a login"
        )


def _content(json: object, form: _Fields | None, body: bytes | None) -> tuple[bytes, dict[str, str]]:
    if sum(it is not None for it in (json, form, body)) > 1:
        raise TypeError("a request takes only one of json, form and body")
    if json is not None:
        return _json.dumps(json).encode(), {"content-type": "application/json"}
    if form is not None:
        return _encode(form).encode(), {"content-type": "application/x-www-form-urlencoded"}
    return memoryview(body or b"").tobytes(), {}


def _encode(fields: _Fields) -> str:
    """URL-encodes fields. A list repeats its name, and `None` is left out."""
    pairs = [
        (name, str(it).lower() if isinstance(it, bool) else it)
        for name, value in fields.items()
        for it in (value if isinstance(value, list | tuple) else [value])
        if it is not None
    ]
    return urlencode(pairs, quote_via=quote)


def _checked(request: Request) -> Request:
    """Checks the method and headers as the host does, so that a native test gets the same errors."""
    if not _TOKEN.fullmatch(request.method):
        raise ToolError(f"'{request.method:.40}' is not an HTTP method; use one such as GET")
    for name, value in request.headers.items():
        if not _TOKEN.fullmatch(name):
            raise ToolError(f"'{name:.80}' is not a header's name; use letters, digits and '-'")
        if _CONTROL.search(value):
            raise ToolError(f"the header '{name}' has a line break or control character; remove it")
    return request


def _redirected(request: Request, response: Response) -> Request:
    """Returns the request that follows a redirect, changed as browsers change it."""
    method, headers, body = request.method, request.headers, request.body
    url = _url.normalize(urljoin(request.url, response.headers["location"]))
    if (response.status == 303 and method != "HEAD") or (response.status in (301, 302) and method == "POST"):
        method, body = "GET", b""
        headers = {name: value for name, value in headers.items() if not name.startswith("content-")}
    if _url.origin(url) != _url.origin(request.url):
        headers = {name: value for name, value in headers.items() if name not in ("authorization", "cookie")}
    return Request(method, url, headers, body)


def _date(text: str) -> datetime | None:
    try:
        return datetime.strptime(text, "%a, %d %b %Y %H:%M:%S GMT").replace(tzinfo=timezone.utc)
    except ValueError:
        return None
