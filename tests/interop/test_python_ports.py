"""Ordinary Python in a component: servers written for FastMCP, HTTP libraries and asyncio."""

import asyncio
import gzip
import json
import os
import socket
import ssl
import subprocess
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from mcp import Client

from host import HERE, TIMEOUT, TOOLCELL, Host
from test_python_sdk import build, new_project, python

PORTS = HERE / "python_ports"
MODULES = ("weather", "orders", "documents", "probes")
PACKAGES = """
    anyio==4.17.0 beautifulsoup4==4.15.0 certifi==2026.10.19.post1 charset-normalizer==3.5.3 h11==0.16.0
    httpcore==1.0.9 httpx==0.29.0 idna==3.22 Jinja2==3.1.6 Markdown==3.11.5 MarkupSafe==3.0.4 pydantic==1.10.27
    requests==2.34.2 soupsieve==4.1.6 typing_extensions==4.16.0 urllib3==2.8.1
"""
CLIENTS = ("requests", "urllib3", "httpx", "async httpx", "urllib")
DOCUMENT = "# the café\n\n## tea & cake\n\n### crumbs\n\n| a | b |\n|---|---|\n| 1 | *2* |\n"


class Server(ThreadingHTTPServer):
    request_queue_size = 64
    # A request for `/meet` is answered only once as many are open as the host runs at once.
    meeting = threading.Barrier(16, timeout=TIMEOUT)

    def handle_error(self, *_):
        """Some tests hang up early."""


class Site(BaseHTTPRequestHandler):
    def answer(self):
        route, _, query = self.path.partition("?")
        if route == "/stall":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{")
        if route in ("/silent", "/stall"):
            self.rfile.read()
            return
        if route == "/meet":
            self.server.meeting.wait()
        size = len(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        seen = {"method": self.command, "size": size, "cookie": self.headers["Cookie"]}
        celsius = {"city=Oslo": 4.5, "city=Lima": 21}.get(query)
        status, headers, body = {
            "/moved": (302, [("Location", "/say?end")], ""),
            "/missing": (404, [], "missing"),
            "/cut": (200, [("Content-Length", "100")], "{}"),
            "/cookies": (200, [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")], ""),
            "/meet": (200, [], query),
            "/say": (200, [], query),
            "/document": (200, [], DOCUMENT),
            "/weather": (200 if celsius else 404, [], json.dumps({"celsius": celsius})),
        }.get(route, (200, [], json.dumps(seen)))
        content = body.encode()
        if route in ("/document", "/weather") and "gzip" in self.headers["Accept-Encoding"]:
            headers, content = [("Content-Encoding", "gzip")], gzip.compress(content)
        elif route in ("/document", "/weather"):
            status = 406
        self.send_response(status)
        for header in [*headers, ("Content-Type", "text/plain; charset=utf-8")]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


def serve_site(host, certificate=None):
    """Returns the site's port. With the name of a certificate, which is made here, the site has HTTPS."""
    server = host.enter_context(Server(("127.0.0.1", 0), Site))
    if certificate:
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1 "
            f"-addext basicConstraints=CA:FALSE -subj /CN={certificate} -keyout key.pem -out {certificate}.pem"
        )
        subprocess.run(command.split(), cwd=host.home, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(host.home / f"{certificate}.pem", host.home / "key.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever).start()
    host.callback(server.shutdown)
    return server.server_port


class Ports(unittest.TestCase):
    """One component has all modules of `python_ports`, with only FastMCP's import line changed."""

    @classmethod
    def setUpClass(cls):
        host = cls.host = Host("fetch")
        host.serve += ["--log", "toolcell=info,toolcell::guest=debug"]
        cls.addClassCleanup(host.close)
        cls.port, secure, untrusted, ungranted = (serve_site(host, it) for it in (None, "own", "other", None))
        # This port is bound, and nothing listens on it.
        closed = host.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        granted = [f"127.0.0.1:{it}" for it in (cls.port, secure, untrusted, closed.getsockname()[1])]
        cls.site, cls.secure = f"http://{granted[0]}", f"https://{granted[1]}"
        cls.untrusted, cls.closed = f"https://{granted[2]}", f"http://{granted[3]}"
        cls.ungranted = f"http://127.0.0.1:{ungranted}"

        project = new_project(host.home, f"import {', '.join(MODULES)}")
        for name in MODULES:
            source = (PORTS / f"{name}.py").read_text(encoding="utf-8")
            ported = source.replace("from fastmcp import", "from toolcell import")
            (project / f"{name}.py").write_text(ported, encoding="utf-8")
        settings = project / "pyproject.toml"
        listed = "".join(f'"{it}", ' for it in PACKAGES.split())
        settings.write_text(settings.read_text().replace("# Add", f"{listed}# Add"))
        run = build(project, host.plugins / "ports.wasm")
        assert run.returncode == 0, run.stderr
        cls.built_at = time.time()
        cls.packages = next(project.glob(".venv/lib/*/site-packages"))

        allowed = f"hosts = {granted}, calls = ['fetch__*'], env = ['WEATHER_API']"
        host.write("ports.toml", f"allow = {{ {allowed} }}")
        host.write("tenants/bare/ports.toml", "allow.env = []")
        host.write("fetch.toml", f"allow.hosts = {granted}")
        # A command waits for the compiler, however long that takes, and leaves the code in the cache.
        subprocess.check_output([TOOLCELL, "list", *host.serve[1:]])
        with mock.patch.dict(os.environ, WEATHER_API=cls.site, SSL_CERT_FILE=str(host.home / "own.pem")):
            host.listen()

    def call(self, operation, **arguments):
        return json.loads(
            self.host.request(f"/v1/tenants/acme/envs/prod/tools/ports/{operation}", arguments)[1]
        )

    def same_answers(self, module, *calls):
        """Returns the answers that an MCP client gets, once it has checked that FastMCP's are the same."""

        async def answer(client, name, arguments):
            if "://" in name:
                return (await client.read_resource(name)).contents[0].text
            result = await client.call_tool(f"ports__{name}", arguments)
            return "error" if result.is_error else result.structured_content

        async def ask():
            async with Client(f"{self.host.url}/mcp", read_timeout_seconds=TIMEOUT) as client:
                return [await answer(client, *call) for call in calls]

        arguments = (str(self.packages), module, json.dumps(calls))
        native = python(PORTS, "native.py", *arguments, WEATHER_API=self.site, NO_PROXY="*", no_proxy="*")
        self.assertEqual(native.returncode, 0, native.stderr)
        answers = asyncio.run(ask())
        self.assertEqual(answers, json.loads(native.stdout), self.host.log())
        return answers

    def test_the_weather_server_answers_as_under_fastmcp(self):
        question = {"cities": ["Oslo", "Atlantis", "Lima"], "day": "2024-05-03", "unit": "F"}
        forecast, *others = self.same_answers(
            "weather",
            ("forecast", question),
            ("forecast", question | {"day": "Friday"}),
            ("weather://Oslo/now", None),
        )
        self.assertEqual(forecast["degrees"], {"Oslo": 40.1, "Lima": 69.8})
        self.assertEqual(others, ["error", "Oslo: 4.5 °C"])

    def test_the_orders_server_answers_as_under_fastmcp(self):
        item = {"name": "Tent", "quantity": 2, "price": "99.95", "extras": [{"name": "Peg", "price": 0.1}]}
        order = {
            "id": "12345678-1234-5678-1234-567812345678",
            "placed": "2024-05-03T10:00:00Z",
            "items": [item],
        }
        faults = [{"quantity": -5}, {"price": "-5"}, {"extras": [{"name": "", "price": 1}]}]
        whole, reduced, *refused = self.same_answers(
            "orders",
            ("invoice", {"order": order}),
            ("invoice", {"order": order | {"shipping": "courier", "note": None}, "discount": 10, "days": 7}),
            ("invoice", {"order": order, "discount": -5}),
            ("invoice", {"order": order, "days": -5}),
            *(("invoice", {"order": order | {"items": [item | fault]}}) for fault in faults),
        )
        self.assertEqual([whole["total"], reduced["total"], *refused], ["200.10", "180.09", *["error"] * 5])
        answer = self.call("invoice", order=order | {"items": [item | {"price": "-5"}]})
        self.assertEqual(answer["kind"], "invalid_arguments")
        self.assertIn('"pointer": "/order/items/0/price"', json.dumps(answer))

    def test_the_documents_server_answers_as_under_fastmcp(self):
        answers = self.same_answers(
            "documents",
            ("outline", {"url": f"{self.site}/document"}),
            ("outline", {"url": f"{self.site}/missing"}),
        )
        self.assertEqual(answers, [{"result": "- The Café\n  - Tea &amp; Cake\n2 cells: 1, 2"}, "error"])

    def test_each_library_gets_its_reply_or_raises_its_own_exception(self):
        upload = json.dumps({"method": "POST", "size": 300_000, "cookie": None})
        unreachable = ["ConnectionError", "NewConnectionError", "ConnectError", "ConnectError", "URLError"]
        timeout = ["ReadTimeout", "ReadTimeoutError", "ReadTimeout", "ReadTimeout", "TimeoutError"]
        cut = ["ConnectionError", "ProtocolError", *["RemoteProtocolError"] * 2, "ConnectionResetError"]
        for url, more, expected in [
            (f"{self.secure}/say?a%20b", {}, ["a%20b"] * 5),
            (self.site, {"size": 300_000}, [upload] * 5),
            (f"{self.site}/moved", {}, ["end", "", "end", "end", "end"]),
            (f"{self.site}/missing", {}, ["HTTPError", "missing", *["HTTPStatusError"] * 2, "HTTPError"]),
            (f"{self.site}/silent", {"timeout": 0.1}, timeout),
            (f"{self.site}/stall", {"timeout": 0.1}, timeout),
            (f"{self.site}/cut", {}, cut),
            (self.untrusted, {}, ["SSLError", "SSLError", *unreachable[2:]]),
            (self.closed, {}, unreachable),
            (self.ungranted, {}, unreachable),
        ]:
            with self.subTest(url):
                self.assertEqual([self.call("send", client=it, url=url, **more) for it in CLIENTS], expected)
        self.assertNotIn("Exception ignored", self.host.log())

    def test_common_packages_do_not_have_the_plugin_imported_again(self):
        answer = self.host.request("/v1/tenants/bare/envs/prod/tools/ports/imported_at", {})[1]
        self.assertLess(json.loads(answer), self.built_at)
        self.assertGreater(self.call("imported_at"), self.built_at)

    def test_authorities_other_than_the_default_ones_are_refused(self):
        ways = [
            *("requests", "httpx", "async httpx", "transport", "urllib3 file", "urllib3 data"),
            *("context file", "context data", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"),
        ]
        for how in [*ways, "urllib3 folder", "context folder", "SSL_CERT_DIR", "fingerprint"]:
            with self.subTest(how):
                answer = self.call("trust", how=how, url=self.secure, own=True)
                self.assertIn("cannot choose which certificates to trust", answer["error"])
        for how in ways:
            with self.subTest(how, own=False):
                self.assertIsNone(self.call("trust", how=how, url=self.secure, own=False))
        self.assertIsNone(self.call("trust", how="requests", url=self.site, own=True))

    def test_a_session_keeps_cookies_and_sends_chunks(self):
        posted = {"method": "POST", "size": 8, "cookie": "a=1; b=2"}
        expected = [posted, posted, {"method": "PUT", "size": 8, "cookie": None}]
        self.assertEqual(self.call("sessions", site=self.site), expected)

    def test_requests_and_calls_overlap_and_those_beyond_the_limit_wait(self):
        for requests, calls in [(48, 0), (0, 32), (8, 8)]:
            with self.subTest(requests=requests, calls=calls):
                answer = self.call("overlap", site=self.site, requests=requests, calls=calls)
                self.assertEqual(answer, [str(it) for it in range(requests + calls)])

    def test_cancelled_requests_leave_their_room(self):
        for _ in range(2):
            self.assertEqual(self.call("give_up", site=self.site), ["gave up", "gave up", "next"])

    def test_tasks_sleep_and_share_a_lock_in_call_after_call(self):
        self.assertEqual([self.call("take_turns") for _ in range(2)], [[0, 1, 2, 3]] * 2)

    def test_what_a_plugin_cannot_do_is_an_exception_that_says_what_to_use(self):
        for attempts, message in [
            (["connect", "create_connection", "bind", "pair", "lookup", "stream"], "use requests, httpx"),
            (["thread", "pool"], "use `async def`"),
            (["run", "system", "process", "async run"], "cannot start a process"),
            (["proxy", "httpx proxy"], "cannot use a proxy"),
            (["certificate"], "set a secret"),
            (["deadlock"], "none can go on"),
            (["group"], "refused in a task"),
        ]:
            for what in attempts:
                with self.subTest(what):
                    answer = self.call("attempt", what=what, port=self.port)
                    self.assertEqual(answer["kind"], "tool", answer)
                    self.assertIn(message, answer["error"])
