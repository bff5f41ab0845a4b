"""The Python SDK's types, rules, providers and FastMCP layer, natively and with both versions of pydantic."""

import asyncio
import re
import unittest
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Union
from uuid import UUID

import pydantic
from annotated_types import Ge, Gt, Interval, Len, MaxLen, MultipleOf, Predicate, Timezone
from jsonschema import Draft202012Validator
from pydantic import AfterValidator, Field, PositiveInt, StringConstraints, conint, v1

from test_python_sdk import INTEGER, NULL, NUMBER, TEXT, Unit, declare, fresh_declarations

# isort: split
from toolcell import Context, FastMCP, Image, Schema, ToolAnnotations, ToolError, provider, testing, tool
from toolcell._errors import DefinitionError
from toolcell._plugin import Plugin
from toolcell.testing import FakeContext

ID = "12345678-1234-5678-1234-567812345678"
Json = Union[int, list["Json"], dict[str, "Json"]]  # noqa: UP007


@dataclass
class Tree:
    size: Annotated[int, Ge(1)]
    branches: "list[Tree]"


@dataclass
class Page:
    number: int = Field(1, ge=1)
    data: Json = 0


class Span(NamedTuple):
    start: date
    days: int


class Line(pydantic.BaseModel):
    count: int = Field(ge=1, description="How many.")
    price: Decimal = Decimal(1)
    parts: "list[Line]" = []


class Order(pydantic.BaseModel):
    lines: list[Line]
    due: date | None = Field(None, alias="dueOn")
    code: Annotated[str, Schema(maxLength=3)] = "a"

    @pydantic.field_validator("code")
    @classmethod
    def shout(cls, code):
        if code == "no":
            raise ValueError("is taken")
        return code.upper()


class OldLine(v1.BaseModel):
    count: int = v1.Field(ge=1, description="How many.")
    price: Annotated[Decimal, Gt(0)] = Decimal(1)
    parts: "list[OldLine]" = []


class OldOrder(v1.BaseModel):
    lines: v1.conlist(OldLine, max_items=2)
    due: date | None = v1.Field(None, alias="dueOn")
    code: Annotated[str, Schema(maxLength=3)] = "a"

    @v1.validator("code")
    def shout(cls, code):
        if code == "no":
            raise ValueError("is taken")
        return code.upper()


class OldIgnored(v1.BaseModel):
    """Version 1 itself would ignore these rules."""

    counts: list[Annotated[int, v1.Field(ge=1)]] = []
    size: Annotated[int, Ge(1)] | None = None


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: PositiveInt


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]


def even(number):
    if number % 2:
        raise ValueError("is odd")
    return number


def operation():
    return testing.describe()["operations"][0]


def fits(schema, value):
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema).is_valid(value)


class Case(unittest.TestCase):
    def setUp(self):
        fresh = fresh_declarations()
        fresh.start()
        self.addCleanup(fresh.stop)

    def blamed(self, arguments, name="subject"):
        with self.assertRaises(ToolError) as refusal:
            testing.call(name, arguments)
        return refusal.exception.fields


class Rules(Case):
    def test_a_rule_is_in_the_schema(self):
        positive = {**INTEGER, "minimum": 1}
        for annotation, schema in [
            (Annotated[int, Ge(1)], positive),
            (Annotated[int, Field(ge=1, description="Why.")], {**positive, "description": "Why."}),
            (Annotated[int, v1.Field(ge=1, description="Why.")], {**positive, "description": "Why."}),
            (Annotated[float, Interval(gt=0, le=1)], {**NUMBER, "exclusiveMinimum": 0, "maximum": 1}),
            (Annotated[int | None, Ge(1)], {"anyOf": [positive, NULL]}),
            (Annotated[str, Len(1, 2)], {**TEXT, "minLength": 1, "maxLength": 2}),
            (Annotated[list[conint(ge=1)], MaxLen(2)], {"type": "array", "items": positive, "maxItems": 2}),
            (Annotated[str, Field(pattern=re.compile("^a", re.IGNORECASE))], {**TEXT, "pattern": "(?i)^a"}),
            (v1.conint(ge=1), positive),
        ]:
            with self.subTest(annotation), fresh_declarations():
                declare(annotation, None, print)
                self.assertEqual(operation()["parameters"]["properties"]["value"], schema)

    def test_the_schema_and_the_call_each_refuse_what_breaks_a_rule(self):
        for annotation, good, bad in [
            (PositiveInt, 1, -5),
            (v1.PositiveInt, 1, -5),
            (Annotated[Annotated[int, Ge(3)], Ge(1)], 3, 2),
            (Annotated[float, MultipleOf(0.5)], 1.5, 1.2),
            (Annotated[Decimal, Ge(0.1)], 0.1, -5),
            (Annotated[bytes, MaxLen(3)], "YWJj", "YWJjZA=="),
            (Annotated[dict[str, int], MaxLen(0)], {}, {"a": 1}),
            (dict[Annotated[str, MaxLen(1)], int], {"a": 1}, {"ab": 1}),
            (Annotated[str, StringConstraints(min_length=2, pattern="^a")], "ab", "bb"),
            (Annotated[str, StringConstraints(min_length=2, to_upper=True)], "ab", "a"),
            (Annotated[str, v1.Field(regex="a")], "ab", "ba"),
            (tuple[set[Annotated[int, Ge(1)]], int], [[1], -5], [[-5], 1]),
            (Annotated[pydantic.HttpUrl | None, MaxLen(16)], "http://a.test", "http://a.test/too/long"),
            (Page, {}, {"number": -5}),
            (Tree, {"size": 1, "branches": []}, {"size": 1, "branches": [{"size": -5, "branches": []}]}),
            (Line, {"count": 1}, {"count": 1, "parts": [{"count": -5}]}),
            (OldLine, {"count": 1}, {"count": 1, "parts": [{"count": -5}]}),
            (OldIgnored, {"counts": [1]}, {"counts": [-5]}),
            (OldIgnored, {"size": None}, {"size": -5}),
            (
                Annotated[Cat | Dog, Field(discriminator="kind")],
                {"kind": "dog"},
                {"kind": "cat", "lives": -5},
            ),
            (Page, {"data": {"a": [[1]]}}, {"data": {"a": [["1"]]}}),
        ]:
            with self.subTest(annotation), fresh_declarations():
                declare(annotation, None, lambda _: None)
                schema = operation()["parameters"]
                self.assertEqual([fits(schema, {"value": it}) for it in (good, bad)], [True, False])
                testing.call("subject", {"value": good})
                self.assertTrue(self.blamed({"value": bad}))

    def test_the_call_checks_what_the_schema_cannot(self):
        for annotation, bad, pointer in [
            (Annotated[Decimal, Ge(0)], "-5", "/value"),
            (Annotated[bytes, MaxLen(1)], "YWI=", "/value"),
            (list[Annotated[int, AfterValidator(even)]], [2, 3], "/value/1"),
            (Annotated[Decimal, Field(decimal_places=1)], "0.25", "/value"),
            (pydantic.HttpUrl, "nowhere", "/value"),
            (v1.HttpUrl, "nowhere", "/value"),
            (OldLine, {"count": 1, "price": "-5"}, "/value/price"),
            (date, "2024-02-30", "/value"),
            (timedelta, "P1M", "/value"),
            (Decimal, "NaN", "/value"),
            (UUID, "1", "/value"),
        ]:
            with self.subTest(annotation), fresh_declarations():
                declare(annotation, None, print)
                self.assertEqual([*self.blamed({"value": bad})], [pointer])

    def test_a_rule_that_cannot_be_expressed_fails_the_build(self):
        for annotation in [
            Annotated[int, Predicate(bool)],
            list[Annotated[date, Ge(date(2024, 1, 1))]],
            Annotated[datetime, Timezone(None)],
            Annotated[str, Field(ge=1)],
            Annotated[int | str, Ge(1)],
            Annotated[Any, Ge(1)],
            Annotated[Path, MaxLen(3)],
            Annotated[Decimal, v1.Field(max_digits=3)],
            v1.create_model("Model", size=(Annotated[int, Predicate(bool)], ...)),
        ]:
            with self.subTest(annotation), fresh_declarations():
                declare(annotation, None, print)
                self.assertRaisesRegex(DefinitionError, "cannot be expressed", testing.describe)

    def test_a_field_as_a_default_gives_the_default_and_the_name(self):
        for field in (Field, v1.Field):
            with self.subTest(field.__module__), fresh_declarations():

                @tool
                def subject(
                    text: str = field(description="What."),
                    limit: int = field(10, ge=1, alias="max"),
                    tags: list[str] = field(default_factory=list),  # noqa: B008
                ) -> Any:
                    """A tool."""
                    return text, limit, tags

                schema = operation()["parameters"]
                self.assertEqual(schema["required"], ["text"])
                self.assertEqual(schema["properties"]["max"], {**INTEGER, "minimum": 1, "default": 10})
                self.assertEqual(testing.call("subject", {"text": "a"}), ["a", 10, []])
                self.assertEqual(testing.call("subject", {"text": "a", "max": 2}), ["a", 2, []])
                self.assertEqual(self.blamed({"text": "a", "max": -5}), {"/max": "expected at least 1"})


class Types(Case):
    def test_a_value_arrives_as_its_type_and_goes_back_as_pydantic_writes_it(self):
        for annotation, given, arrives in [
            (date, "2024-05-03", date(2024, 5, 3)),
            (datetime, "2024-05-03T10:00:00Z", datetime(2024, 5, 3, 10, tzinfo=timezone.utc)),
            (time, "10:00:00.500", time(10, 0, 0, 500_000)),
            (timedelta, "P1W1DT90M0.25S", timedelta(days=8, minutes=90, seconds=0.25)),
            (timedelta, "-PT10S", timedelta(seconds=-10)),
            (timedelta, "P0D", timedelta()),
            (UUID, ID, UUID(ID)),
            (Decimal, "12.50", Decimal("12.50")),
            (Decimal, 0.1, Decimal("0.1")),
            (Decimal, "1E+999999999", Decimal("1E+999999999")),
            (Path, "/a/b", Path("/a/b")),
            (frozenset[int], [2, 1], frozenset([1, 2])),
            (dict[int, date], {"1": "2024-05-03"}, {1: date(2024, 5, 3)}),
            (dict[Unit, int], {"km": 1}, {Unit.KM: 1}),
            (Span, ["2024-05-03", 2], Span(date(2024, 5, 3), 2)),
            (dict, {"a": [1]}, {"a": [1]}),
            (Tree, {"size": 2, "branches": [{"size": 1, "branches": []}]}, Tree(2, [Tree(1, [])])),
        ]:
            for gives in (annotation, Any):
                with self.subTest(annotation, gives=gives), fresh_declarations():
                    seen = []
                    declare(annotation, gives, lambda value, seen=seen: seen.append(value) or value)
                    result = testing.call("subject", {"value": given})
                    self.assertEqual((seen, type(seen[0])), ([arrives], type(arrives)))
                    self.assertEqual(
                        result, pydantic.TypeAdapter(annotation).dump_python(arrives, mode="json")
                    )
                    self.assertTrue(fits(operation().get("result", {}), result))

    def test_a_decimal_keeps_all_digits_of_a_number(self):
        declare(Decimal, Decimal, lambda value: value)
        digits = "0.123456789012345678901234567890"
        self.assertEqual(Plugin().invoke(FakeContext(), "subject", f'{{"value":{digits}}}'), f'"{digits}"')

    def test_a_model_is_a_parameter_and_a_result(self):
        given = {
            "lines": [{"count": 2, "price": "1.50", "parts": [{"count": 1}]}],
            "dueOn": None,
            "code": "b",
        }
        line = {"count": 2, "price": "1.50", "parts": [{"count": 1, "price": "1", "parts": []}]}
        for model in (Order, OldOrder):
            for gives in (model, Any):
                with self.subTest(model, gives=gives), fresh_declarations():
                    declare(model, gives, lambda order: order)
                    result = testing.call("subject", {"value": given})
                    self.assertEqual(result, {"lines": [line], "dueOn": None, "code": "B"})
                    self.assertTrue(fits(operation().get("result", {}), result))
                    schema = operation()["parameters"]
                    self.assertTrue(fits(schema, {"value": given}))
                    self.assertFalse(fits(schema, {"value": given | {"code": "long"}}))
                    self.assertIn("How many.", str(schema))
                    self.assertIn("is taken", self.blamed({"value": given | {"code": "no"}})["/value/code"])
                    self.assertIn("/value/lines/0/count", self.blamed({"value": {"lines": [{}]}}))

    def test_a_union_takes_the_model_that_loses_nothing(self):
        for package in (pydantic, v1):
            found = package.create_model("Found", count=(int, 0))
            failed = package.create_model("Failed", error=(str, ""))
            more = package.create_model("More", __base__=found, error=(str, ""))
            for annotation, given in [
                (found | failed, {"error": "no"}),
                (found | failed | None, {"count": 1}),
                (found | more, {"count": 1, "error": "no"}),
                (found | dict[str, str], {"error": "no"}),
                (list[found | failed], [{"count": 1}, {"error": "no"}]),
            ]:
                with self.subTest(annotation, package=package.__name__), fresh_declarations():
                    declare(annotation, annotation, lambda value: value)
                    self.assertEqual(testing.call("subject", {"value": given}), given)

    def test_a_model_of_another_class_is_no_result(self):
        declare(None, Cat, lambda _: Dog(kind="dog"))
        self.assertRaisesRegex(ToolError, "does not fit", testing.call, "subject", {"value": None})

    def test_each_fault_in_a_model_is_blamed(self):
        declare(list[Order | None], None, print)
        fields = self.blamed({"value": [{"lines": [{"count": 0}], "dueOn": "soon"}]})
        self.assertEqual([*fields], ["/value/0/lines/0/count", "/value/0/dueOn"])


class Functions(Case):
    def test_an_async_tool_awaits_calls_and_leaves_no_task(self):
        ended = []

        async def linger():
            try:
                await asyncio.Event().wait()
            finally:
                ended.append(True)

        @tool
        async def subject(context: Context) -> list[int]:
            """A tool."""
            asyncio.ensure_future(linger())
            return await asyncio.gather(*(context.start("double", {"n": n}) for n in range(3)))

        self.assertEqual(
            testing.call("subject", {}, FakeContext(tools={"double": lambda n: n * 2})), [0, 2, 4]
        )
        self.assertEqual(ended, [True])

    def test_a_provider_takes_the_members_that_it_names(self):
        @provider(uri="votes:///{choice}/{least}", media_type="text/markdown")
        def votes(context: Context, choice: str, least: Annotated[int, Ge(1)]) -> str:
            """The votes."""
            return f"{context.tenant}: {choice!r} {least!r}"

        traits = {"binary": False, "uri": "votes:///{choice}/{least}", "media_type": "text/markdown"}
        self.assertEqual(
            testing.describe()["providers"], [{"name": "votes", "description": "The votes.", **traits}]
        )
        self.assertEqual(
            testing.provide("votes", {"choice": "1", "least": "2", "other": 3}), "default: '1' 2"
        )
        self.assertRaisesRegex(
            ToolError, "at least 1", testing.provide, "votes", {"choice": "", "least": "-5"}
        )

    def test_a_fastmcp_server_needs_no_docstrings_or_types(self):
        mcp = FastMCP("demo", instructions="Use it.")

        @mcp.tool(name="draw", description="Draws.", annotations=ToolAnnotations(readOnlyHint=True))
        async def picture(caption, ctx: Context | None = None) -> list[Image | str]:
            await ctx.warning("slow")
            await ctx.report_progress(progress=1, total=2)
            return [caption, Image(data=b"abc", format="jpg")]

        @mcp.resource("data://logo", name="Our logo")
        def logo() -> bytes:
            return b"abc"

        @mcp.resource("files://{path*}")
        async def file(path: str):
            return {"path": path}

        context = FakeContext()
        self.assertEqual(testing.call("draw", {"caption": "a"}, context), ["a"])
        self.assertEqual(
            (context.logs, context.progress_reports, context.attachments),
            ([("warn", "slow")], [(1, 2, None)], [("image/jpeg", b"abc")]),
        )
        self.assertEqual(
            [operation()[it] for it in ("description", "read_only", "attaches")], ["Draws.", 1, 1]
        )
        self.assertEqual(testing.provide("logo"), "YWJj")
        self.assertEqual(testing.provide("file", {"path": "a/b"}), '{"path":"a/b"}')
