"""What `toolcell_host` offers, through real components."""

import asyncio
import contextvars
import dataclasses
import datetime
import functools
import inspect
import json
import os
import secrets
import sqlite3
import threading
import typing
import unittest
from contextlib import closing
from urllib.parse import urlsplit

import pg8000.native

from hosts import toolcell_host
from hosts.folders import LONG, ONE_SLOT, SPIN, UNLIMITED, Folders

Approval, Call, ToolError, tool = (
    toolcell_host.Approval,
    toolcell_host.Call,
    toolcell_host.ToolError,
    toolcell_host.tool,
)
ADD = {"filter": "add", "input": [1, 2]}


@dataclasses.dataclass
class Order:
    id: int
    day: datetime.date


@tool("shop", read_only=True)
async def order(id: int, call: Call, day: datetime.date = datetime.date(2026, 1, 2)) -> Order:
    """Finds an order."""
    return Order(id + len(call.user or ""), day + datetime.timedelta(1))


@tool("shop", needs_approval=True)
def refund(cents: int) -> str:
    """Pays money back."""
    return f"paid {cents}"


class Awaited(unittest.IsolatedAsyncioTestCase):
    def setUp(self):
        self.folders = self.enterContext(Folders())

    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)

    async def open(self, **options):
        self.runtime = await toolcell_host.Runtime.open(**self.folders.options | options)
        self.addAsyncCleanup(self.runtime.close)
        return self.runtime.scope("acme", "prod")

    async def failure(self, call):
        with self.assertRaises(ToolError) as caught:
            await call
        return caught.exception

    async def test_a_call_gives_its_result_or_an_error_with_its_kind(self):
        acme = await self.open()
        self.assertEqual(await acme.call("jq", "query", ADD, user="u1"), {"results": [3]})
        self.assertEqual(await acme.call("jq", "query", json.dumps(ADD)), {"results": [3]})
        for kind, call in [
            ("unknown_tool", acme.call("jq", "qeury")),
            ("invalid_arguments", acme.call("jq", "query", {"filter": float("nan")})),
            ("invalid_arguments", acme.call("jq", "query", {"filter": object()})),
            ("invalid_arguments", acme.call("jq", "query", {"filter": "\ud800", "input": 1})),
            ("invalid_arguments", acme.call("jq", "query", ADD, user="")),
            ("timeout", acme.call("unruly", "note", SPIN, timeout=0.05)),
            ("fuel", acme.call("unruly", "note", SPIN, fuel=100_000)),
            ("memory", acme.call("unruly", "hold", {"mebibytes": 20}, memory=8 << 20)),
            ("trap", acme.call("unruly", "note", {"text": "", "then": "recurse"})),
        ]:
            self.assertEqual((await self.failure(call)).kind, kind)
        error = await self.failure(acme.call("jq", "query", {"filter": 7, "input": 1}, call_id="mine"))
        self.assertEqual(
            (list(error.fields), error.call_id, error.may_have_run), (["/filter"], "mine", False)
        )
        self.assertEqual((await self.failure(acme.call("unruly", "refuse"))).retry_after, 1.5)

    async def test_a_mistake_in_the_program_is_not_a_tools_error(self):
        acme = await self.open()
        for options in [{"usr": "u1"}, {"user": 7}, {"timeout": -1}, {"approved_by": " "}]:
            with self.assertRaises(TypeError):
                await acme.dispatch("jq__query", ADD, **options)
        for call, words in [
            (acme.call("jq", "query", user=7), "`user` is wrong: .* a string$"),
            (acme.guard(options={"maxCalls": 1}), "no option `maxCalls`"),
            (acme.guard(options={"tools": []}), "goes beside"),
        ]:
            with self.assertRaisesRegex(TypeError, words):
                await call
        with self.assertRaisesRegex(TypeError, "unknown field `plugin`"):
            await self.open(plugin="x")
        for options, words in [
            ({"plugins": "/no/such"}, "no plugin folder /no/such"),
            ({"database": "mysql://a"}, "postgres://"),
        ]:
            self.assertIn(words, str(await self.failure(self.open(**options))))
        with self.assertRaisesRegex(ToolError, "not a valid tenant id"):
            self.runtime.scope("a b", "prod")

    async def test_integers_keep_their_digits(self):
        seen = []
        acme = await self.open(tools=[order], hook=lambda call: seen.append(call.arguments) or True)
        arguments = {"filter": ".", "input": [LONG, -LONG, 2**53 + 1, 0.1, "é\0😀"]}
        self.assertEqual(await acme.dispatch("jq__query", arguments), {"results": [arguments["input"]]})
        self.assertEqual(seen, [arguments])
        self.assertIn(str(LONG), await acme.dispatch_text("shop__order", {"id": LONG}))

    async def test_tenants_and_users_do_not_share_an_instance(self):
        acme = await self.open()
        for scope, user in [
            (acme, "u1"),
            (acme, "u2"),
            (acme, None),
            (self.runtime.scope("b", "prod"), "u1"),
        ]:
            self.assertEqual(await scope.call("unruly", "note", {"text": "a"}, user=user), ["a"])
        self.assertEqual(await acme.call("unruly", "note", {"text": "b"}, user="u1"), ["a", "b"])

    async def test_a_catalog_has_each_shape_and_dispatches(self):
        self.folders.write("broken.wasm", b"\0asm")
        whole = await (await self.open()).catalog()
        self.assertEqual([it.is_error for it in whole.diagnostics if "broken" in it.message], [True])
        catalog = whole.narrowed("jq")
        self.assertEqual([(it.name, it.needs_approval) for it in catalog.tools], [("jq__query", False)])
        [function], [response], [anthropic] = (
            catalog.openai_tools(),
            catalog.openai_responses_tools(),
            catalog.anthropic_tools(),
        )
        self.assertEqual(response, {"type": "function", **function["function"], "strict": False})
        self.assertEqual(anthropic["input_schema"], response["parameters"])
        self.assertIn("strict", catalog.openai_strict_tools()[0]["function"])
        self.assertEqual(await whole.dispatch("unruly__steps", '{"steps": ["1"]}'), 1)
        self.assertEqual((await catalog.dispatch("jq__query", "{oops"))["kind"], "invalid_arguments")
        self.assertEqual((await catalog.dispatch("unruly__echo", {"value": 1}))["kind"], "unknown_tool")
        self.assertEqual([it.name for it in catalog.offering("code").tools], ["run_code", "search_tools"])

    async def test_a_detailed_call_has_its_attachments(self):
        output = await (await self.open()).call_detailed("unruly", "flood", {"text": 2, "attached": 3})
        self.assertEqual((len(output.value), [len(it.data) for it in output.attachments]), (2, [3]))
        self.assertGreater(output.usage.fuel, 0)

    async def test_guests_and_scripts_call_python_functions(self):
        request = contextvars.ContextVar("request")

        def where() -> list[str]:
            return [request.get(), threading.current_thread().name]

        raw = tool(name="raw", parameters={"type": "object"})(lambda **given: sorted(given))
        acme = await self.open(tools=[order, where, raw], approver=lambda _: True)
        found = await acme.call(
            "unruly", "relay", {"tool": "shop__order", "arguments": {"id": 1}}, user="ada"
        )
        self.assertEqual(found, {"id": 4, "day": "2026-01-03"})
        self.assertEqual(
            (await self.failure(acme.call("shop", "order", {"id": "x"}))).kind, "invalid_arguments"
        )
        request.set("r1")
        ran = await acme.run_code(
            "return await Promise.all([tools.host.where(), tools.host.raw({b: 1, a: 2})])"
        )
        [(context, thread), keys] = ran["result"]
        self.assertEqual((context, keys), ("r1", ["a", "b"]))
        self.assertNotEqual(thread, threading.current_thread().name)
        self.assertIn("no", str(await self.failure(acme.run_code("throw new Error('no')"))))

    async def test_a_caller_cannot_set_what_is_not_in_the_schema(self):
        def who(call: typing.Annotated[Call | None, "the caller"] = None) -> str:
            return f"{call.tenant} {call.user}"

        listed = tool(name="listed", parameters={"type": "object", "properties": {"q": {}}})
        acme = await self.open(tools=[who, listed(lambda q, admin=False: admin)])
        self.assertEqual(await acme.call("host", "who", user="u1"), "acme u1")
        self.assertEqual((await acme.dispatch("host__who", {"call": None}))["kind"], "invalid_arguments")
        self.assertIs(await acme.call("host", "listed", {"q": 1}), False)
        self.assertIn(
            "no parameter 'admin'", await acme.dispatch_text("host__listed", {"q": 1, "admin": True})
        )
        self.assertEqual((await acme.dispatch("a\ud800"))["kind"], "unknown_tool")

    async def test_partials_methods_and_callable_objects_are_tools(self):
        class Shop:
            async def __call__(self, n: int) -> int:
                return n + 1

            def find(self, table: str, n: int, key: str) -> str:
                return f"{table} {n} {key}"

        bound = functools.partial(Shop().find, "orders", key="secret")
        catalog = await (await self.open(tools=[bound, tool(name="next")(Shop())])).catalog()
        self.assertEqual(
            [list(it.parameters["properties"]) for it in catalog.narrowed("host").tools], [["n"], ["n"]]
        )
        self.assertEqual(
            [await catalog.call("host", it, {"n": 1}) for it in ("find", "next")], ["orders 1 secret", 2]
        )
        self.assertEqual(
            (await catalog.dispatch("host__find", {"n": 1, "key": "mine"}))["kind"], "invalid_arguments"
        )
        with self.assertRaisesRegex(TypeError, "method of no object"):
            tool(Shop.find)

    async def test_approvers_that_block_hold_up_no_other_call(self):
        everyone = threading.Barrier(40, timeout=100)
        acme = await self.open(tools=[refund], approver=lambda _: everyone.wait() >= 0, hook=lambda _: True)
        answers = await asyncio.gather(*(acme.call("shop", "refund", {"cents": 1}) for _ in range(40)))
        self.assertEqual(set(answers), {"paid 1"})

    async def test_an_exception_stays_in_the_host_unless_it_is_a_tool_error(self):
        errors = [
            KeyError("hunter2"),
            StopIteration(),
            asyncio.CancelledError(),
            ToolError("out of stock"),
            SystemExit(2),
        ]

        def fail(index: int) -> None:
            raise errors[index]

        acme = await self.open(tools=[fail, tool(name="odd")(lambda: object())])
        with self.assertLogs("toolcell_host") as logs:
            error = await self.failure(acme.call("host", "fail", {"index": 0}))
            told = await acme.call("unruly", "relay", {"tool": "host__fail", "arguments": {"index": 0}})
            kinds = [(await acme.dispatch("host__fail", {"index": it}))["kind"] for it in (1, 2, 4)]
            kinds.append((await acme.dispatch("host__odd"))["kind"])
        self.assertIs(error.__cause__, errors[0])
        self.assertEqual([error.kind, *kinds], ["internal"] * 5)
        self.assertNotIn("hunter2", f"{error} {told}")
        self.assertIn("hunter2", logs.output[0])
        error = await self.failure(acme.call("host", "fail", {"index": 3}))
        self.assertEqual((error.kind, str(error)), ("tool", "out of stock"))

    async def test_only_true_from_the_hook_allows_a_call(self):
        async def hook(call):
            await asyncio.sleep(0)
            return {"yes": not call.is_nested, "no": False, "why": "sign in first", "none": None, "one": 1}[
                call.user
            ]

        acme = await self.open(hook=hook)
        self.assertEqual(await acme.call("jq", "query", ADD, user="yes"), {"results": [3]})
        with self.assertLogs("toolcell_host"):
            errors = [
                await acme.dispatch("jq__query", ADD, user=it) for it in ("why", "no", "none", "one", "crash")
            ]
        errors.append(await acme.call("unruly", "relay", {"tool": "jq__query", "arguments": ADD}, user="yes"))
        self.assertEqual([it["kind"] for it in errors], ["denied"] * 6)
        self.assertEqual(errors[0]["error"], "sign in first")

    async def test_approvers_are_asked_in_turn(self):
        questions = []

        async def approver(call):
            questions.append(call.question)
            return {
                1: True,
                2: Approval(False, "ada"),
                3: None,
                4: "yes",
                5: Approval(True, for_script=True),
            }[call.arguments["cents"]]

        acme = await self.open(tools=[refund], approver=approver)
        self.assertEqual(await acme.call("shop", "refund", {"cents": 1}), "paid 1")
        self.assertIn('{"cents":1}', questions[0])
        kinds = [(await acme.dispatch("shop__refund", {"cents": it}))["kind"] for it in (2, 3, 4)]
        self.assertEqual(kinds, ["denied", "approval_required", "denied"])
        self.assertEqual(await acme.call("shop", "refund", {"cents": 2}, approver=lambda _: True), "paid 2")
        self.assertEqual(await acme.call("shop", "refund", {"cents": 1}, approver=lambda _: None), "paid 1")
        ran = await acme.run_code("await tools.shop.refund({cents: 5}); return tools.shop.refund({cents: 2})")
        self.assertEqual(ran["result"], "paid 2")

    async def test_an_earlier_approval_covers_no_nested_call(self):
        catalog = await (await self.open(tools=[refund])).catalog()
        self.assertEqual(await catalog.dispatch("shop__refund", {"cents": 1}, approved_by="ada"), "paid 1")
        nested = await catalog.dispatch(
            "unruly__relay", {"tool": "shop__refund", "arguments": {"cents": 1}}, approved_by="ada"
        )
        self.assertEqual(nested["kind"], "approval_required")
        search = catalog.offering("search")
        self.assertEqual(
            [search.needs_approval("call_tool", {"name": it}) for it in ("shop__refund", "jq__query")],
            [True, False],
        )

    async def test_a_stream_is_guarded(self):
        acme = await self.open()
        async with await acme.guard(format="pythonic") as stream:
            events = (
                await stream.feed_text("Adding. [jq__qu")
                + await stream.feed_text("ery(filter='.', input=1)]")
                + await stream.finish()
            )
            self.assertIn("stream-guard", await stream.counters())
        self.assertEqual([it["type"] for it in events], ["content", "call-start", "call-args", "call-end"])
        self.assertEqual(await acme.dispatch(events[1]["name"], events[2]["fragment"]), {"results": [1]})

        tools = [{"name": "tide", "parameters": {"type": "object"}}]
        stream = await acme.guard(tools=tools, options={"max_calls": 1})
        calls = [{"type": "call-start", "index": it, "name": "tide"} for it in (0, 1)]
        events = (
            await stream.feed([calls[0], {"type": "call-args", "index": 0, "fragment": "{}"}, calls[1]])
            + await stream.finish()
        )
        self.assertEqual(
            [it["type"] for it in events if it["type"] in ("call-end", "stop")], ["call-end", "stop"]
        )

        stream = await acme.guard(tools=tools)
        events = await stream.feed(
            [
                {"type": "call-start", "index": 0, "name": "tide"},
                {"type": "call-args", "index": 0, "fragment": '{"a": "b'},
            ]
        )
        self.assertNotIn("call-end", [it["type"] for it in events + await stream.finish(cut_off=True)])

    async def test_a_watched_folder_reloads_and_another_on_request(self):
        fixed, watched = await self.open(), await self.open(watch=True)
        catalog, _ = await watched.catalog(), await fixed.catalog()
        self.folders.add("text")
        while "text__stats" not in [it.name for it in catalog.tools]:
            catalog = await watched.catalog_after(catalog)
        self.assertIn("text__stats", (await fixed.reload())["tools"])

    async def test_plugins_are_compiled_in_a_limited_child(self):
        # Only a child can be held to this, and the cache must not have the code.
        options = self.folders.with_config("[compiler]\nmemory = '1MiB'")
        acme = await self.open(**options | {"cache": self.folders.home / "cache"})
        self.assertIn("needed more than its 1 MiB", str(await self.failure(acme.call("jq", "query", ADD))))
        acme = await self.open(cache=self.folders.home / "other")
        self.assertEqual(await acme.call("unruly", "echo", {"value": 1}), 1)

    async def test_a_sqlite_database_keeps_values_approvals_and_the_audit_trail(self):
        file = self.folders.home / "data/toolcell.db"
        await self.check_database(f"sqlite:{file}")
        with closing(sqlite3.connect(file)) as database:
            self.assertGreater(database.execute("SELECT count(*) FROM audit").fetchone()[0], 0)

    async def test_so_does_postgres(self):
        server, name = urlsplit(os.environ["TOOLCELL_TEST_POSTGRES"]), f"test_{secrets.token_hex(8)}"
        with pg8000.native.Connection(
            server.username,
            host=server.hostname,
            port=server.port,
            password=server.password,
            database="postgres",
        ) as admin:
            admin.run(f"CREATE DATABASE {name}")
        await self.check_database(server._replace(path=name).geturl())

    async def check_database(self, url):
        options = {"database": url, "data": self.folders.home / "data", "tools": [refund]}
        acme = await self.open(**options)
        await acme.call("granted", "put", {"key": "k", "text": "kept"}, user="u1")
        waiting = await self.failure(acme.call("shop", "refund", {"cents": 1}))
        await self.runtime.close()
        approved = self.folders.run(
            "approvals",
            "approve",
            waiting.approval_id,
            "--database",
            url,
            "--tenant",
            "acme",
            "--env",
            "prod",
        )
        self.assertEqual(approved.returncode, 0, approved.stderr)
        acme = await self.open(**options)
        self.assertEqual(
            [await acme.call("granted", "get", {"key": "k"}, user=it) for it in ("u1", "u2")], ["kept", None]
        )
        self.assertEqual(await acme.call("shop", "refund", {"cents": 1}), "paid 1")
        await self.runtime.close()

    async def test_cancelling_a_task_stops_its_guest_and_its_function(self):
        started, stopped = asyncio.Event(), asyncio.Event()

        async def hang() -> None:
            started.set()
            try:
                await asyncio.Future()
            finally:
                stopped.set()

        acme = await self.open(**self.folders.with_config(ONE_SLOT), tools=[hang])
        await acme.call("unruly", "echo", {"value": 1})
        with self.assertRaises(TimeoutError):
            # The timer fires only if the guest leaves the loop free.
            await asyncio.wait_for(acme.call("unruly", "note", SPIN, **UNLIMITED), 0.2)
        # This call gets the one slot only if the guest has stopped.
        task = asyncio.create_task(
            acme.call("unruly", "relay", {"tool": "host__hang", "arguments": {}}, **UNLIMITED)
        )
        await started.wait()
        task.cancel()
        await stopped.wait()
        self.assertEqual(await acme.call("unruly", "echo", {"value": 1}), 1)


class Blocking(unittest.TestCase):
    def setUp(self):
        self.folders = self.enterContext(Folders())

    def open(self, **options):
        return self.enterContext(toolcell_host.blocking.Runtime.open(**self.folders.options | options)).scope(
            "acme", "prod"
        )

    def test_each_class_has_the_methods_of_its_twin(self):
        def methods(kind):
            found = inspect.getmembers(kind, inspect.isroutine)
            return {
                name: (str(inspect.signature(it)), it.__doc__)
                for name, it in found
                if name[0] != "_" and callable(it)
            }

        for name in toolcell_host.blocking.__all__:
            self.assertEqual(
                methods(getattr(toolcell_host.blocking, name)), methods(getattr(toolcell_host, name))
            )

    def test_calls_scripts_and_streams(self):
        acme = self.open()
        self.assertEqual(acme.call("jq", "query", {"filter": ".", "input": LONG}), {"results": [LONG]})
        self.assertEqual(
            [acme.call("unruly", "note", {"text": "a"}, user=it) for it in "aba"], [["a"], ["a"], ["a", "a"]]
        )
        with self.assertRaises(ToolError) as caught:
            acme.call("unruly", "note", {"text": "", "then": "panic"})
        self.assertEqual(caught.exception.kind, "trap")
        self.assertEqual(acme.dispatch("unruly__note", SPIN, timeout=0.05)["kind"], "timeout")
        self.assertEqual(
            acme.catalog().narrowed("jq").run_code("return Object.keys(tools)")["result"], ["jq"]
        )
        with acme.guard(format="hermes") as stream:
            self.assertEqual(stream.feed_text("Hi.") + stream.finish(), [{"type": "content", "text": "Hi."}])

    def test_functions_run_on_the_calling_thread_and_may_call_again(self):
        def again() -> list[typing.Any]:
            return [threading.current_thread().name, acme.call("shop", "order", {"id": 1})["id"]]

        acme = self.open(
            tools=[order, again, refund], hook=lambda call: call.user != "eve", approver=lambda _: True
        )
        ran = acme.run_code("return Promise.all([tools.host.again(), tools.shop.refund({cents: 1})])")
        self.assertEqual(ran["result"], [[threading.current_thread().name, 1], "paid 1"])
        with self.assertRaisesRegex(ToolError, "does not allow"):
            acme.call("jq", "query", ADD, user="eve")

    def test_a_guest_does_not_hold_the_gil(self):
        runtime, kinds = toolcell_host.blocking.Runtime.open(**self.folders.options), []
        acme = runtime.scope("acme", "prod")
        acme.call("unruly", "echo", {"value": 1})
        spinner = threading.Thread(
            target=lambda: kinds.append(acme.dispatch("unruly__note", SPIN, **UNLIMITED)["kind"])
        )
        spinner.start()
        spinner.join(0.3)
        self.assertEqual(acme.call("jq", "query", ADD), {"results": [3]})
        runtime.close()
        spinner.join()
        self.assertEqual((kinds, acme.dispatch("jq__query", ADD)["kind"]), (["cancelled"], "unavailable"))
