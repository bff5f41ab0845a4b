"""The reference server `server-everything` as an upstream, over stdio, streamable HTTP and HTTP+SSE."""

import asyncio
import json
import os
import signal
import subprocess
import unittest
from contextlib import suppress
from pathlib import Path

from mcp import Client

from host import HERE, NODE, TIMEOUT, TOOLCELL, Host, eventually, stop

EVERYTHING = [NODE, str(HERE / "everything.js")]
TOOLS = "/v1/tenants/default/envs/default/tools"
ECHO = "mcp__all__echo"


def is_running(pid):
    """An orphan that has ended stays a zombie where nothing reaps it, as in many containers."""
    if os.path.exists("/proc/self"):
        try:
            with open(f"/proc/{pid}/stat") as stat:
                return stat.read().rpartition(") ")[2][0] != "Z"
        except (FileNotFoundError, ProcessLookupError):
            return False
    return subprocess.run(["ps", "-p", str(pid)], capture_output=True, check=False).returncode == 0


class Scenarios:
    def setUp(self):
        self.host = Host("text")
        self.addCleanup(self.host.close)
        self.folder = self.host.home / "upstream"
        self.folder.mkdir()
        self.entry = self.prepare()
        self.configure(all=self.entry)

    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)

    def configure(self, **servers):
        self.host.write("mcp.json", json.dumps({"mcpServers": servers}))

    def start(self):
        self.host.listen()
        eventually(lambda: ECHO in self.names(), "the upstream's tools")

    def pid(self):
        """The host's number for the server's process. A confined one knows only its number in its own namespace."""
        own = (self.folder / "pid").read_text()
        if not os.path.exists("/proc/self"):
            return int(own)
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cwd").samefile(self.folder):
                    numbers = (process / "status").read_text().split("NSpid:")[1].splitlines()[0]
                    if numbers.split()[-1] == own:
                        return int(process.name)
        return None

    def names(self):
        return [tool["name"] for tool in json.loads(self.host.request(TOOLS)[1])]

    def call(self, tool, **arguments):
        status, body = self.host.request(f"{TOOLS}/{tool}", arguments)
        return status, json.loads(body)

    def await_end(self, pid):
        try:
            eventually(lambda: not is_running(pid), f"the end of process {pid}")
        except AssertionError:
            os.kill(pid, signal.SIGKILL)
            raise

    def assert_echoes(self, server="all"):
        self.assertEqual(self.call(f"mcp__{server}/echo", message="hi"), (200, "Echo: hi"))

    async def test_its_tools_are_listed_and_called(self):
        self.start()
        report = self.host.reload()
        self.assertEqual((report["ok"], report["mcp_error"]), (True, None))
        self.assertIn(ECHO, report["mcp_tools"])
        self.assert_echoes()
        status, refusal = self.call("mcp__all/get-sum", a="one", b=2)
        self.assertEqual((status, refusal["fields"][0]["pointer"]), (422, "/a"))

        async with Client(f"{self.host.url}/mcp", read_timeout_seconds=TIMEOUT) as client:
            listed = {tool.name for tool in (await client.list_tools()).tools}
            self.assertLessEqual({"text__stats", *report["mcp_tools"]}, listed)
            answer = await client.call_tool("mcp__all__get-sum", {"a": 20, "b": 22})
            self.assertIn("42", answer.structured_content["result"])
            answer = await client.call_tool("mcp__all__get-structured-content", {"location": "Chicago"})
            self.assertIn("temperature", answer.structured_content)
            answer = await client.call_tool("mcp__all__get-tiny-image", {})
            self.assertEqual([block.type for block in answer.content], ["text", "image", "text"])
            self.assertEqual((answer.content[1].mime_type, answer.structured_content), ("image/png", None))
            answer = await client.call_tool("mcp__all__get-resource-links", {"count": 1})
            self.assertEqual(answer.content[-1].type, "resource_link")

            steps = []

            async def note_step(done, total, message):
                steps.append((done, total))

            operation = ("mcp__all__trigger-long-running-operation", {"duration": 0.2, "steps": 2})
            await client.call_tool(*operation, progress_callback=note_step)
            self.assertEqual(steps, [(1, 2), (2, 2)])

    def test_killed_it_is_reported_costs_only_itself_and_comes_back(self):
        self.start()
        self.kill()
        self.assertIn(self.call("mcp__all/echo", message="hi")[1]["kind"], ("unavailable", "unknown_tool"))
        eventually(lambda: ECHO not in self.names(), "its tools to be withdrawn")
        report = self.host.reload()
        self.assertEqual((report["ok"], report["mcp_tools"]), (False, []))
        self.assertIn("'all'", report["mcp_error"])
        self.assertEqual(self.call("text/stats", text="one two")[1]["words"], 2)

        self.revive()
        eventually(lambda: ECHO in self.names(), "its tools to come back")
        self.assert_echoes()

    def test_a_reload_rebuilds_a_lost_connection(self):
        self.start()
        self.kill()
        self.assertIsNotNone(self.host.reload()["mcp_error"])
        self.revive()
        self.assertIsNone(self.host.reload()["mcp_error"])
        self.assert_echoes()

    def test_a_reload_follows_the_settings(self):
        self.start()
        self.configure(other=self.entry)
        offered = self.host.reload()["mcp_tools"]
        self.assertIn("mcp__other__echo", offered)
        self.assertNotIn(ECHO, offered)
        self.assert_echoes("other")


class OverStdio(Scenarios, unittest.IsolatedAsyncioTestCase):
    def prepare(self):
        # Behind a shell that stays, as under `npx`, the server is no child of Toolcell's but a grandchild.
        arguments = ["-c", '"$@"; exit', "sh", *EVERYTHING, "stdio"]
        return {"command": "sh", "args": arguments, "cwd": str(self.folder)}

    def kill(self):
        (self.folder / "down").touch()
        pid = self.pid()
        os.kill(pid, signal.SIGKILL)
        self.await_end(pid)

    def revive(self):
        (self.folder / "down").unlink()

    def test_a_changed_entry_gets_a_new_process_and_none_is_left(self):
        (self.folder / "stubborn").touch()
        self.start()
        first = self.pid()
        self.host.reload()
        self.assertEqual(self.pid(), first)

        self.configure(all={**self.entry, "env": {"GREETING": "hello"}})
        self.host.reload()
        variables = json.loads(self.call("mcp__all/get-env")[1])
        self.assertEqual(variables["GREETING"], "hello")
        self.assertNotIn("COMPILE_CACHE", variables)
        self.await_end(first)

        stop(self.host.process)
        self.assertEqual(self.host.process.returncode, 0)
        self.await_end(self.pid())

    def test_no_process_is_left_of_an_entry_that_was_just_removed(self):
        (self.folder / "stubborn").touch()
        self.start()
        self.configure()
        self.assertEqual(self.host.reload()["mcp_tools"], [])
        stop(self.host.process)
        self.await_end(self.pid())

    def test_no_process_is_left_when_the_client_closes_the_input(self):
        (self.folder / "stubborn").touch()
        command = [TOOLCELL, *self.host.serve, "--stdio", "--log", "off"]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as toolcell:
            eventually((self.folder / "pid").exists, "the upstream to start")
            self.assertTrue(is_running(self.pid()))
        self.assertEqual(toolcell.returncode, 0)
        self.await_end(self.pid())


class OverStdioUnconfined(OverStdio):
    def prepare(self):
        return {**super().prepare(), "unconfined": True}


class OverHttp(Scenarios, unittest.IsolatedAsyncioTestCase):
    port = "0"
    transport, path = "streamableHttp", "mcp"

    def prepare(self):
        self.revive()
        return {"url": f"http://127.0.0.1:{self.port}/{self.path}"}

    def kill(self):
        self.server.kill()
        self.server.wait()

    def revive(self):
        port = self.folder / "port"
        port.unlink(missing_ok=True)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [*EVERYTHING, self.transport]
        self.server = subprocess.Popen(command, cwd=self.folder, env={"PORT": self.port}, **quiet)
        self.host.callback(stop, self.server)
        eventually(port.exists, "the upstream to listen")
        self.port = port.read_text()


class OverSse(OverHttp):
    transport, path = "sse", "sse"

    def prepare(self):
        return {**super().prepare(), "type": "sse"}
