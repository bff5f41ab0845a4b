"""Uses all that the Python SDK offers, so that one build serves every test against a real host."""

from __future__ import annotations

import enum
import importlib
import os
import random
import secrets
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal, TypedDict
from uuid import uuid4

from toolcell import Call, Context, ToolError, ask_for, tool

ask_for(calls=["table__summarize", "fetch__*"], secrets=["token"], keyvalue=True)

BUILD_VARIABLES = dict(os.environ)
DRAWN = [secrets.token_hex(), uuid4().hex, random.Random().random(), random.random(), tempfile.mkdtemp()]
contexts: list[Context] = []
users: list[str | None] = []
abandoned: list[Call] = []


class Colour(enum.Enum):
    RED = "red"


class Label(TypedDict, total=False):
    text: str


@dataclass
class Parcel:
    count: int
    colour: Colour
    data: bytes
    size: tuple[float, float]
    label: Label | None = None


@tool(idempotent=True)
def echo(parcel: Parcel) -> Parcel:
    """Gives its argument back."""
    return parcel


@tool(name="about", read_only=True)
def describe_call(context: Context) -> dict[str, Any]:
    """Tells what the context knows, and uses each of its outlets."""
    context.log("a line with a lone \ud800", "warn")
    context.progress(1, 2, "half")
    context.attach("text/plain", b"attached")
    return {
        "scope": [context.tenant, context.environment],
        "settings": context.settings,
        "secrets": [context.has_secret("token"), context.has_secret("other")],
    }


@tool
def visit(context: Context) -> list[str | None]:
    """Tells the user of each visit to this instance."""
    users.append(context.user())
    return users


@tool
def snapshot() -> dict[str, Any]:
    """Tells what came with the snapshot."""
    return {"random": random.random(), "drawn": DRAWN, "variables": [*BUILD_VARIABLES, *os.environ]}


@tool
def late_imports() -> list[Any]:
    """Makes the standard library import modules during a call."""
    return [
        datetime.strptime("3 May 2024 +0000", "%d %b %Y %z").date() == date(2024, 5, 3),
        "bücher.example".encode("idna").decode(),
        [
            b"\x80".decode("cp1252"),
            "é".encode("utf-16").decode("utf-16"),
            b"\xef\xbb\xbfa".decode("utf-8-sig"),
        ],
        Counter("aab").most_common(1),
    ]


@tool
def fail(
    context: Context, how: Literal["refuse", "blame", "raise", "exit", "nan", "import", "stale"]
) -> float:
    """Fails."""
    if how == "refuse":
        raise ToolError("not now", retry_after=1.5)
    if how == "blame":
        raise ToolError("not so", fields={"/how": "choose another"})
    if how == "raise":
        return {"a": 1.0}["b"]
    if how == "exit":
        sys.exit(3)
    if how == "import":
        importlib.import_module("absent")
    if how == "stale":
        contexts.append(context)
        contexts[0].log("from the first call")
        return 0
    return float("nan")


@tool
def relay(context: Context, name: str, arguments: dict[str, Any]) -> Any:
    """Calls another tool."""
    try:
        return context.call(name, arguments)
    except ToolError as error:
        return [error.kind, list(error.fields)]


def outcome(call: Call) -> Any:
    try:
        return call.result()["content"]
    except ToolError as error:
        return [error.kind, list(error.fields)]


@tool
def gather(context: Context, urls: list[Any], name: str = "fetch__get") -> list[Any]:
    """Reads pages side by side."""
    calls = [context.start(name, {"url": url}) for url in urls]
    return [outcome(call) for call in calls]


@tool
def race(context: Context, urls: list[str], then: list[str]) -> list[Any]:
    """Cancels all reads but the first to end, and then reads more pages."""
    calls = [context.start("fetch__get", {"url": url}) for url in urls]
    winner = next(context.as_completed(calls))
    for call in calls:
        call.cancel()
    return [calls.index(winner), [outcome(call) for call in calls], gather(context, then)]


@tool
def abandon(context: Context, urls: list[str]) -> list[Any]:
    """Starts reads, or without URLs asks for what an earlier call has started."""
    abandoned.extend(context.start("fetch__get", {"url": url}) for url in urls)
    return [] if urls else [call.result() for call in abandoned]


@tool
def fetch(context: Context, url: str, method: str = "GET", size: int = 0, header: str = "x-test") -> Any:
    """Sends a request with a body of that size."""
    reply = context.http.request(method, url, query={"q": "a b"}, headers={header: "1"}, body=b"x" * size)
    return {"url": reply.url, "repeated": reply.headers.get("x-twice"), **reply.raise_for_status().json()}


@tool
def keep(context: Context) -> list[Any]:
    """Uses the store, and comes between its own update."""
    store, seen = context.store, []

    def add_one(count: int) -> int:
        if not seen:
            store.set("count", 10)
        seen.append(count)
        return count + 1

    store.set("gone", 1)
    store.set("colour", [Colour.RED])
    store.delete("gone")
    return [store.update("count", add_one, 0), seen, store.get("colour"), store.get("gone"), [*store.keys()]]
