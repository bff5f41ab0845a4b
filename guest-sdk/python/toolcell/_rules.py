"""Rules on a value, such as a minimum. Each goes into the schema, and is checked in a call as well."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from typing import Any

from . import _formats
from ._checks import Mismatch
from ._errors import DefinitionError
from ._schema import Converter, JsonSchema


def _is_multiple(value: object, step: object) -> bool:
    # These are compared as written, since in floats 0.3 is no multiple of 0.1.
    (a, b), (c, d) = (Decimal(str(it)).as_integer_ratio() for it in (value, step))
    return a * d % (b * c) == 0


def _numeric(keyword: str) -> dict[str, str]:
    return {"integer": keyword, "number": keyword}


@dataclass(frozen=True)
class _Kind:
    """A kind of rule: its keyword for each type of JSON, its test, and how to say what it expects."""

    keywords: dict[str, str]
    holds: Callable[[Any, Any], object]
    expects: str


KINDS = {
    "gt": _Kind(_numeric("exclusiveMinimum"), operator.gt, "more than {}"),
    "ge": _Kind(_numeric("minimum"), operator.ge, "at least {}"),
    "lt": _Kind(_numeric("exclusiveMaximum"), operator.lt, "less than {}"),
    "le": _Kind(_numeric("maximum"), operator.le, "at most {}"),
    "multiple_of": _Kind(_numeric("multipleOf"), _is_multiple, "a multiple of {}"),
    "min_length": _Kind(
        {"string": "minLength", "array": "minItems", "object": "minProperties"},
        lambda value, least: len(value) >= least,
        "a length of at least {}",
    ),
    "max_length": _Kind(
        {"string": "maxLength", "array": "maxItems", "object": "maxProperties"},
        lambda value, most: len(value) <= most,
        "a length of at most {}",
    ),
    "pattern": _Kind(
        {"string": "pattern"}, lambda value, it: re.search(it, str(value)), "text that matches {}"
    ),
}


@dataclass(frozen=True)
class Rule:
    name: str
    bound: Any

    def check(self, value: Any) -> None:
        kind, bound = KINDS[self.name], self.bound
        if isinstance(value, Enum):
            value = value.value
        if isinstance(value, Decimal) or isinstance(bound, Decimal):
            value, bound = (Decimal(str(it)) if isinstance(it, float) else it for it in (value, bound))
        if value is not None and not kind.holds(value, bound):
            raise Mismatch(f"expected {kind.expects.format(self.bound)}")

    def added_to(self, schema: JsonSchema) -> JsonSchema:
        if "anyOf" in schema:
            return schema | {"anyOf": [self.added_to(it) for it in schema["anyOf"]]}
        keywords, json_type = KINDS[self.name].keywords, schema.get("type", "")
        # No keyword bounds a decimal that is written as text, so only `check` does.
        if json_type == "null" or (schema.get("format") == "decimal" and "number" in keywords):
            return schema
        if json_type not in keywords or schema.get("format") in _formats.NAMES or "properties" in schema:
            raise self._inexpressible(schema.get("format") or json_type or "this type")
        keyword, bound = keywords[json_type], self._json_bound()
        if "contentEncoding" in schema:
            if self.name == "pattern":
                raise self._inexpressible("bytes")
            bound = math.ceil(bound / 3) * 4
        if schema.get(keyword, bound) != bound:
            return schema | {"allOf": [*schema.get("allOf", []), {keyword: bound}]}
        return schema | {keyword: bound}

    def _json_bound(self) -> Any:
        if self.name == "pattern":
            return self.bound
        if not isinstance(self.bound, int | float | Decimal) or not math.isfinite(self.bound):
            raise self._inexpressible("a number")
        if isinstance(self.bound, Decimal):
            return int(self.bound) if self.bound == int(self.bound) else float(self.bound)
        return self.bound

    def _inexpressible(self, subject: str) -> DefinitionError:
        return inexpressible(f"{self.name}={self.bound!r} on {subject}")


def inexpressible(rule: str) -> DefinitionError:
    return DefinitionError(
        f"the rule {rule} cannot be expressed in JSON Schema; check it in the tool, and raise ToolError"
    )


def constrain(inner: Converter, rules: Sequence[Rule], reading: bool) -> Converter:
    if not rules:
        return inner
    schema = inner.schema
    for rule in rules:
        schema = rule.added_to(schema)

    def convert(value: object) -> object:
        converted = inner.convert(value)
        for rule in rules:
            rule.check(converted if reading else value)
        return converted

    return Converter(schema, convert)
