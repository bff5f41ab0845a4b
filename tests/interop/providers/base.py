"""What the fakes share: a server on loopback that keeps its requests and can be scripted to fail."""

import base64
import json
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

Json = dict[str, Any]


@dataclass
class Request:
    method: str
    # The path and the query, as they were sent.
    target: str
    headers: Message
    body: bytes

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def form(self) -> dict[str, str]:
        return dict(self.fields)

    @property
    def fields(self) -> list[tuple[str, str]]:
        """The form's fields, of which several may have one name."""
        is_form = self.headers.get_content_type() == "application/x-www-form-urlencoded"
        return parse_qsl(self.body.decode()) if is_form else []

    def is_from(self, user: str, password: str) -> bool:
        return self.headers.get_all("Authorization") == [f"Basic {basic(user, password)}"]


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Refuse:
    """Answer with this status, and do nothing."""

    status: int
    retry_after: int | None = None


class Accept(Enum):
    """Do what was asked, and then behave as the member says."""

    ANSWER = auto()
    HANG = auto()
    DROP = auto()


def basic(user: str, password: str) -> str:
    return base64.b64encode(f"{user}:{password}".encode()).decode()


def json_reply(status: int, body: object, headers: dict[str, str] | None = None) -> Reply:
    return Reply(status, json.dumps(body).encode(), {"Content-Type": "application/json", **(headers or {})})


class Provider(ABC):
    def __init__(self) -> None:
        self.address = self.url = ""
        self.requests: list[Request] = []
        # Each of the next requests takes one step.
        self.script: deque[Refuse | Accept] = deque()
        # Runs when a request has had its effect and the caller cannot know it yet.
        self.before_reply: Callable[[Request], None] = lambda _: None
        self._lock = threading.Lock()
        self._closing = threading.Event()

    @abstractmethod
    def answer(self, request: Request) -> Reply:
        """Answers a request. It is called for one request at a time."""

    @abstractmethod
    def refusal(self, status: int) -> Reply:
        """The provider's own words for 429 or a 5xx."""

    def take(self, request: Request) -> Reply | None:
        with self._lock:
            self.requests.append(request)
            step = self.script.popleft() if self.script else Accept.ANSWER
            if isinstance(step, Refuse):
                reply = self.refusal(step.status)
                if step.retry_after is not None:
                    reply.headers["Retry-After"] = str(step.retry_after)
                return reply
            reply = self.answer(request)
        self.before_reply(request)
        if step is Accept.HANG:
            self._closing.wait()
        return reply if step is Accept.ANSWER else None

    @contextmanager
    def serving(self, port: int = 0) -> Iterator[None]:
        with _Server(("127.0.0.1", port), _Handler) as server:
            server.provider = self
            self.address = f"127.0.0.1:{server.server_port}"
            self.url = f"http://{self.address}"
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            try:
                yield
            finally:
                self._closing.set()
                server.shutdown()


class _Server(ThreadingHTTPServer):
    provider: Provider
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A caller may be killed at any moment.
        with suppress(ConnectionError):
            super().handle()

    def respond(self) -> None:
        if "Transfer-Encoding" in self.headers:
            # S3 takes no body of unknown length, so a connector must not send one.
            self.send_error(411)
            return
        length = int(self.headers.get("Content-Length", 0))
        request = Request(self.command, self.path, self.headers, self.rfile.read(length))
        reply = self.server.provider.take(request) if len(request.body) == length else None
        if reply is None:
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in ({"Content-Length": str(len(reply.body))} | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = respond

    def log_message(self, format: str, *args: object) -> None:
        pass
