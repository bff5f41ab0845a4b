"""The official Python SDKs read the proxy's Messages and Responses routes, with their stream helpers and without."""

import unittest

import anthropic
import openai

import model
from host import Host

SCHEMA = {"type": "object", "properties": {"harbour": {"type": "string"}, "days": {"type": "integer"}}}
TEXT = (
    "<think>Both.</think>Looking. "
    '<tool_call>{"name": "tide", "arguments": {"harbour": "Åre", "days": "2"}}</tool_call>\n'
    '<tool_call>{"name": "note", "arguments": {"input": "a\\nb"}}</tool_call>'
)


class Proxied(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.host = Host()
        cls.addClassCleanup(cls.host.close)
        cls.host.serve += ["--upstream", cls.host.enter_context(model.serving()), "--format", "hermes"]
        cls.key = cls.host.create_key("--tenant", "acme")
        cls.host.listen()

    def connect(self, sdk, client, path="", key=None):
        direct = sdk.DefaultHttpxClient(trust_env=False)
        return self.enterContext(
            client(base_url=self.host.url + path, api_key=key or self.key, http_client=direct, max_retries=0)
        )


class Messages(Proxied):
    def setUp(self):
        self.messages = self.connect(anthropic, anthropic.Anthropic).messages

    def saying(self, text):
        tools = [
            {"name": "tide", "input_schema": SCHEMA},
            {"name": "note", "input_schema": {"type": "object"}},
        ]
        return {"model": "parrot", "messages": [{"role": "user", "content": text}], "tools": tools}

    def test_the_helper_gathers_what_one_piece_has(self):
        with self.messages.stream(max_tokens=9, **self.saying(TEXT)) as stream:
            self.assertEqual("".join(stream.text_stream), "Looking. ")
            streamed = stream.get_final_message()
        for message in (streamed, self.messages.create(max_tokens=9, **self.saying(TEXT))):
            anthropic.types.Message.model_validate(message.to_dict())
            thinking, text, tide, note = message.content
            self.assertEqual(
                (thinking.thinking, text.text, tide.name, tide.input, note.input),
                ("Both.", "Looking. ", "tide", {"harbour": "Åre", "days": 2}, {"input": "a\nb"}),
            )
            self.assertEqual(
                (message.stop_reason, message.usage.input_tokens, message.usage.output_tokens),
                ("tool_use", 1, 2),
            )

    def test_tokens_are_counted(self):
        short, long = (self.messages.count_tokens(**self.saying(it)).input_tokens for it in ("Hi", TEXT))
        self.assertLess(short, long)

    def test_failures_raise_the_sdks_own_errors(self):
        with self.assertRaisesRegex(anthropic.BadRequestError, "max_tokens"):
            self.messages.create(max_tokens=0, **self.saying("Hi"))
        with self.assertRaises(anthropic.AuthenticationError):
            self.connect(anthropic, anthropic.Anthropic, key="wrong").messages.count_tokens(
                **self.saying("Hi")
            )
        with (
            self.assertRaisesRegex(anthropic.APIStatusError, "broke off"),
            self.messages.stream(max_tokens=9, **self.saying(f"Hello{model.DIES}")) as stream,
        ):
            stream.until_done()


class Responses(Proxied):
    def setUp(self):
        self.responses = self.connect(openai, openai.OpenAI, "/v1").responses

    def saying(self, text):
        tools = [
            {"type": "function", "name": "tide", "parameters": SCHEMA},
            {"type": "custom", "name": "note"},
        ]
        return {"model": "parrot", "input": text, "tools": tools}

    def test_the_helper_gathers_what_one_piece_has(self):
        with self.responses.stream(**self.saying(TEXT)) as stream:
            deltas = [it.delta for it in stream if it.type == "response.output_text.delta"]
            streamed = stream.get_final_response()
        self.assertEqual("".join(deltas), "Looking. ")
        for response in (streamed, self.responses.create(**self.saying(TEXT))):
            reasoning, _, tide, note = response.output
            self.assertEqual(
                (reasoning.content[0].text, response.output_text, tide.name, tide.arguments, note.input),
                ("Both.", "Looking. ", "tide", '{"harbour":"Åre","days":2}', "a\nb"),
            )
            self.assertEqual((response.status, response.usage.total_tokens), ("completed", 3))

    def test_each_event_fits_the_sdks_type(self):
        for event in self.responses.create(stream=True, **self.saying(TEXT)):
            type(event).model_validate(event.to_dict())

    def test_failures_raise_the_sdks_own_errors(self):
        with self.assertRaises(openai.BadRequestError) as refusal:
            self.responses.create(previous_response_id="resp_1", **self.saying("Hi"))
        self.assertEqual(refusal.exception.param, "previous_response_id")
        with self.assertRaises(openai.AuthenticationError):
            self.connect(openai, openai.OpenAI, "/v1", "wrong").responses.create(**self.saying("Hi"))
        with (
            self.assertRaisesRegex(openai.APIError, "broke off"),
            self.responses.stream(**self.saying(f"Hello{model.DIES}")) as stream,
        ):
            stream.until_done()
