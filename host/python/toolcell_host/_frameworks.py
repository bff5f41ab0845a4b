"""What the adapters for agent frameworks share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import blocking
from ._awaited import Catalog, Scope
from ._errors import ToolError
from ._inbox import perform
from ._json import dumps, loads
from ._options import Arguments, CallOptions
from ._shared import Listing, by_name

Source = Scope | Catalog | blocking.Scope | blocking.Catalog

# A model's API refuses the whole request for an image of another type.
_IMAGE_TYPES = {"image/gif", "image/jpeg", "image/png", "image/webp"}


@dataclass(frozen=True)
class Definition:
    """A tool as a model is shown it."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Image:
    media_type: str
    base64: str


@dataclass(frozen=True)
class Answer:
    """What goes back to a model. Its text is that of `dispatch_text`."""

    text: str
    images: list[Image]
    is_error: bool


class Dispatcher:
    """Answers a framework's tool calls from a scope or a catalog, with the program's call options."""

    def __init__(self, framework: str, source: Source, options: CallOptions) -> None:
        for name in options:
            if name not in CallOptions.__annotations__:
                raise TypeError(f"there is no option '{name}'")
            if name in ("approved_by", "call_id"):
                raise TypeError(f"'{name}' belongs to one call, so the framework sets it")
        self._framework = framework
        self._source = (Catalog if isinstance(source, Listing) else Scope)(source._handle, source._functions)
        self._options = options

    async def definitions(self) -> list[Definition]:
        functions = [it["function"] for it in (await self._catalog()).openai_tools()]
        return [Definition(it["name"], it.get("description", ""), it["parameters"]) for it in functions]

    async def should_pause(self, name: str, arguments: Arguments) -> bool:
        """Whether the framework must ask for approval. An `approver` option is asked in its place."""
        if self._options.get("approver") is not None:
            return False
        try:
            return (await self._catalog()).needs_approval(name, arguments)
        except ToolError:
            # The call will fail in the same way, and the model reads that.
            return False

    async def answer(self, name: str, arguments: Arguments, call_id: str | None, is_approved: bool) -> Answer:
        options = self._options | {"call_id": call_id}
        if is_approved and options.get("approver") is None:
            options["approved_by"] = self._framework
        try:
            request = self._source._call_request(by_name(name), arguments, options, detailed=True)
            output = loads(await perform(*request))
        except ToolError as error:
            return Answer(dumps(error.to_json()), [], is_error=True)
        attached = [Image(it["media_type"], it["data"]) for it in output["attachments"]]
        return Answer(
            output["json"], [it for it in attached if it.media_type in _IMAGE_TYPES], is_error=False
        )

    async def _catalog(self) -> Catalog:
        return await self._source.catalog() if isinstance(self._source, Scope) else self._source
