"""The stream guard and the chat proxy."""

import json

from limits import site
from limits.probing import EXTREME_DEPTH, SCOPE, Probes, Server, nested, probes, sparse

CHAT = "/v1/chat/completions"


def hermes(name, arguments):
    return f'<tool_call>{{"name": "{name}", "arguments": {arguments}}}</tool_call>'


class Guard(Probes):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.shared(Server("detector"))
        cls.server.write("detector.toml", "limits.output = '4MiB'")
        cls.server.start()

    def guard(self, text, server=None, **more):
        tools = [{"name": it, "parameters": {"type": "object"}} for it in "ab"]
        request = {"format": "hermes", "text": text, "tools": tools, **more}
        return (server or self.server).send("POST", f"{SCOPE}/guard", request)

    def events(self, text, **options):
        return self.passes(self.guard(text, options=options))["events"]

    def stop(self, text, **options):
        return next((it["reason"] for it in self.events(text, **options) if it["type"] == "stop"), None)

    def assert_no_room(self, limit, settings):
        server = self.own(Server("detector"))
        server.start(settings)
        self.assert_outcome(limit, self.guard("Hello", server, detectors=["detector"]))

    @probes("Guard", "Their nesting")
    def test_nesting(self, limit):
        def call(levels):
            return hermes("a", f'{{"x": {nested(levels - 1)}}}')

        usual, most = limit.figures
        stops = [self.stop(call(it)) for it in (usual, usual + 1, EXTREME_DEPTH)]
        self.assertEqual(stops, [None, limit.kind, limit.kind])
        self.assertIn(str(usual), "".join(it.get("text", "") for it in self.events(call(EXTREME_DEPTH))))
        self.assertIsNone(self.stop(call(usual + 1), max_depth=most))
        self.assert_names(most, self.guard("", options={"max_depth": most + 1}).body["error"])

    @probes("Guard", "Calls in a response")
    def test_calls(self, limit):
        calls = [hermes("ab"[it % 2], json.dumps({"x": it})) for it in range(limit.figure + 1)]
        self.assertEqual([self.stop("".join(it)) for it in (calls[1:], calls)], [None, limit.kind])

    @probes("Guard", "Calls in a row to one tool")
    def test_calls_to_one_tool(self, limit):
        calls = [hermes("a", json.dumps({"x": it})) for it in range(limit.figure)]
        self.assertEqual([self.stop("".join(it)) for it in (calls[1:], calls)], [None, limit.kind])

    @probes("Guard", "The list of tools")
    def test_tools(self, limit):
        sparse(self.server.home / "tools.json", limit.figure + 1)
        self.assert_exits(
            limit.figure, self.server.run("guard", "--format", "hermes", "--tools", "tools.json")
        )

    @probes("Guard", "The body of the route `guard`")
    def test_body(self, limit):
        self.passes(
            self.server.send("POST", f"{SCOPE}/guard", '{"format": "hermes", "text": ""}'.ljust(limit.figure))
        )
        self.assert_refused_unsent(limit, self.server, "POST", f"{SCOPE}/guard")

    @probes("Guard", "A detector's output for a chunk")
    def test_output(self, limit):
        def flood(mebibytes):
            # The calls keep the words apart, and each word becomes a mebibyte.
            text = "".join("FLOOD" + hermes("a", json.dumps({"x": it})) for it in range(mebibytes))
            return self.guard(text, detectors=["detector"])

        self.passes(flood(3))
        self.assert_refused(limit, flood(5), 4 << 20)

    @probes("Guard", "Events that the route gives")
    def test_events(self, limit):
        self.passes(self.guard("x" * limit.figure, chunk=1))
        self.assert_refused(limit, self.guard("x" * (limit.figure + 1), chunk=1))

    @probes("Guard", "A node's streams")
    def test_a_stream_counts_once_for_each_detector(self, limit):
        self.assert_no_room(limit, "streams.open = 1")

    @probes("Guard", "Memory of a node's streams")
    def test_memory_of_streams(self, limit):
        self.assert_no_room(limit, "streams.memory = '1MiB'")


class Proxy(Probes):
    @classmethod
    def setUpClass(cls):
        cls.model, cls.server = cls.shared(site.serving()), cls.shared(Server("unruly"))
        cls.server.start(
            f"proxy = {{ upstream = '{cls.model.url}', format = 'hermes', agent = true, agent_tools = ['unruly'] }}"
        )

    def ask(self, **more):
        return self.server.send(
            "POST", CHAT, {"model": "m", "messages": [{"role": "user", "content": "Hi"}], **more}
        )

    @staticmethod
    def say(request, text):
        request.reply({"choices": [{"index": 0, "message": {"content": text}, "finish_reason": "stop"}]})

    @probes("Proxy", "A request")
    def test_request(self, limit):
        self.assert_refused_unsent(limit, self.server, "POST", CHAT)

    @probes("Proxy", "Choices")
    def test_choices(self, limit):
        self.model.answers(lambda it: self.say(it, "Hello"))
        self.assert_refused(limit, self.ask(n=limit.figure + 1))
        self.assertEqual(self.model.requests, 0)
        self.passes(self.ask(n=limit.figure, toolcell={"agent": False}))

    @probes("Proxy", "An event or whole answer of the upstream")
    def test_an_answer_is_refused_before_it_ends(self, limit):
        start = b"data: ".ljust(limit.figure + 1, b"x")
        for kind in ["text/event-stream", "application/json"]:
            headers = {"Content-Type": kind, "Content-Length": 2 * limit.figure}
            self.model.answers(lambda it, headers=headers: it.reply(start, headers=headers))
            self.assert_refused(limit, self.ask())

    @probes("Proxy", "A result that the model sees")
    def test_result(self, limit):
        def count_what_came(request):
            last = json.loads(request.body)["messages"][-1]
            call = hermes("unruly__flood", json.dumps({"text": limit.figure}))
            self.say(request, str(last["content"].count("x")) if last["role"] == "tool" else call)

        self.model.answers(count_what_came)
        seen = self.passes(self.ask())["choices"][0]["message"]["content"]
        self.assertEqual(int(seen), limit.figure - len('"'))
