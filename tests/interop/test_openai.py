"""The official Python SDK reads the proxy, with its stream helper and without."""

import unittest

import openai

import model
from host import Host

SCHEMA = {"type": "object", "properties": {"harbour": {"type": "string"}, "days": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "tide", "parameters": SCHEMA, "strict": True}}]
TEXT = (
    "<think>Both.</think>Looking. "
    '<tool_call>{"name": "tide", "arguments": {"harbour": "Åre", "days": "2"}}</tool_call>'
    '<tool_call>{"name": "tide"}</tool_call>'
)


def saying(text, **more):
    return {"model": "parrot", "messages": [{"role": "user", "content": text}], "tools": TOOLS, **more}


class Proxy(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        host = Host("text")
        cls.addClassCleanup(host.close)
        host.serve += ["--upstream", host.enter_context(model.serving()), "--format", "hermes", "--agent"]
        key = host.create_key("--tenant", "acme")
        host.listen()
        direct = openai.DefaultHttpxClient(trust_env=False)
        cls.client = host.enter_context(
            openai.OpenAI(base_url=f"{host.url}/v1", api_key=key, http_client=direct)
        )

    def streamed(self, request):
        with self.client.chat.completions.stream(**request) as stream:
            return list(stream), stream.get_final_completion()

    def assert_has_both_calls(self, choice):
        message = choice.message
        self.assertEqual(
            (message.role, message.reasoning_content, message.content, choice.finish_reason),
            ("assistant", "Both.", "Looking. ", "tool_calls"),
        )
        calls = [(call.type, call.function.name, call.function.arguments) for call in message.tool_calls]
        self.assertEqual(calls, [("function", "tide", it) for it in ('{"harbour":"Åre","days":2}', "{}")])
        self.assertEqual(len({call.id for call in message.tool_calls}), 2)

    def test_the_helper_gathers_each_choice_in_both_modes(self):
        for mode in ("hold", "stream"):
            more = {"stream_options": {"include_usage": True}, "extra_body": {"toolcell": {"mode": mode}}}
            events, completion = self.streamed(saying(TEXT, n=2, **more))
            self.assertEqual((len(completion.choices), completion.usage.total_tokens), (2, 3))
            for choice in completion.choices:
                self.assert_has_both_calls(choice)
            done = [it.parsed_arguments for it in events if it.type == "tool_calls.function.arguments.done"]
            self.assertCountEqual(done, [{"harbour": "Åre", "days": 2}, {}] * 2)

    def test_an_answer_in_one_piece(self):
        self.assert_has_both_calls(self.client.chat.completions.create(**saying(TEXT)).choices[0])

    def test_a_tool_that_the_proxy_runs_stays_hidden(self):
        call = '<tool_call>{"name": "text__stats", "arguments": {"text": "one two"}}</tool_call>'
        [choice] = self.streamed(saying(call))[1].choices
        self.assertIn('"words":2', choice.message.content)
        self.assertEqual((choice.message.tool_calls, choice.finish_reason), (None, "stop"))

    def test_failures_are_raised(self):
        with self.assertRaisesRegex(openai.APIError, "broke off"):
            self.streamed(saying(f"Hello{model.DIES}"))
        with self.assertRaisesRegex(openai.BadRequestError, "unknown format 'xml'"):
            self.streamed(saying("Hello", extra_body={"toolcell": {"format": "xml"}}))
        with self.assertRaises(openai.AuthenticationError):
            self.client.with_options(api_key="wrong").models.list()

    def test_the_models_are_listed(self):
        self.assertEqual([it.id for it in self.client.models.list()], ["parrot"])
