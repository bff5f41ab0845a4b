"""The parts of which a type's JSON Schema and its conversion are made."""

import itertools
from dataclasses import dataclass
from typing import Any

from ._checks import Convert

JsonSchema = dict[str, Any]

REFERENCE = "#/$defs/"


class Schema:
    """Further keywords of JSON Schema, which the host checks: `Annotated[int, Schema(minimum=1)]`."""

    def __init__(self, **keywords: object) -> None:
        self.keywords = keywords

    def __get_pydantic_json_schema__(self, core_schema: object, handler: Any) -> Any:
        """Keeps the keywords where pydantic 2 makes the schema, as it does for the fields of a model."""
        return handler(core_schema) | self.keywords


@dataclass(frozen=True)
class Converter:
    schema: JsonSchema
    convert: Convert


class Definitions:
    """The `$defs` of one schema. Only types that contain themselves are there, and others are written out."""

    def __init__(self) -> None:
        self.schemas: dict[str, JsonSchema] = {}

    def reserve(self, name: str) -> str:
        """Returns a name that no other definition has."""
        stem = "".join(it if it.isascii() and it.isalnum() else "_" for it in name)
        names = itertools.chain([stem], (f"{stem}{number}" for number in itertools.count(2)))
        free = next(it for it in names if it not in self.schemas)
        self.schemas[free] = {}
        return free

    def added_to(self, schema: JsonSchema) -> JsonSchema:
        return schema | {"$defs": self.schemas} if self.schemas else schema
