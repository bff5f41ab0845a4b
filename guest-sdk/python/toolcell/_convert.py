"""Turns a type into its JSON Schema and a function that converts its values. This runs once, at import."""

import collections.abc
import contextlib
import dataclasses
import enum
import json
import types
import typing
from collections.abc import Sequence
from dataclasses import MISSING, dataclass
from typing import Annotated, Any, Literal, get_args, get_origin

from . import _checks, _docstring, _json
from ._errors import DefinitionError

_SUPPORTED = (
    "str, int, float, bool, None, bytes, list, tuple, dict[str, T], a union, a Literal, an Enum, "
    "a dataclass, a TypedDict or Any"
)
_JSON_TYPES: dict[type, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
}
# These are matched by name, since they vary by Python version and `typing_extensions` has its own.
_KEY_QUALIFIERS = ("Required", "NotRequired", "ReadOnly")


class Schema:
    """Further keywords of JSON Schema, which the host checks: `Annotated[int, Schema(minimum=1)]`."""

    def __init__(self, **keywords: object) -> None:
        self.keywords = keywords


@dataclass(frozen=True)
class Converter:
    schema: dict[str, Any]
    convert: _checks.Convert


@dataclass(frozen=True)
class Member:
    """A parameter of a function, or a field of a class. Its default may be `MISSING`."""

    name: str
    annotation: Any
    required: bool
    default: object


def type_hints(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise DefinitionError(
            f"the types of '{owner.__name__}' cannot be read ({error}); "
            "define or import each at the top level of its module"
        ) from None


@dataclass(frozen=True)
class Converters:
    """Makes converters from JSON to Python if `reading`, and else from Python to JSON."""

    reading: bool
    enclosing: tuple[object, ...] = ()

    def of(self, annotation: Any) -> Converter:
        annotation = type(None) if annotation is None else annotation
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if origin is Annotated:
            return self._annotated(arguments[0], arguments[1:])
        if getattr(origin, "_name", None) in _KEY_QUALIFIERS:
            return self.of(arguments[0])
        if origin in (Any, object):
            return Converter({}, _checks.anything)
        if origin in (str, int, float, bool, type(None), bytes):
            return self._scalar(origin)
        if origin in (typing.Union, types.UnionType):
            return self._union(arguments)
        if origin is Literal:
            return self._choice(arguments)
        if origin in (list, collections.abc.Sequence):
            return self._array(arguments[0] if arguments else Any, list)
        if origin is tuple:
            return self._tuple(arguments or (Any, ...))
        if origin in (dict, collections.abc.Mapping):
            return self._mapping(arguments or (str, Any))
        return self._named(annotation)

    def record(self, members: Sequence[Member], descriptions: dict[str, str]) -> Converter:
        """Returns the converter for a dictionary with these members and no others."""
        properties, converts = {}, {}
        for member in members:
            try:
                converter = self.of(member.annotation)
            except DefinitionError as error:
                raise DefinitionError(f"'{member.name}': {error}") from None
            described = {"description": descriptions[member.name]} if member.name in descriptions else {}
            properties[member.name] = converter.schema | described | _default(member)
            converts[member.name] = converter.convert
        required = [member.name for member in members if member.required]
        schema: dict[str, Any] = {"type": "object", "properties": properties}
        if required:
            schema["required"] = required
        if self.reading:
            schema["additionalProperties"] = False
        return Converter(schema, _checks.record(converts, required))

    def _annotated(self, annotation: Any, notes: Sequence[object]) -> Converter:
        inner = self.of(annotation)
        schema = dict(inner.schema)
        for note in notes:
            if isinstance(note, str):
                schema["description"] = note
            elif isinstance(note, Schema):
                schema |= note.keywords
        return Converter(schema, inner.convert)

    def _scalar(self, kind: type) -> Converter:
        if kind is bytes:
            schema = {"type": "string", "contentEncoding": "base64"}
            return Converter(schema, _checks.read_bytes if self.reading else _checks.write_bytes)
        numbers: dict[type, _checks.Convert] = {
            int: _checks.read_int if self.reading else _checks.write_int,
            float: _checks.finite_float,
        }
        return Converter({"type": _JSON_TYPES[kind]}, numbers.get(kind) or _checks.instance_of(kind))

    def _union(self, arguments: Sequence[Any]) -> Converter:
        options = [self.of(argument) for argument in arguments]
        # A float would round an integer that a later option can hold exactly.
        in_turn = sorted((it.convert for it in options), key=lambda it: it is _checks.finite_float)
        return Converter({"anyOf": [it.schema for it in options]}, _checks.first_fit(in_turn))

    def _choice(self, choices: Sequence[object]) -> Converter:
        values = [it.value if isinstance(it, enum.Enum) else it for it in choices]
        kinds = {_JSON_TYPES.get(type(value)) for value in values}
        if not kinds or None in kinds:
            raise DefinitionError("a Literal or an Enum needs values of str, int, float, bool or None")
        schema: dict[str, Any] = {"type": kinds.pop()} if len(kinds) == 1 else {}
        pairs = zip(values, choices, strict=True) if self.reading else zip(choices, values, strict=True)
        return Converter(schema | {"enum": values}, _checks.choice(list(pairs)))

    def _array(self, annotation: Any, collect: type[list[Any] | tuple[Any, ...]]) -> Converter:
        item = self.of(annotation)
        return Converter({"type": "array", "items": item.schema}, _checks.array(item.convert, collect))

    def _tuple(self, arguments: Sequence[Any]) -> Converter:
        if arguments[-1] is ...:
            return self._array(arguments[0], tuple)
        items = [self.of(argument) for argument in arguments]
        schema = {"type": "array", "prefixItems": [it.schema for it in items]}
        length = {"minItems": len(items), "maxItems": len(items)}
        return Converter(schema | length, _checks.fixed_array([it.convert for it in items]))

    def _mapping(self, arguments: Sequence[Any]) -> Converter:
        if len(arguments) != 2 or arguments[0] is not str:
            raise DefinitionError("the keys of a JSON object are text, so write dict[str, T]")
        item = self.of(arguments[1])
        schema = {"type": "object", "additionalProperties": item.schema}
        return Converter(schema, _checks.mapping(item.convert))

    def _named(self, annotation: Any) -> Converter:
        """Converts a class, an alias or a `NewType`, which are the only types that can contain themselves."""
        # `get_type_hints` leaves a reference unresolved only where it would recurse.
        if annotation in self.enclosing or isinstance(annotation, typing.ForwardRef):
            name = getattr(annotation, "__forward_arg__", None) or annotation.__name__
            raise DefinitionError(f"{name} contains itself; flatten it, or use Any for the inner part")
        inner = Converters(self.reading, (*self.enclosing, annotation))
        if isinstance(annotation, typing.NewType):
            return inner.of(annotation.__supertype__)
        if type(annotation).__name__ == "TypeAliasType":
            return inner.of(annotation.__value__)
        if get_origin(annotation) is not None or not isinstance(annotation, type):
            raise DefinitionError(f"{annotation} is not supported; use {_SUPPORTED}")
        if issubclass(annotation, enum.Enum):
            return self._choice(list(annotation))
        if dataclasses.is_dataclass(annotation):
            return inner._dataclass(annotation)
        if hasattr(annotation, "__required_keys__"):
            hints = type_hints(annotation).items()
            members = [Member(it, hint, _is_required(annotation, it, hint), MISSING) for it, hint in hints]
            return inner._documented(annotation, members)
        raise DefinitionError(f"{annotation.__name__} is not supported; use {_SUPPORTED}")

    def _dataclass(self, kind: Any) -> Converter:
        hints, fields = type_hints(kind), dataclasses.fields(kind)
        if self.reading:
            if any(isinstance(hint, dataclasses.InitVar) for hint in hints.values()):
                raise DefinitionError(f"{kind.__name__} has an InitVar; make that a field")
            members = [
                Member(it.name, hints[it.name], it.default is it.default_factory is MISSING, it.default)
                for it in fields
                if it.init
            ]
            read = self._documented(kind, members)
            return Converter(read.schema, lambda value: kind(**read.convert(value)))
        names, check = [it.name for it in fields], _checks.instance_of(kind)
        write = self._documented(kind, [Member(name, hints[name], True, MISSING) for name in names])

        def convert(value: object) -> object:
            check(value)
            return write.convert({name: getattr(value, name) for name in names})

        return Converter(write.schema, convert)

    def _documented(self, kind: type, members: Sequence[Member]) -> Converter:
        text, descriptions = _docstring.parse(vars(kind).get("__doc__"))
        record = self.record(members, descriptions)
        # A dataclass that has no docstring is given its signature as one.
        if not text or text.startswith(f"{kind.__name__}("):
            return record
        return Converter(record.schema | {"description": text}, record.convert)


def _default(member: Member) -> dict[str, Any]:
    """Returns the `default` keyword, or nothing for a default that JSON cannot show, such as a sentinel."""
    if member.default is not MISSING:
        with contextlib.suppress(_checks.Mismatch, TypeError, ValueError):
            value = Converters(reading=False).of(member.annotation).convert(member.default)
            return {"default": json.loads(_json.dumps(value))}
    return {}


def _is_required(typed_dict: Any, name: str, hint: Any) -> bool:
    """`__required_keys__` alone is wrong where annotations are kept as text."""
    while (origin := get_origin(hint)) is Annotated or getattr(origin, "_name", None) == "ReadOnly":
        hint = get_args(hint)[0]
    qualifier = getattr(origin, "_name", None)
    return qualifier == "Required" or (qualifier != "NotRequired" and name in typed_dict.__required_keys__)
