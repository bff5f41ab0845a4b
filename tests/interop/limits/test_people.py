"""Users, sign-in, stored secrets, approval, and what tenants manage."""

import json
import select
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from uuid import uuid4

from host import TIMEOUT, eventually
from limits import site
from limits.components import sized, typed
from limits.probing import SCOPE, Probes, Reply, Server, probes

REVISION = "2025-06-18"


def scope(tenant, env="default"):
    return f"/v1/tenants/{tenant}/envs/{env}"


def as_user(user):
    return {"Toolcell-User": str(user).encode()}


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def filled(size, around):
    """What `around` makes of a text that brings its JSON to `size` bytes."""
    return around("x" * (size - len(compact(around("")))))


def echoing(size, mark=""):
    return filled(size, lambda it: {"value": f"{mark}{it}"})


def in_parallel(count, send):
    with ThreadPoolExecutor(100) as threads:
        return list(threads.map(send, range(count)))


class Gate:
    """Holds a site's requests, so that a probe knows how many are in progress."""

    def __init__(self):
        self.held, self.opened = [], threading.Event()

    def hold(self):
        self.held.append(None)
        self.opened.wait(TIMEOUT)

    @contextmanager
    def holding(self, probe, count, send):
        """Keeps `count` requests in progress, which must all pass afterwards."""
        with ThreadPoolExecutor(count) as threads:
            try:
                replies = [threads.submit(send, it) for it in range(count)]
                eventually(lambda: len(self.held) == count or any(it.done() for it in replies), "requests")
                probe.assertEqual([it.result() for it in replies if it.done()], [])
                yield
            finally:
                self.opened.set()
        for reply in replies:
            probe.passes(reply.result())


class Users(Probes):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.shared(Server("granted", "unruly"))
        cls.files = cls.server.home / "files"
        (cls.files / "default").mkdir(parents=True)
        folder = f"{{ host = '{cls.files}/{{tenant}}/{{user}}', guest = '/data', write = true }}"
        cls.server.write("granted.toml", f"allow.dirs = [{folder}]")
        cls.server.start()

    @probes("User", "A name")
    def test_name(self, limit):
        def call(length):
            return self.server.call("unruly/echo", {"value": 1}, headers=as_user("é" * length))

        self.passes(call(limit.figure))
        self.assert_refused(limit, call(limit.figure + 1))

    @probes("User", "`{user}` in a folder's name, once percent-encoded")
    def test_folder(self, limit):
        start, file = "a" * (limit.figure - len("%41")), {"path": "/data/f", "text": ""}
        for end in ["A", "Aa", "Ab"]:
            self.passes(self.server.call("granted/write_file", file, headers=as_user(start + end)))
        whole, *clipped = sorted((it.parent.name for it in self.files.glob("*/*/f")), key=len, reverse=True)
        self.assertEqual((whole, len(clipped)), (f"{start}%41", 2))
        for name in clipped:
            self.assertRegex(name, "^a+~.*[0-9a-f]{64}$")


class UpstreamServers(Probes):
    def answer(self, request):
        """An MCP server whose one tool names the session in which it is called."""
        if request.command == "GET":
            return request.reply(status=405)
        message, session = json.loads(request.body), request.headers.get("Mcp-Session-Id", uuid4().hex)
        if "id" not in message:
            return request.reply(status=202)
        if message["method"] == "tools/call" and message["params"]["arguments"].get("hold"):
            self.gate.hold()
        about = {"name": "sessions", "version": "1"}
        result = {
            "initialize": {"protocolVersion": REVISION, "capabilities": {"tools": {}}, "serverInfo": about},
            "tools/list": {"tools": [{"name": "t", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": f"session {session}"}]},
        }.get(message["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
        request.reply({"jsonrpc": "2.0", "id": message["id"], **answer}, headers={"Mcp-Session-Id": session})

    def setUp(self):
        self.gate, self.site = Gate(), self.own(site.serving())
        self.site.answers(self.answer)

    def assert_has_room_for(self, limit, entry):
        server = self.own(Server())
        server.write("mcp.json", json.dumps({"mcpServers": {"s": entry}}))
        # Otherwise the call past the limit would wait for a slot.
        server.start("capacity = { tenant_calls = 300, calls = 300 }")

        def call(user, **arguments):
            return server.call("mcp__s/t", arguments, headers=as_user(user))

        sessions = [self.passes(call(user)) for user in range(limit.figure)]
        self.assertEqual(self.passes(call(0)), sessions[0])
        self.passes(call("one more"))
        for user in [0, 2]:
            self.assertEqual(self.passes(call(user)), sessions[user])
        self.assertNotIn(self.passes(call(1)), sessions)
        with self.gate.holding(self, limit.figure, lambda user: call(user, hold=True)):
            refused = call("another")
        self.assertIn(f"{refused.status} `{limit.kind}`", limit.past_it)
        self.assertEqual(refused.body["kind"], limit.kind)
        self.assertIn("too many users", refused.body["error"])

    @probes("Upstream MCP", "Users' processes of a server, for each scope")
    def test_processes(self, limit):
        program = str(Path(__file__).with_name("relaying_server.py"))
        self.assert_has_room_for(limit, {"command": sys.executable, "args": ["-I", program, self.site.url]})

    @probes("Upstream MCP", "Users' connections to a server, for each scope")
    def test_connections(self, limit):
        self.assert_has_room_for(limit, {"url": self.site.url})


class SignIn(Probes):
    def setUp(self):
        self.site, self.server = self.own(site.serving()), self.own(Server())
        self.site.answers(self.answer)
        issuer = f"{{ issuer = '{self.site.url}', tenant = 'acme', console_client_id = 'console' }}"
        self.server.start(f"auth = {{ url = 'http://localhost', issuers.corp = {issuer} }}")

    def answer(self, request):
        url = self.site.url
        published = {"issuer": url, "jwks_uri": url, "token_endpoint": url, "keys": []}
        request.reply(published if request.command == "GET" else self.token())

    def sign_in(self, code=0):
        return self.server.send(
            "POST", "/oauth/console", {"issuer": "corp", "code": str(code), "code_verifier": "v"}
        )

    @probes("Sign-in", "An identity provider's reply")
    def test_reply(self, limit):
        self.token = lambda: b'{"access_token": "t"}'.ljust(limit.figure)
        self.passes(self.sign_in())
        self.token = lambda: b'{"access_token": "t"}'.ljust(limit.figure + 1)
        self.assert_outcome(limit, self.sign_in())

    @probes("Sign-in", "Console sign-ins at once, for each issuer")
    def test_sign_ins(self, limit):
        gate = Gate()
        self.token = lambda: gate.hold() or {"access_token": "t"}
        with gate.holding(self, limit.figure, self.sign_in):
            self.assert_outcome(limit, self.sign_in())


class Secrets(Probes):
    @classmethod
    def setUpClass(cls):
        cls.site, cls.server = cls.shared(site.serving()), cls.shared(Server("fetch"))
        hosts = [cls.site.address]
        cls.server.write(
            "fetch.toml", f"allow.hosts = {hosts}\n[secrets.s]\nstored = 'scope'\nhosts = {hosts}"
        )
        cls.server.start(f"delivery.hosts = {hosts}")

    def store(self, tenant, secret, name="s"):
        return self.server.send("PUT", f"{scope(tenant)}/secrets/{name}", secret)

    @probes("Stored secret", "A value")
    def test_value(self, limit):
        self.passes(self.store("long", {"value": "x" * limit.figure}))
        self.assert_refused(limit, self.store("long", {"value": "x" * (limit.figure + 1)}))

    @probes("Stored secret", "`oauth2`, as JSON with its defaults filled in")
    def test_client(self, limit):
        client = {"token_url": self.site.url, "client_id": "c", "authorization_url": None}
        client |= {"client_auth": "basic", "scopes": [], "parameters": {}}

        def store(size):
            return self.store("client", {"oauth2": filled(size, lambda it: client | {"client_secret": it})})

        self.passes(store(limit.figure))
        self.assert_refused(limit, store(limit.figure + 1))

    @probes("Stored secret", "An OAuth provider's reply")
    def test_reply(self, limit):
        def call(size):
            token, tenant = b'{"access_token": "t"}'.ljust(size), f"reply{size}"
            self.site.answers(lambda it: it.reply(token if it.command == "POST" else {}))
            client = {"token_url": self.site.url, "client_id": "c", "client_secret": "s"}
            self.passes(self.store(tenant, {"oauth2": client}))
            return self.server.call("fetch/get", {"url": self.site.url}, tenant)

        self.passes(call(limit.figure))
        self.assert_outcome(limit, call(limit.figure + 1))

    @probes("Stored secret", "Secrets of a scope, and of each of its users")
    def test_count(self, limit):
        for owner in ["", "?user=ann"]:
            for number in range(limit.figure):
                self.passes(self.store("many", {"value": "v"}, f"s{number}{owner}"))
            self.assert_refused(limit, self.store("many", {"value": "v"}, f"more{owner}"))
            self.passes(self.store("many", {"value": "replaced"}, f"s0{owner}"))
        self.passes(self.store("many", {"value": "v"}, "s0?user=bo"))


class Session:
    """An MCP session over HTTP, whose client can elicit and never answers."""

    def __init__(self, server, tenant):
        self.server, self.requests = server, 0
        self.headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self.headers |= {"Toolcell-Tenant": str(tenant), "Toolcell-Env": "default"}
        client = {"protocolVersion": REVISION, "capabilities": {"elicitation": {}}}
        self.ask("initialize", client | {"clientInfo": {"name": "probe", "version": "1"}})
        server.send("POST", "/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"}, self.headers)

    def ask(self, method, parameters):
        """The server's first message. A call outlives its connection, so it keeps waiting."""
        self.requests += 1
        request = {"jsonrpc": "2.0", "id": self.requests, "method": method, "params": parameters}
        with closing(HTTPConnection(*self.server.address, timeout=TIMEOUT)) as connection:
            connection.request("POST", "/mcp", compact(request), self.headers)
            with connection.getresponse() as response:
                self.headers.setdefault("Mcp-Session-Id", response.headers["Mcp-Session-Id"])
                lines = (it.removeprefix(b"data:").strip() for it in response)
                return json.loads(next(it for it in lines if it.startswith(b"{")))

    def call(self, arguments):
        return self.ask("tools/call", {"name": "unruly__echo", "arguments": arguments})


class Approvals(Probes):
    def setUp(self):
        self.server = self.own(Server("unruly"))
        self.server.write("unruly.toml", "approve = true")
        self.server.start()

    def assert_asks(self, message):
        self.assertEqual(message.get("method"), "elicitation/create", str(message)[:1000])

    def failure(self, limit, message):
        self.assertIn("result", message, str(message)[:1000])
        failure = json.loads(message["result"]["content"][0]["text"])
        self.assertEqual(failure["kind"], limit.kind, failure)
        return failure

    def assert_is_stored(self, arguments, tenant="default"):
        reply = self.server.call("unruly/echo", compact(arguments), tenant)
        self.assertIn("approval_id", reply.body)

    @probes("Approval", "Calls that wait for a person")
    def test_waiting_calls(self, limit):
        """Only a tenant's share is filled, since filling the node's takes too long."""
        session, arguments = Session(self.server, "default"), {"value": 1}
        for _ in range(limit.figure):
            self.assert_asks(session.call(arguments))
        self.assertIn("wait for approval", self.failure(limit, session.call(arguments))["error"])
        self.assert_asks(Session(self.server, "another").call(arguments))

    @probes("Approval", "Arguments that elicitation shows")
    def test_shown_arguments(self, limit):
        session = Session(self.server, "default")
        self.assert_asks(session.call(echoing(limit.figure)))
        self.assertIn("approval_id", self.failure(limit, session.call(echoing(limit.figure + 1))))

    @probes("Approval", "A tenant's stored approvals")
    def test_stored(self, limit):
        in_parallel(limit.figure, lambda it: self.assert_is_stored({"value": it}))
        elsewhere = f"{scope('default', 'other')}/tools/unruly/echo"
        self.assert_outcome(limit, self.server.send("POST", elsewhere, {"value": 0}))
        self.assert_is_stored({"value": 0}, "another")

    @probes("Approval", "Arguments of a tenant's stored approvals")
    def test_stored_arguments(self, limit):
        size = 4 << 20
        for number in range(limit.figure // size):
            self.assert_is_stored(echoing(size, number))
        self.assert_outcome(limit, self.server.call("unruly/echo", {"value": 0}))


class Management(Probes):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.shared(Server("unruly"))
        cls.server.write("unruly.toml", "approve = true")
        # The first key closes a server to callers without one.
        cls.admin = {"Authorization": f"Bearer {cls.server.create_key('--admin')}"}
        # No key decides on its own call.
        cls.caller = {"Authorization": f"Bearer {cls.server.create_key('--admin')}"}
        cls.server.start()

    def send(self, method, path, body=None):
        return self.server.send(method, path, body, self.admin)

    def approval(self, value):
        return self.server.call("unruly/echo", {"value": value}, headers=self.caller).body["approval_id"]

    @probes("HTTP", "A body for keys, tenants, secrets or approvals")
    def test_body(self, limit):
        for method, path, body in [
            ("POST", "/v1/admin/keys", {"tenant": "acme"}),
            ("PATCH", "/v1/admin/tenants/acme", {"suspended": False}),
            ("PUT", f"{SCOPE}/secrets/s", {"value": "v"}),
            ("POST", f"{SCOPE}/approvals/{self.approval('decided')}", {"approved": True}),
        ]:
            with self.subTest(path):
                self.passes(self.send(method, path, compact(body).ljust(limit.figure)))
                self.assert_refused(limit, self.send(method, path, compact(body).ljust(limit.figure + 1)))

    @probes("HTTP", "A page of keys, tenants or approvals")
    def test_page(self, limit):
        usual, most = limit.figures
        # Making a key waits until every node can know of it.
        in_parallel(
            most + 1, lambda it: self.passes(self.send("POST", "/v1/admin/keys", {"tenant": f"t{it}"}))
        )
        # A tenant cannot store more approvals than a page holds, so only their usual page can be overfilled.
        in_parallel(usual + 1, self.approval)
        for path in ["/v1/admin/keys", "/v1/admin/tenants", f"{SCOPE}/approvals"]:
            self.assertEqual(len(self.passes(self.send("GET", path))["items"]), usual)
        for path in ["/v1/admin/keys", "/v1/admin/tenants"]:
            self.assertEqual(len(self.passes(self.send("GET", f"{path}?limit={most + 1}"))["items"]), most)


class Uploads(Probes):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.shared(Server())
        cls.server.start("uploads.tenants = ['*']")

    def upload(self, tenant, name, component=None):
        return self.server.send("PUT", f"{scope(tenant)}/plugins/{name}", component or typed())

    @probes("Upload", "A component")
    def test_size(self, limit):
        # A custom section fills the component. Its id and its size take five bytes.
        padding = b"\0" + sized(bytes(limit.figure - len(typed()) - 5))
        self.assertEqual(len(typed() + padding), limit.figure)
        self.passes(self.upload("large", "p", typed() + padding))
        self.assert_refused_unsent(limit, self.server, "PUT", f"{scope('large')}/plugins/p")

    @probes("Upload", "Plugins of a scope")
    def test_count(self, limit):
        for number in range(limit.figure):
            self.passes(self.upload("many", f"p{number}"))
        self.assert_refused(limit, self.upload("many", "more"))
        self.passes(self.upload("many", "p0", typed(2)))

    @probes("Upload", "A tenant's uploads at once")
    def test_at_once(self, limit):
        paths = [f"{scope('eager', it)}/plugins/p" for it in range(limit.figure + 1)]
        connections = [self.own(self.server.announce("PUT", it, len(typed()))) for it in paths]
        [refused] = eventually(lambda: select.select(connections, [], [], 0)[0], "a refusal")
        self.assert_outcome(limit, Reply.on(refused))
        self.passes(self.upload("another", "p"))
        for connection in set(connections) - {refused}:
            connection.sendall(typed())
            self.passes(Reply.on(connection))
