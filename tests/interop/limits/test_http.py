"""Requests, over REST and MCP, and stored plugins."""

import json
import re
import select
import subprocess
from contextlib import suppress

from host import TOOLCELL, eventually
from limits.components import typed
from limits.probing import EXTREME_DEPTH, SCOPE, Probes, Reply, Server, nested, probes


class Requests(Probes):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.shared(Server("unruly"))
        cls.server.start()

    def answer_to(self, head):
        with self.server.connect() as connection:
            connection.sendall(f"GET /healthz HTTP/1.1\r\nHost: localhost\r\n{head}".encode())
            return Reply.on(connection)

    @probes("HTTP", "A request's head")
    def test_a_long_head_is_refused_before_it_ends(self, limit):
        self.passes(self.answer_to(f"X: {'x' * (limit.figure - 100)}\r\n\r\n"))
        self.assert_outcome(limit, self.answer_to(f"X: {'x' * limit.figure}"))

    @probes("HTTP", "Headers in a request")
    def test_headers(self, limit):
        self.passes(self.answer_to("X: x\r\n" * (limit.figure - 1) + "\r\n"))
        self.assert_outcome(limit, self.answer_to("X: x\r\n" * limit.figure + "\r\n"))

    @probes("HTTP", "A call's body")
    def test_body(self, limit):
        self.passes(self.server.call("unruly/echo", '{"value": 1}'.ljust(limit.figure)))
        self.assert_refused_unsent(limit, self.server, "POST", f"{SCOPE}/tools/unruly/echo")

    @probes("HTTP", "A tenant's bodies in progress")
    def test_bodies_that_never_end(self, limit):
        size, path = 8 << 20, "/v1/tenants/hoarder/envs/default/tools/unruly/echo"
        connections = []
        for _ in range(limit.figure // size + 1):
            self.assertEqual(select.select(connections, [], [], 0)[0], [])
            connections.append(self.own(self.server.announce("POST", path, size)))
            with suppress(ConnectionError):
                connections[-1].sendall(b" " * (size - 1))
        refused = eventually(lambda: select.select(connections, [], [], 0)[0], "a refusal")
        self.assert_outcome(limit, Reply.on(refused[0]))

    @probes("HTTP", "Connections")
    def test_a_connection_waits_until_an_idle_one_is_closed(self, _):
        server = self.own(Server())
        server.start("http = { connections = 2, request_timeout = '500ms' }")
        idle = [self.own(server.connect()) for _ in range(2)]
        self.passes(server.get("/healthz"))
        self.assertNotEqual(select.select(idle, [], [], 0)[0], [])

    @probes("HTTP", "A tenant's or environment's id")
    def test_ids(self, limit):
        for path in ["/v1/tenants/{}/envs/a/tools", "/v1/tenants/a/envs/{}/tools"]:
            self.passes(self.server.get(path.format("x" * limit.figure)))
            self.assert_refused(limit, self.server.get(path.format("x" * (limit.figure + 1))))

    @probes("HTTP", "A page of the audit trail")
    def test_audit_page(self, limit):
        for _ in range(limit.figure + 1):
            self.server.call("unruly/echo", {"value": 1}, "audited")
        page = self.server.get(f"/v1/tenants/audited/envs/default/audit?limit={limit.figure + 1}")
        self.assertEqual(len(self.passes(page)), limit.figure)

    @probes("HTTP", "The span of `usage`")
    def test_usage_span(self, limit):
        self.passes(self.server.get(f"{SCOPE}/usage?minutes={limit.figure}"))
        self.assert_refused(limit, self.server.get(f"{SCOPE}/usage?minutes={limit.figure + 1}"))

    @probes("HTTP", "Points of `usage`")
    def test_usage_points(self, limit):
        for minutes in [limit.figure + 1, 10 * limit.figure]:
            usage = self.passes(self.server.get(f"{SCOPE}/usage?minutes={minutes}"))
            self.assertLessEqual(len(usage["points"]), limit.figure)
            self.assertGreaterEqual(len(usage["points"]) * usage["step_ms"], minutes * 60_000)

    @probes("HTTP", "Scopes in the admin's `usage`")
    def test_usage_scopes(self, limit):
        for tenant in [*range(limit.figure), "last", "last"]:
            self.server.call("unruly/echo", {"value": 1}, tenant)

        def tenants():
            return [it["tenant"] for it in self.passes(self.server.get("/v1/admin/usage"))["scopes"]]

        eventually(lambda: "last" in tenants(), "the last tenant")
        self.assertEqual(len(tenants()), limit.figure)

    @probes("HTTP", "Plugins in `/metrics`")
    def test_metrics(self, limit):
        server, names = self.own(Server()), [f"p{it}" for it in range(limit.figure + 1)]
        for name in names:
            server.write(f"{name}.wasm", typed())
        server.start()
        for name in names:
            self.passes(server.call(f"{name}/f0", {"it": "a"}))
        labels = re.findall(r'toolcell_calls_total\{plugin="(.*?)"', server.get("/metrics").body)
        self.assertCountEqual(labels, [*names[:-1], "(other)"])

    @probes("MCP", "A message")
    def test_mcp_message(self, limit):
        self.assert_refused_unsent(limit, self.server, "POST", "/mcp")

    @probes("Stored plugin", "A component")
    def test_stored_component(self, limit):
        self.assert_refused_unsent(limit, self.server, "PUT", "/v1/admin/plugins/huge")

    @probes("Stored plugin", "Its settings")
    def test_stored_settings(self, limit):
        path = "/v1/admin/plugins/configured-one"
        self.passes(self.server.send("PUT", f"{path}?tenant=keeper", typed()))
        self.passes(self.server.send("PUT", f"{path}/settings?tenant=keeper", "#" * limit.figure))
        self.assert_refused_unsent(limit, self.server, "PUT", f"{path}/settings?tenant=keeper")

    @probes("Stored plugin", "Versions")
    def test_stored_versions(self, limit):
        digests = []
        for functions in range(1, limit.figure + 2):
            stored = self.passes(
                self.server.send("PUT", "/v1/admin/plugins/p?tenant=keeper", typed(functions))
            )
            digests.insert(0, stored["digest"])
        self.assertEqual([it["digest"] for it in stored["versions"]], digests[:-1])

    @probes("Stored plugin", "A page of the list")
    def test_stored_page(self, limit):
        for tenant in range(limit.figure + 1):
            self.passes(self.server.send("PUT", f"/v1/admin/plugins/p?tenant=lister{tenant}", typed()))
        self.assertEqual(len(self.passes(self.server.get("/v1/admin/plugins"))["items"]), limit.figure)


class Messages(Probes):
    def answers(self, host, *requests):
        """The answers of a stdio session to pairs of a method and its parameters as text."""
        client = {"protocolVersion": "2025-06-18", "capabilities": {}}
        hello = ("initialize", json.dumps(client | {"clientInfo": {"name": "probe", "version": "1"}}))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        answers = []
        with subprocess.Popen([TOOLCELL, *host.serve, "--stdio"], text=True, **pipes) as process:
            for number, (method, parameters) in enumerate([hello, *requests]):
                line = f'{{"jsonrpc": "2.0", "id": {number}, "method": "{method}", "params": {parameters}}}'
                print(line, file=process.stdin, flush=True)
                answers.append(json.loads(process.stdout.readline()))
        return answers[1:]

    def subscribe(self, names):
        requests = [("resources/subscribe", json.dumps({"uri": f"greeting://{it}/text"})) for it in names]
        return self.answers(self.own(Server("granted")), *requests)

    def assert_only_the_last_is_refused(self, limit, answers):
        self.assertEqual([it for it in answers if "error" in it], answers[-1:])
        self.assertEqual(str(answers[-1]["error"]["code"]), limit.past_it)
        self.assert_names(limit.figure, answers[-1]["error"]["message"])

    @probes("MCP", "A message's nesting")
    def test_nesting(self, limit):
        # The message, its parameters and the arguments are three levels.
        values = [nested(it - 3) for it in (limit.figure, limit.figure + 1, EXTREME_DEPTH)]
        calls = [
            ("tools/call", f'{{"name": "unruly__echo", "arguments": {{"value": {it}}}}}') for it in values
        ]
        fitting, *refused = self.answers(self.own(Server("unruly")), *calls)
        self.assertFalse(fitting["result"].get("isError"))
        for answer in refused:
            self.assert_names(limit.figure, answer["error"]["message"])

    @probes("MCP", "Subscriptions of a session")
    def test_subscriptions(self, limit):
        self.assert_only_the_last_is_refused(limit, self.subscribe(range(limit.figure + 1)))

    @probes("MCP", "A subscription's URI")
    def test_subscribed_uri(self, limit):
        name = "x" * (limit.figure - len("greeting:///text"))
        self.assert_only_the_last_is_refused(limit, self.subscribe([name, name + "x"]))

    @probes("MCP", "A tool's name")
    def test_tool_names(self, limit):
        host, fitting = self.own(Server()), "a" * (limit.figure - len("__f0"))
        for plugin in [fitting, fitting + "a"]:
            host.write(f"{plugin}.wasm", typed())
        [listed] = self.answers(host, ("tools/list", "{}"))
        names = [it["name"] for it in listed["result"]["tools"] if it["name"].startswith("aaa")]
        self.assertEqual([len(it) for it in names], [limit.figure] * 2)
        self.assertIn(f"{fitting}__f0", names)

    @probes("Call", "Arguments")
    def test_arguments(self, limit):
        arguments = {"value": "x" * (limit.figure + 1 - len('{"value":""}'))}
        call = json.dumps({"name": "unruly__echo", "arguments": arguments}, separators=(",", ":"))
        [answer] = self.answers(self.own(Server("unruly")), ("tools/call", call))
        self.assert_refused(limit, Reply(200, json.loads(answer["result"]["content"][0]["text"])))
