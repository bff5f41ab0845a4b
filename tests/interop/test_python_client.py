"""`toolcell serve --stdio` through the official Python client. Run by `cargo xtask test --interop`.

The client checks structured content against each tool's declared schema itself.
"""

import asyncio
import base64
import json
import os
import shutil
import tempfile
import unittest
from pathlib import Path

from mcp import Client, MCPError, StdioServerParameters

TENANT_CALLS = 16


class Scenarios:
    mode = None

    @classmethod
    def setUpClass(cls):
        home = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, home)
        plugins = shutil.copytree(os.environ["BUILT_PLUGINS"], home / "plugins")
        shutil.copy(Path(os.environ["BUILT_FIXTURES"], "unruly.wasm"), plugins)
        (plugins / "unruly.toml").write_text('limits = { timeout = "1h", fuel = 1e15 }')
        (plugins / "broken.wasm").write_bytes(b"\0asm")
        arguments = ["serve", "--stdio", "--plugins", str(plugins)]
        arguments += ["--cache", str(home / "cache"), "--log", "off"]
        cls.server = StdioServerParameters(command=os.environ["TOOLCELL"], args=arguments)

    def connect(self):
        return Client(self.server, mode=self.mode, read_timeout_seconds=120)

    async def test_tools_are_listed_and_answer(self):
        async with self.connect() as client:
            self.assertEqual(client.protocol_version, self.revision)
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            self.assertEqual(tools["jq__query"].input_schema["required"], ["filter", "input"])
            self.assertTrue(tools["jq__query"].annotations.read_only_hint)

            query = {"filter": ".[] | .name", "input": [{"name": "Ada"}, {"name": "Zoë"}]}
            answer = await client.call_tool("jq__query", query)
            self.assertEqual(answer.structured_content, {"results": ["Ada", "Zoë"]})
            self.assertEqual(json.loads(answer.content[0].text), answer.structured_content)

            answer = await client.call_tool("text__stats", {"text": "one two three"})
            self.assertEqual(answer.structured_content["words"], 3)

    async def test_a_wrapped_recursive_result_fits_its_schema_and_brings_its_image(self):
        async with self.connect() as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            self.assertIn("$ref", json.dumps(tools["unruly__draw"].output_schema))
            answer = await client.call_tool("unruly__draw", {})
            forest = [{"children": [{"children": []}]}]
            self.assertEqual(answer.structured_content, {"result": forest})
            self.assertEqual(answer.content[1].mime_type, "image/png")
            self.assertEqual(base64.b64decode(answer.content[1].data), b"\x89PNG")

    async def test_failures_are_results_and_an_unknown_tool_is_an_error(self):
        async with self.connect() as client:
            for name, arguments, kind in [
                ("text__stats", {"text": 7}, "invalid_arguments"),
                ("jq__query", {"filter": 'error("no")', "input": None}, "tool"),
                ("jq__query", {"filter": "[repeat(1)]", "input": None}, "memory"),
                ("unruly__note", {"text": "", "then": "panic"}, "trap"),
            ]:
                answer = await client.call_tool(name, arguments)
                self.assertTrue(answer.is_error)
                self.assertEqual(json.loads(answer.content[0].text)["kind"], kind)
            with self.assertRaisesRegex(MCPError, "Did you mean 'jq__query'"):
                await client.call_tool("jq__qeury", {})

    async def test_progress_gets_through(self):
        reports = asyncio.Queue()

        async def record(*report):
            await reports.put(report)

        async with self.connect() as client:
            await client.call_tool("unruly__steps", {"steps": [10, 20]}, progress_callback=record)
            for step in (10, 20):
                report = await asyncio.wait_for(reports.get(), 60)
                self.assertEqual(report, (step, 100, f"step {step}"))

    async def test_cancellation_stops_guests_that_hold_every_slot(self):
        started = asyncio.Semaphore(0)

        async def note_start(*_):
            started.release()

        async with self.connect() as client:
            spin = {"text": "cancelled", "then": "loop"}
            calls = [
                asyncio.create_task(client.call_tool("unruly__note", spin, None, note_start))
                for _ in range(TENANT_CALLS)
            ]
            for _ in calls:
                await asyncio.wait_for(started.acquire(), 120)
            for call in calls:
                call.cancel()
            await asyncio.wait(calls)
            answer = await client.call_tool("unruly__note", {"text": "next"})
            self.assertEqual(answer.structured_content, {"result": ["next"]})


class Stateless(Scenarios, unittest.IsolatedAsyncioTestCase):
    mode = "auto"
    revision = "2026-07-28"


class WithHandshake(Scenarios, unittest.IsolatedAsyncioTestCase):
    mode = "legacy"
    revision = "2025-11-25"
