"""Approval by the user of the official Python client, and by the person at `toolcell call`'s terminal."""

import asyncio
import json
import os
import pty
import select
import subprocess
import unittest
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

from host import TIMEOUT, TOOLCELL, Host

MODES = {"2026-07-28": "auto", "2025-11-25": "legacy"}
# `increment` adds to a stored counter, which so shows how often it ran.
SIDECAR = 'approve = ["increment"]\nallow = { keyvalue = true, calls = ["granted__increment"] }'
ARGUMENTS = {"key": 'Zoë\'s "key"', "delta": 7}
DIRECT = ("granted__increment", ARGUMENTS)
NESTED = ("granted__forward", {"tool": "granted__increment", "arguments": ARGUMENTS})


async def counter(client):
    return (await client.call_tool("granted__get", {"key": ARGUMENTS["key"]})).structured_content["result"]


class WithHost:
    def setUp(self):
        self.host = self.enterContext(Host("granted"))
        self.host.write("granted.toml", SIDECAR)


class Scenarios(WithHost):
    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)

    @asynccontextmanager
    async def connect(self, **options):
        async with httpx2.AsyncClient(timeout=TIMEOUT, trust_env=False) as http:
            if self.is_http:
                self.host.listen()
                server = streamable_http_client(f"{self.host.url}/mcp", http_client=http)
            else:
                arguments = [*self.host.serve, "--stdio", "--log", "off"]
                server = StdioServerParameters(command=TOOLCELL, args=arguments)
            mode = MODES[self.revision]
            async with Client(server, mode=mode, read_timeout_seconds=TIMEOUT, **options) as client:
                self.assertEqual(client.protocol_version, self.revision)
                yield client

    async def test_each_call_is_asked_about_and_runs_once_if_accepted(self):
        questions, actions = [], []

        async def ask(_, question):
            questions.append(question.message)
            action = actions.pop()
            return ElicitResult(action=action, content={} if action == "accept" else None)

        async with self.connect(elicitation_callback=ask) as client:
            for call, action, total in [
                (DIRECT, "decline", None),
                (DIRECT, "cancel", None),
                (NESTED, "decline", None),
                (NESTED, "cancel", None),
                (DIRECT, "accept", "7"),
                (DIRECT, "accept", "14"),
                (NESTED, "accept", "21"),
                (DIRECT, "decline", "21"),
            ]:
                with self.subTest(tool=call[0], action=action, total=total):
                    questions[:], actions[:] = [], [action]
                    answer = await client.call_tool(*call)
                    self.assertEqual(bool(answer.is_error), action != "accept", answer)
                    self.assertEqual(await counter(client), total)
                    (question,) = questions
                    heading, shown = question.split("\n")
                    self.assertIn("'granted__increment'", heading)
                    self.assertEqual("'granted__forward'" in heading, call is NESTED)
                    self.assertEqual(json.loads(shown), ARGUMENTS)

    async def test_a_script_with_more_questions_than_the_client_takes_still_reports_its_calls(self):
        async def accept(*_):
            return ElicitResult(action="accept", content={})

        self.host.configure('offer = ["tools", "code"]\n[code]\nwait = "1s"')
        code = f"for (let i = 0; i < 12; i++) await tools.granted.increment({json.dumps(ARGUMENTS)})"
        async with self.connect(elicitation_callback=accept) as client:
            answer = await client.call_tool("run_code", {"code": code})
            report = json.loads(answer.content[0].text)
            outcomes = [call["outcome"] for call in report["calls"]]
            if self.revision == "2026-07-28":
                self.assertEqual(outcomes, ["ok"] * 10 + ["approval_required"])
                self.assertTrue(report["may_have_run"] and report["approval_id"])
            else:
                self.assertEqual(outcomes, ["ok"] * 12)
            self.assertEqual(await counter(client), str(7 * outcomes.count("ok")))

    async def test_a_client_that_cannot_elicit_gets_the_id_of_an_approval(self):
        async with self.connect() as client:
            for call in (DIRECT, NESTED):
                answer = await client.call_tool(*call)
                self.assertTrue(answer.is_error)
                failure = json.loads(answer.content[0].text)
                self.assertEqual(failure["kind"], "approval_required")
                self.assertTrue(failure["approval_id"])
            self.assertIsNone(await counter(client))


class StdioStateless(Scenarios, unittest.IsolatedAsyncioTestCase):
    is_http, revision = False, "2026-07-28"


class StdioWithHandshake(Scenarios, unittest.IsolatedAsyncioTestCase):
    is_http, revision = False, "2025-11-25"


class HttpStateless(Scenarios, unittest.IsolatedAsyncioTestCase):
    is_http, revision = True, "2026-07-28"


class HttpWithHandshake(Scenarios, unittest.IsolatedAsyncioTestCase):
    is_http, revision = True, "2025-11-25"


class Terminal(WithHost, unittest.TestCase):
    def command(self, operation, arguments):
        return [TOOLCELL, "call", "granted", operation, json.dumps(arguments), *self.host.serve[1:]]

    def counter(self):
        return json.loads(subprocess.check_output(self.command("get", {"key": ARGUMENTS["key"]})))

    def call_at_terminal(self, typed):
        """Types once the question shows. Returns what showed, the exit code and the output."""
        person, terminal = pty.openpty()
        self.addCleanup(os.close, person)
        command = self.command("increment", ARGUMENTS)
        with subprocess.Popen(command, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE) as process:
            os.close(terminal)
            try:
                shown = b""
                while not shown.endswith(b"[y/N] "):
                    self.assertTrue(select.select([person], [], [], TIMEOUT)[0], shown)
                    shown += os.read(person, 4096)
                os.write(person, typed)
                output, _ = process.communicate(timeout=TIMEOUT)
            finally:
                process.kill()
        return shown.decode(), process.returncode, json.loads(output)

    def test_only_yes_runs_the_call(self):
        for typed, kind in [(b"n\n", "denied"), (b"\n", "denied"), (b"\x04", "approval_required")]:
            _, code, output = self.call_at_terminal(typed)
            self.assertEqual((code, output["kind"]), (1, kind), typed)
        self.assertIsNone(self.counter())

        shown, code, output = self.call_at_terminal(b"y\n")
        *_, heading, arguments, _ = shown.splitlines()
        self.assertIn("'granted__increment'", heading)
        self.assertEqual(json.loads(arguments), ARGUMENTS)
        self.assertEqual((code, output, self.counter()), (0, 7, "7"))

    def test_a_yes_through_a_pipe_is_no_approval(self):
        command = self.command("increment", ARGUMENTS)
        ran = subprocess.run(command, input=b"y\n", capture_output=True, check=False)
        self.assertEqual((ran.returncode, json.loads(ran.stdout)["kind"]), (1, "approval_required"))
        self.assertIsNone(self.counter())
