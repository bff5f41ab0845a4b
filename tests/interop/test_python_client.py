"""The official Python client, on both transports and in both kinds of revision.

The client checks structured content against each tool's declared schema itself.
"""

import asyncio
import base64
import json
import unittest
import warnings
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, MCPDeprecationWarning, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from host import TIMEOUT, TOOLCELL, Host

TENANT_CALLS = 16
STATELESS, WITH_HANDSHAKE = "2026-07-28", "2025-11-25"


async def tools_of(client):
    return {tool.name: tool for tool in (await client.list_tools()).tools}


async def note(client, text, session=None):
    """Adds a note, and returns all the notes of the instance that took it."""
    meta = session and {"toolcell/session": session}
    return (await client.call_tool("unruly__note", {"text": text}, meta=meta)).structured_content["result"]


async def next_of(queue):
    return await asyncio.wait_for(queue.get(), TIMEOUT)


class Scenarios:
    def setUp(self):
        # The session-based revisions are tested as their clients use them.
        warnings.simplefilter("ignore", MCPDeprecationWarning)
        self.host = Host("jq", "unruly", "conformance")
        self.addCleanup(self.host.close)
        self.host.write("unruly.toml", 'limits = { timeout = "1h", fuel = 1e15 }')
        self.host.write("broken.wasm", b"\0asm")

    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)

    def client(self, server, **options):
        mode = "auto" if self.revision == STATELESS else "legacy"
        return Client(server, mode=mode, read_timeout_seconds=TIMEOUT, **options)

    async def test_tools_are_listed_and_answer(self):
        async with self.connect() as client:
            self.assertEqual(client.protocol_version, self.revision)
            tools = await tools_of(client)
            self.assertEqual(tools["jq__query"].input_schema["required"], ["filter", "input"])
            self.assertTrue(tools["jq__query"].annotations.read_only_hint)

            query = {"filter": ".[] | .name", "input": [{"name": "Ada"}, {"name": "Zoë"}]}
            answer = await client.call_tool("jq__query", query)
            self.assertEqual(answer.structured_content, {"results": ["Ada", "Zoë"]})
            self.assertEqual(json.loads(answer.content[0].text), answer.structured_content)

            # Over stateless HTTP, this argument must be in a header as well.
            answer = await client.call_tool("conformance__test_custom_headers", {"region": "Zürich"})
            self.assertEqual(answer.structured_content, {"ran": "test_custom_headers"})

    async def test_the_built_ins_list_and_reload(self):
        async with self.connect() as client:
            listed = (await client.call_tool("list_tools", {})).structured_content["tools"]
            self.assertCountEqual([tool["name"] for tool in listed], await tools_of(client))
            self.host.write("late.wasm", b"\0asm")
            report = (await client.call_tool("reload_tools", {})).structured_content
            self.assertIn("jq__query", report["tools"])
            self.assertEqual(list(report["tool_errors"]), ["broken.wasm", "late.wasm"])

    async def test_a_wrapped_recursive_result_fits_its_schema_and_brings_its_attachments(self):
        async with self.connect() as client:
            self.assertIn("$ref", json.dumps((await tools_of(client))["unruly__draw"].output_schema))
            answer = await client.call_tool("unruly__draw", {})
            self.assertEqual(answer.structured_content, {"result": [{"children": [{"children": []}]}]})
            _, image, sound, document = answer.content
            self.assertEqual((image.mime_type, base64.b64decode(image.data)), ("image/png", b"\x89PNG"))
            self.assertEqual(sound.type, "audio")
            self.assertEqual(base64.b64decode(document.resource.blob), b"%PDF")
            answer = await client.call_tool("conformance__test_embedded_resource", {})
            self.assertEqual(answer.content[1].resource.text, "An attached note.")

    async def test_failures_are_results_and_an_unknown_tool_is_an_error(self):
        self.host.write("jq.toml", 'limits = { memory = "16MiB" }')
        async with self.connect() as client:
            for name, arguments, kind in [
                ("jq__query", {"filter": 7, "input": None}, "invalid_arguments"),
                ("jq__query", {"filter": 'error("no")', "input": None}, "tool"),
                ("jq__query", {"filter": "[repeat(1)]", "input": None}, "memory"),
                ("unruly__note", {"text": "", "then": "panic"}, "trap"),
            ]:
                answer = await client.call_tool(name, arguments)
                self.assertTrue(answer.is_error)
                self.assertEqual(json.loads(answer.content[0].text)["kind"], kind)
            with self.assertRaisesRegex(MCPError, "Did you mean 'jq__query'"):
                await client.call_tool("jq__qeury", {})

    async def test_progress_and_log_lines_get_through(self):
        reports, lines = asyncio.Queue(), asyncio.Queue()
        async with self.connect(logging_callback=lines.put, log_level="info") as client:
            await client.call_tool("unruly__steps", {"steps": [10, 20]}, None, lambda *it: reports.put(it))
            for step in (10, 20):
                self.assertEqual(await next_of(reports), (step, 100, f"step {step}"))

            if self.revision == WITH_HANDSHAKE:
                await client.set_logging_level("info")
            await client.call_tool("conformance__test_logging_tool", {})
            for line in ("started", "working", "done"):
                self.assertEqual((await next_of(lines)).data, line)

    async def test_providers_are_resources(self):
        async with self.connect() as client:
            self.assertIn("test://static-text", [it.uri for it in (await client.list_resources()).resources])
            templates = (await client.list_resource_templates()).resource_templates
            self.assertEqual([it.uri_template for it in templates], ["test://template/{id}/data"])
            (record,) = (await client.read_resource("test://template/a%20b/data")).contents
            self.assertEqual((record.mime_type, json.loads(record.text)), ("application/json", {"id": "a b"}))
            (image,) = (await client.read_resource("test://static-binary")).contents
            self.assertEqual(base64.b64decode(image.blob)[:4], b"\x89PNG")
            with self.assertRaisesRegex(MCPError, "there is no resource"):
                await client.read_resource("test://nothing")

    async def test_each_session_keeps_an_instance(self):
        self.host.write("unruly.toml", 'isolation = "session"')
        async with self.connect() as client:
            self.assertEqual(await note(client, "a1", "a"), ["a1"])
            self.assertEqual(await note(client, "b1", "b"), ["b1"])
            self.assertEqual(await note(client, "a2", "a"), ["a1", "a2"])
            self.assertEqual(await note(client, "first"), ["first"])
            kept = ["first"] if self.connection_is_a_session else []
            self.assertEqual(await note(client, "second"), [*kept, "second"])

    async def test_a_dropped_plugin_is_announced(self):
        messages = asyncio.Queue()
        async with self.connect(message_handler=messages.put) as client:
            self.assertNotIn("text__stats", await tools_of(client))
            if self.revision == STATELESS:
                async with client.listen(tools_list_changed=True) as changes:
                    self.host.add("text")
                    change = await asyncio.wait_for(anext(changes), TIMEOUT)
                self.assertEqual(type(change).__name__, "ToolsListChanged")
            else:
                self.host.add("text")
                self.assertEqual((await next_of(messages)).method, "notifications/tools/list_changed")
            self.assertIn("text__stats", await tools_of(client))
            answer = await client.call_tool("text__stats", {"text": "one two three"})
            self.assertEqual(answer.structured_content["words"], 3)

    async def test_cancellation_stops_guests_that_hold_every_slot(self):
        started = asyncio.Queue()
        async with self.connect() as client:
            spin = {"text": "cancelled", "then": "loop"}
            calls = [
                asyncio.create_task(client.call_tool("unruly__note", spin, None, lambda *it: started.put(it)))
                for _ in range(TENANT_CALLS)
            ]
            for _ in calls:
                await next_of(started)
            for call in calls:
                call.cancel()
            await asyncio.wait(calls)
            self.assertEqual(await note(client, "next"), ["next"])


class OverStdio(Scenarios):
    connection_is_a_session = True

    def connect(self, **options):
        arguments = [*self.host.serve, "--stdio", "--log", "off"]
        return self.client(StdioServerParameters(command=TOOLCELL, args=arguments), **options)


class OverHttp(Scenarios):
    @asynccontextmanager
    async def connect(self, headers=None, **options):
        if not self.host.url:
            self.host.listen()
        http = httpx2.AsyncClient(headers=headers, timeout=TIMEOUT, trust_env=False)
        transport = streamable_http_client(f"{self.host.url}/mcp", http_client=http)
        async with http, self.client(transport, **options) as client:
            yield client

    async def scope_for(self, headers):
        async with self.connect(headers) as client:
            said = (await client.call_tool("unruly__whoami", {})).structured_content
            return said["tenant"], said["env"], "text__stats" in await tools_of(client)

    async def test_headers_name_the_scope_and_the_session(self):
        self.host.add("text", "tenants/acme")
        self.host.write("unruly.toml", 'isolation = "session"')
        self.assertEqual(await self.scope_for({}), ("default", "default", False))
        named = {"Toolcell-Tenant": "acme", "Toolcell-Env": "prod"}
        self.assertEqual(await self.scope_for(named), ("acme", "prod", True))
        for session, text, expected in [("a", "1", ["1"]), ("b", "2", ["2"]), ("a", "3", ["1", "3"])]:
            async with self.connect({"Toolcell-Session": session}) as client:
                self.assertEqual(await note(client, text), expected)

    async def test_a_key_opens_its_own_scope_and_tools(self):
        self.host.add("text", "tenants/acme")
        acme = {"Authorization": "Bearer " + self.host.create_key("--tenant", "acme", "--env", "prod")}
        narrow = {"Authorization": "Bearer " + self.host.create_key("--tools", "jq__query")}
        self.assertEqual(await self.scope_for(acme), ("acme", "prod", True))
        async with self.connect(narrow) as client:
            self.assertEqual(list(await tools_of(client)), ["jq__query", "list_tools"])
            with self.assertRaisesRegex(MCPError, "unknown"):
                await client.call_tool("unruly__whoami", {})
        for headers, status in [
            ({}, 401),
            ({"Authorization": "Bearer wrong"}, 401),
            ({**acme, "Toolcell-Tenant": "other"}, 403),
        ]:
            self.assertEqual(self.host.request("/mcp", {}, headers)[0], status)
            with self.assertRaises(Exception) as raised:
                await self.scope_for(headers)
            self.assertIn("MCPError", repr(raised.exception))


class StdioStateless(OverStdio, unittest.IsolatedAsyncioTestCase):
    revision = STATELESS


class StdioWithHandshake(OverStdio, unittest.IsolatedAsyncioTestCase):
    revision = WITH_HANDSHAKE


class HttpStateless(OverHttp, unittest.IsolatedAsyncioTestCase):
    revision = STATELESS
    connection_is_a_session = False


class HttpWithHandshake(OverHttp, unittest.IsolatedAsyncioTestCase):
    revision = WITH_HANDSHAKE
    connection_is_a_session = True

    async def test_a_session_ends_without_a_warning(self):
        with self.assertNoLogs("mcp", "WARNING"):
            async with self.connect() as client:
                self.assertIn("jq__query", await tools_of(client))
