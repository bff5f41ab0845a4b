"""Leaves a type to pydantic 2, which makes its schema and checks its values."""

import importlib
import json
from typing import Any

from ._checks import Mismatch
from ._errors import DefinitionError
from ._schema import REFERENCE, Converter, Definitions, JsonSchema


def handles(kind: object) -> bool:
    return hasattr(kind, "__get_pydantic_core_schema__") or hasattr(kind, "__pydantic_fields__")


def converter(annotation: Any, reading: bool, definitions: Definitions) -> Converter:
    pydantic = importlib.import_module("pydantic")
    try:
        adapter = pydantic.TypeAdapter(annotation)
        schema = adapter.json_schema(mode="validation" if reading else "serialization")
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
        raise DefinitionError(f"pydantic has no schema for it: {error.message.splitlines()[0]}") from None

    def read(value: object) -> object:
        try:
            # A strict model takes a date as text only from JSON.
            return adapter.validate_json(json.dumps(value))
        except pydantic.ValidationError as error:
            raise Mismatch.of_pydantic(error.errors(), value) from None

    def is_valid_model(value: object) -> bool:
        """Checking a model again would run its validators twice. One of another class would lose its fields."""
        kind = annotation if isinstance(annotation, type) else pydantic.BaseModel
        return isinstance(value, pydantic.BaseModel) and isinstance(value, kind)

    def write(value: object) -> object:
        try:
            value = value if is_valid_model(value) else adapter.validate_python(value)
            return adapter.dump_python(value, mode="json", by_alias=True)
        except pydantic.ValidationError as error:
            raise Mismatch.of_pydantic(error.errors(), value) from None

    return Converter(
        _Inliner(schema.pop("$defs", {}), definitions).expand(schema), read if reading else write
    )


class _Inliner:
    """Writes out pydantic's definitions where they are used, and moves the recursive ones to ours."""

    def __init__(self, theirs: dict[str, JsonSchema], ours: Definitions) -> None:
        self._theirs, self._ours = theirs, ours
        self._open: set[str] = set()
        self._recursive: dict[str, str] = {}

    def expand(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.expand(it) for it in node]
        if not isinstance(node, dict):
            return node
        expanded = {key: self.expand(it) for key, it in node.items()}
        if "oneOf" in node:
            # OpenAPI's keyword lists references to definitions that are now gone.
            expanded.pop("discriminator", None)
        if isinstance(node.get("$ref"), str) and node["$ref"].startswith(REFERENCE):
            return self._definition(expanded.pop("$ref").removeprefix(REFERENCE)) | expanded
        return expanded

    def _definition(self, name: str) -> JsonSchema:
        if name in self._open and name not in self._recursive:
            self._recursive[name] = self._ours.reserve(name)
        if name in self._recursive:
            return {"$ref": REFERENCE + self._recursive[name]}
        self._open.add(name)
        schema: JsonSchema = self.expand(self._theirs[name])
        self._open.remove(name)
        if name in self._recursive:
            self._ours.schemas[self._recursive[name]] = schema
        return schema
