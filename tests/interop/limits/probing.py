"""What the probes share."""

import functools
import json
import socket
import unittest
from http.client import HTTPConnection, HTTPResponse
from typing import NamedTuple
from urllib.parse import urlsplit

from host import TIMEOUT, Host
from limits.table import LIMITS, figures

PROBED = []
SCOPE = "/v1/tenants/default/envs/default"
# Far deeper than any stack holds, if a parser recurses.
EXTREME_DEPTH = 100_000


def probes(area, what):
    """Makes a test the proof of a row, and gives it that row."""

    def decorate(test):
        PROBED.append((area, what))

        @functools.wraps(test)
        def with_row(self):
            test(self, LIMITS[area, what])

        return with_row

    return decorate


def nested(levels, core=""):
    return "[" * levels + core + "]" * levels


def sparse(path, size, start=b""):
    """A file that takes no room, and no time to write."""
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


class Reply(NamedTuple):
    status: int
    body: object

    @classmethod
    def of(cls, response):
        text = response.read().decode()
        is_json = "json" in response.headers.get("Content-Type", "")
        return cls(response.status, json.loads(text) if is_json else text)

    @classmethod
    def on(cls, connection):
        with HTTPResponse(connection) as response:
            response.begin()
            return cls.of(response)


class Server(Host):
    def start(self, settings=""):
        (self.home / "toolcell.toml").write_text(settings)
        self.serve += ["--config", str(self.home / "toolcell.toml")]
        self.listen()
        self.address = urlsplit(self.url).hostname, urlsplit(self.url).port

    def send(self, method, path, body=None, headers=None):
        """Text and bytes go as they are, and other values as JSON."""
        body = body if body is None or isinstance(body, str | bytes) else json.dumps(body)
        connection = HTTPConnection(*self.address, timeout=TIMEOUT)
        try:
            connection.request(method, path, body, {"Content-Type": "application/json", **(headers or {})})
            return Reply.of(connection.getresponse())
        finally:
            connection.close()

    def get(self, path):
        return self.send("GET", path)

    def call(self, tool, arguments, tenant="default", headers=None):
        return self.send("POST", f"/v1/tenants/{tenant}/envs/default/tools/{tool}", arguments, headers)

    def connect(self):
        return socket.create_connection(self.address, TIMEOUT)

    def announce(self, method, path, length):
        """A connection that has declared a body, and sent none of it."""
        connection = self.connect()
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
        connection.sendall(head.encode())
        return connection


class Probes(unittest.TestCase):
    @classmethod
    def shared(cls, context):
        value = context.__enter__()
        cls.addClassCleanup(context.__exit__, None, None, None)
        return value

    def own(self, context):
        value = context.__enter__()
        self.addCleanup(context.__exit__, None, None, None)
        return value

    def passes(self, reply):
        self.assertLess(reply.status, 300, str(reply.body)[:1000])
        return reply.body

    def assert_names(self, figure, message):
        self.assertIn(figure, figures(message), message[:1000])

    def assert_refused(self, limit, reply, figure=None):
        """Asserts the row's outcome, and that the error names `figure`, by default the row's."""
        self.assert_outcome(limit, reply)
        self.assert_names(figure or limit.figure, str(reply.body["error"]))

    def assert_outcome(self, limit, reply):
        self.assertTrue(limit.status or limit.kind, "the row must say what happens")
        if limit.status:
            self.assertEqual(reply.status, limit.status, str(reply.body)[:1000])
        if limit.kind:
            self.assertEqual(reply.body["kind"], limit.kind, str(reply.body)[:1000])

    def assert_refused_unsent(self, limit, server, method, path):
        with server.announce(method, path, limit.figure + 1) as connection:
            self.assert_refused(limit, Reply.on(connection))

    def assert_exits(self, figure, finished):
        self.assertEqual(finished.returncode, 1, finished.stderr)
        self.assert_names(figure, finished.stdout + finished.stderr)
