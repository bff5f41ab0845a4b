"""The adapters of `toolcell-host`, in the real agent frameworks with scripted models."""

import asyncio
import base64
import itertools
import json
import os
import subprocess
import sys
import unittest
from dataclasses import dataclass, field
from importlib import import_module

import agents
import agents.testing
import pydantic_ai
from agents.tool_context import ToolContext
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from pydantic_ai.models.function import FunctionModel

from host import TIMEOUT, Host, wasm
from hosts import toolcell_host

agents.set_tracing_disabled(True)
os.environ["LANGSMITH_TRACING_V2"] = "false"

for_agents, for_pydantic, for_langchain = (
    import_module(f"toolcell_host.{it}") for it in ("openai_agents", "pydantic_ai", "langchain")
)

NOTE = ("unruly__note", {"text": "first"})
SUM = ("jq__query", {"filter": "add", "input": [1, 2]})
THREAD = {"configurable": {"thread_id": "t1"}}


@dataclass
class Transcript:
    """What a model was shown in a run, and what a person was asked."""

    schemas: dict = field(default_factory=dict)
    texts: dict = field(default_factory=dict)
    images: list = field(default_factory=list)
    errors: list = field(default_factory=list)
    asked: list = field(default_factory=list)

    def value(self, call_id="c0"):
        return json.loads(self.texts[call_id])


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class Cases:
    """What holds in every framework. `converse` has a model make the calls at once, and approves those in `approve`."""

    marks_errors = True
    long_integer = 2**80 + 1

    @classmethod
    def setUpClass(cls):
        @toolcell_host.tool(parameters={"type": "object"})
        def mirror(**arguments):
            """Gives its arguments back."""
            return arguments

        async def linger() -> None:
            """Waits until it is stopped."""
            cls.started.set()
            try:
                await asyncio.Event().wait()
            finally:
                cls.stopped.set()

        def hook(call):
            cls.calls.append(call)
            return True

        host = cls.enterClassContext(Host("jq", "unruly"))
        host.write("unruly.toml", 'approve = ["note"]')
        host.write("outer.wasm", wasm("unruly"))
        host.write("outer.toml", 'approve = ["relay"]\n[allow]\ncalls = ["unruly__note"]')
        opening = toolcell_host.Runtime.open(
            plugins=host.plugins,
            cache=os.environ["COMPILE_CACHE"],
            tools=[mirror, linger],
            hook=hook,
            approver=lambda call: True if call.tenant == "trusted" else None,
        )
        cls.runtime, cls.calls = asyncio.run(opening), []
        cls.started, cls.stopped, cls.scope_numbers = asyncio.Event(), asyncio.Event(), itertools.count()
        cls.addClassCleanup(lambda: asyncio.run(cls.runtime.close()))

    def setUp(self):
        self.calls.clear()
        self.acme = self.runtime.scope("acme", f"env{next(self.scope_numbers)}")

    async def notes(self):
        """The notes that calls have left."""
        return (await self.acme.call("unruly", "note", {"text": "last"}, approved_by="test"))[:-1]

    async def test_a_call_has_the_options_and_the_frameworks_id(self):
        seen = await self.converse(self.acme, [SUM], user="u1")
        self.assertEqual([(it.user, it.call_id) for it in self.calls], [("u1", "c0")])
        self.assertEqual(seen.texts, {"c0": await self.acme.dispatch_text(*SUM)})
        self.assertEqual((seen.errors, seen.asked), ([], []))

    async def test_the_model_sees_the_catalogs_schemas(self):
        catalog = (await self.acme.catalog()).narrowed("jq", "unruly__note")
        expected = {it["function"]["name"]: it["function"]["parameters"] for it in catalog.openai_tools()}
        self.assertEqual((await self.converse(catalog, [SUM])).schemas, expected)

    async def test_the_model_reads_a_failure(self):
        lookalike = {"error": "no", "kind": "tool"}
        calls = [("unruly__refuse", {}), ("jq__query", {}), ("host__mirror", lookalike)]
        seen = await self.converse(self.acme, calls)
        self.assertEqual(seen.texts["c0"], await self.acme.dispatch_text(*calls[0], call_id="c0"))
        self.assertEqual((seen.value("c1")["kind"], seen.value("c2")), ("invalid_arguments", lookalike))
        self.assertEqual(seen.errors, ["c0", "c1"] if self.marks_errors else [])

    async def test_arguments_keep_their_names_and_digits(self):
        names = "self config runtime callbacks run_manager args kwargs ctx state tool_call_id type title"
        arguments = dict.fromkeys(names.split(), self.long_integer) | {"nothing": None}
        seen = await self.converse(
            self.acme, [("host__mirror", arguments), ("unruly__echo", {"value": 2**63 + 1})]
        )
        self.assertEqual((seen.value(), seen.value("c1")), (arguments, 2**63 + 1))

    async def test_an_image_reaches_the_model(self):
        seen = await self.converse(self.acme, [("unruly__draw", {})])
        self.assertEqual(seen.images, [("image/png", b"\x89PNG")])
        self.assertEqual(seen.value(), [{"children": [{"children": []}]}])

    async def test_an_approved_call_runs_once(self):
        seen = await self.converse(self.acme, [NOTE], approve=[NOTE])
        self.assertEqual((seen.asked, seen.value(), await self.notes()), ([NOTE], ["first"], ["first"]))

    async def test_a_denied_call_does_not_run(self):
        seen = await self.converse(self.acme, [NOTE])
        self.assertIn("not that one", seen.texts["c0"])
        self.assertEqual((seen.asked, await self.notes()), ([NOTE], []))

    async def test_each_of_several_calls_gets_its_own_decision(self):
        second = ("unruly__note", {"text": "second"})
        seen = await self.converse(self.acme, [NOTE, SUM, second], approve=[second])
        self.assertCountEqual(seen.asked, [NOTE, second])
        self.assertCountEqual([it.call_id for it in self.calls], ["c1", "c2"])
        self.assertEqual(await self.notes(), ["second"])

    async def test_an_approver_decides_in_place_of_the_framework(self):
        calls = [NOTE, ("unruly__note", {"text": "second"})]
        seen = await self.converse(self.acme, calls, approver=lambda call: call.call_id == "c0")
        self.assertEqual((seen.asked, seen.value(), seen.value("c1")["kind"]), ([], ["first"], "denied"))

    async def test_a_direct_invocation_is_not_approved(self):
        self.assertEqual(json.loads(await self.invoke(self.acme, *NOTE))["kind"], "approval_required")
        self.assertEqual(await self.notes(), [])

    async def test_a_direct_invocation_goes_to_the_runtimes_approver(self):
        trusted = self.runtime.scope("trusted", "prod")
        self.assertEqual(json.loads(await self.invoke(trusted, *NOTE)), ["first"])

    async def test_call_tool_pauses_for_the_tool_behind_it(self):
        calls = [("call_tool", {"name": name, "arguments": arguments}) for name, arguments in (NOTE, SUM)]
        seen = await self.converse((await self.acme.catalog()).offering("search"), calls, approve=calls)
        self.assertCountEqual(seen.schemas, ["call_tool", "search_tools"])
        self.assertEqual((seen.asked, seen.value()), (calls[:1], ["first"]))
        self.assertEqual(seen.texts["c1"], await self.acme.dispatch_text(*SUM))

    async def test_an_approval_does_not_cover_nested_calls(self):
        call = ("outer__relay", {"tool": NOTE[0], "arguments": NOTE[1]})
        seen = await self.converse(self.acme, [call], approve=[call])
        self.assertEqual((seen.asked, seen.value()["kind"]), ([call], "approval_required"))

    async def test_cancelling_the_run_stops_the_call(self):
        run = asyncio.create_task(self.converse(self.acme, [("host__linger", {})]))
        await asyncio.wait_for(self.started.wait(), TIMEOUT)
        run.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await run
        await asyncio.wait_for(self.stopped.wait(), TIMEOUT)

    async def test_options_that_cannot_hold_for_every_call_are_refused(self):
        for name in ("approved_by", "call_id", "usr"):
            with self.assertRaisesRegex(TypeError, name):
                await self.converse(self.acme, [], **{name: "x"})


class OpenAiAgents(Cases, unittest.IsolatedAsyncioTestCase):
    marks_errors = False

    async def converse(self, source, calls, approve=(), **options):
        made = [
            agents.testing.function_call(name, as_text(arguments), call_id=f"c{number}")
            for number, (name, arguments) in enumerate(calls)
        ]
        tools, seen = await for_agents.tools(source, **options), Transcript()
        model = agents.testing.ScriptedModel([made, [agents.testing.assistant_message("done")]])
        agent = agents.Agent(name="assistant", model=model, tools=tools)
        result = await agents.Runner.run(agent, "go")
        while result.interruptions:
            state = await agents.RunState.from_string(agent, result.to_state().to_string())
            for item in state.get_interruptions():
                seen.asked.append((item.name, json.loads(item.arguments)))
                if seen.asked[-1] in approve:
                    state.approve(item)
                else:
                    state.reject(item, rejection_message="not that one")
            result = await agents.Runner.run(agent, state)
        self.assertEqual(result.final_output, "done")
        self.assertFalse(any(it.strict_json_schema for it in model.last_call.tools))
        seen.schemas = {it.name: it.params_json_schema for it in model.last_call.tools}
        for item in model.last_call.input:
            if item.get("type") == "function_call_output":
                output = item["output"]
                text, *images = [{"text": output}] if isinstance(output, str) else output
                seen.texts[item["call_id"]] = text["text"]
                for image in images:
                    media_type, data = image["image_url"].removeprefix("data:").split(";base64,")
                    seen.images.append((media_type, base64.b64decode(data)))
        return seen

    async def invoke(self, source, name, arguments):
        tool = next(it for it in await for_agents.tools(source) if it.name == name)
        context = ToolContext(None, tool_name=name, tool_call_id="c0", tool_arguments=as_text(arguments))
        return await tool.on_invoke_tool(context, as_text(arguments))

    async def test_empty_or_malformed_arguments_do_not_interrupt(self):
        seen = await self.converse(self.acme, [("host__mirror", ""), ("jq__query", '{"filter')])
        self.assertEqual((seen.value(), seen.value("c1")["kind"]), ({}, "invalid_arguments"))

    async def test_another_tools_approval_is_not_borrowed(self):
        note = next(it for it in await for_agents.tools(self.acme) if it.name == NOTE[0])
        outer = agents.FunctionTool("outer", "", {}, note.on_invoke_tool, False, needs_approval=True)
        made = agents.testing.function_call("outer", as_text(NOTE[1]), call_id="c0")
        model = agents.testing.ScriptedModel([[made]])
        agent = agents.Agent(name="a", model=model, tools=[outer], tool_use_behavior="stop_on_first_tool")
        state = (await agents.Runner.run(agent, "go")).to_state()
        state.approve(*state.get_interruptions())
        result = await agents.Runner.run(agent, state)
        self.assertEqual(json.loads(result.final_output)["kind"], "approval_required")


class PydanticAi(Cases, unittest.IsolatedAsyncioTestCase):
    def agent(self, toolset, steps, seen):
        steps = iter(steps)

        def respond(messages, info):
            self.assertTrue(all(it.strict is False for it in info.function_tools))
            seen.schemas = {it.name: it.parameters_json_schema for it in info.function_tools}
            for part in messages[-1].parts:
                if isinstance(part, pydantic_ai.ToolReturnPart):
                    seen.texts[part.tool_call_id] = part.model_response_str(wrap_if_error=False)
                    seen.images += [(it.media_type, it.data) for it in part.files]
                    seen.errors += [part.tool_call_id] * (part.outcome == "failed")
            made = [
                pydantic_ai.ToolCallPart(name, as_text(arguments), f"c{number}")
                for number, (name, arguments) in enumerate(next(steps, ()))
            ]
            return pydantic_ai.ModelResponse(made or [pydantic_ai.TextPart("done")])

        output_type = [str, pydantic_ai.DeferredToolRequests]
        return pydantic_ai.Agent(FunctionModel(respond), toolsets=[toolset], output_type=output_type)

    async def converse(self, source, calls, approve=(), wrap=lambda toolset: toolset, **options):
        seen = Transcript()
        agent = self.agent(wrap(for_pydantic.toolset(source, **options)), [calls], seen)
        result = await agent.run("go")
        while result.output != "done":
            decisions = pydantic_ai.DeferredToolResults()
            for call in result.output.approvals:
                seen.asked.append((call.tool_name, call.args_as_dict()))
                is_approved = seen.asked[-1] in approve
                decisions.approvals[call.tool_call_id] = is_approved or pydantic_ai.ToolDenied("not that one")
            result = await agent.run(message_history=result.all_messages(), deferred_tool_results=decisions)
        return seen

    async def invoke(self, source, name, arguments):
        toolset = for_pydantic.toolset(source)
        # The context is that of another tool's approved call.
        context = pydantic_ai.RunContext(
            deps=None, model=None, usage=pydantic_ai.RunUsage(), tool_name="outer", tool_call_approved=True
        )
        try:
            return await toolset.call_tool(name, arguments, context, (await toolset.get_tools(context))[name])
        except pydantic_ai.ToolFailed as failure:
            return failure.message

    async def test_a_prefixed_tool_can_be_approved(self):
        call = (f"my_{NOTE[0]}", NOTE[1])
        seen = await self.converse(self.acme, [call], approve=[call], wrap=lambda it: it.prefixed("my"))
        self.assertEqual(seen.value(), ["first"])

    async def test_repeated_failures_do_not_end_the_run(self):
        steps = [[("jq__query", '{"filter')]] * 4 + [[("unruly__refuse", {})]] * 4
        result = await self.agent(for_pydantic.toolset(self.acme), steps, Transcript()).run("go")
        self.assertEqual(result.output, "done")

    def test_run_sync_follows_the_catalog_at_each_step(self):
        def steps():
            self.assertNotIn("late__query", seen.schemas)
            host.write("late.wasm", wasm("jq"))
            acme.reload()
            yield [SUM]
            yield [("late__query", SUM[1])]

        host, cache, seen = self.enterContext(Host("jq")), os.environ["COMPILE_CACHE"], Transcript()
        with toolcell_host.blocking.Runtime.open(plugins=host.plugins, cache=cache) as runtime:
            acme = runtime.scope("acme", "prod")
            self.agent(for_pydantic.toolset(acme), steps(), seen).run_sync("go")
            self.assertIn("late__query", seen.schemas)
            self.assertEqual(seen.texts["c0"], acme.dispatch_text(*SUM))


class ScriptedChatModel(GenericFakeChatModel):
    schemas: dict

    def bind_tools(self, tools, **_):
        functions = [convert_to_openai_tool(it)["function"] for it in tools]
        self.schemas = {it["name"]: it["parameters"] for it in functions}
        return self


def message_with(calls):
    made = [{"name": name, "args": args, "id": f"c{number}"} for number, (name, args) in enumerate(calls)]
    return AIMessage("", tool_calls=made)


class LangChain(Cases, unittest.IsolatedAsyncioTestCase):
    # A checkpointer cannot store a longer one.
    long_integer = 2**64 - 1

    async def step(self, runnable, given):
        return await runnable.ainvoke(given, THREAD)

    async def converse(self, source, calls, approve=(), checkpointer=InMemorySaver, **options):
        model = ScriptedChatModel(messages=iter([message_with(calls), "done"]), schemas={})
        tools = await for_langchain.tools(source, **options)
        agent, seen = create_agent(model, tools, checkpointer=checkpointer()), Transcript()
        result = await self.step(agent, {"messages": "go"})
        while interrupts := result.get("__interrupt__"):
            resume = {}
            for interrupt in interrupts:
                [action] = interrupt.value["action_requests"]
                seen.asked.append((action["name"], action["args"]))
                rejection = {"type": "reject", "message": "not that one"}
                resume[interrupt.id] = {
                    "decisions": [{"type": "approve"} if seen.asked[-1] in approve else rejection]
                }
            result = await self.step(
                agent, Command(resume=resume if len(resume) > 1 else resume[interrupt.id])
            )
        self.assertEqual(result["messages"][-1].text, "done")
        seen.schemas = model.schemas
        for message in result["messages"]:
            if isinstance(message, ToolMessage):
                text, *images = message.content_blocks
                seen.texts[message.tool_call_id] = text["text"]
                seen.images += [(it["mime_type"], base64.b64decode(it["base64"])) for it in images]
                seen.errors += [message.tool_call_id] * (message.status == "error")
        return seen

    async def invoke(self, source, name, arguments):
        return await self.step(
            next(it for it in await for_langchain.tools(source) if it.name == name), arguments
        )

    async def tool_node(self):
        graph = StateGraph(MessagesState).add_node("tools", ToolNode(await for_langchain.tools(self.acme)))
        return graph.add_edge(START, "tools").compile(InMemorySaver())

    async def test_the_interrupt_has_the_middlewares_shape(self):
        async def request(*middleware):
            model = ScriptedChatModel(messages=iter([message_with([NOTE])]), schemas={})
            tools = await for_langchain.tools(self.acme)
            agent = create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())
            return (await self.step(agent, {"messages": "go"}))["__interrupt__"][0].value

        own = await request()
        review = {
            "allowed_decisions": ["approve", "reject"],
            "description": own["action_requests"][0]["description"],
        }
        self.assertEqual(own, await request(HumanInTheLoopMiddleware({NOTE[0]: review})))

    async def test_a_graph_without_a_checkpointer_does_not_pause(self):
        seen = await self.converse(self.acme, [NOTE], checkpointer=lambda: None)
        self.assertEqual((seen.asked, seen.value()["kind"]), ([], "approval_required"))

    async def test_a_tool_node_pauses_for_a_single_call(self):
        graph = await self.tool_node()
        await self.step(graph, {"messages": [message_with([NOTE])]})
        result = await self.step(graph, Command(resume={"decisions": [{"type": "approve"}]}))
        self.assertEqual(json.loads(result["messages"][-1].text), ["first"])

    async def test_calls_that_share_a_task_do_not_pause(self):
        result = await self.step(await self.tool_node(), {"messages": [message_with([NOTE, NOTE])]})
        kinds = [json.loads(it.text)["kind"] for it in result["messages"][1:]]
        self.assertEqual(kinds, ["approval_required"] * 2)

    async def test_a_decision_that_was_not_offered_is_refused(self):
        graph = await self.tool_node()
        await self.step(graph, {"messages": [message_with([NOTE])]})
        with self.assertRaisesRegex(ValueError, "takes one decision"):
            await self.step(graph, Command(resume={"decisions": [{"type": "edit"}]}))
        self.assertEqual(await self.notes(), [])


class LangChainBlocking(LangChain):
    # `invoke` has no task to cancel.
    test_cancelling_the_run_stops_the_call = None

    async def step(self, runnable, given):
        return runnable.invoke(given, THREAD)


class Package(unittest.TestCase):
    def test_importing_it_imports_no_framework(self):
        code = "import sys, toolcell_host; print(*sys.modules)"
        variables = os.environ | {"PYTHONPATH": os.environ["HOST_PYTHON"]}
        modules = subprocess.check_output([sys.executable, "-c", code], env=variables, text=True).split()
        self.assertFalse({"agents", "langchain_core", "pydantic_ai"}.intersection(modules))
