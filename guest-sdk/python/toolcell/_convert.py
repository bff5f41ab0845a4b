"""Turns a type into its JSON Schema and a function that converts its values. This runs once, at import."""

import contextlib
import dataclasses
import enum
import inspect
import sys
import types
import typing
from collections import abc
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Annotated, Any, Literal, get_args, get_origin

from . import _checks, _docstring, _formats, _json, _members, _pydantic1, _pydantic2, _rules
from ._errors import DefinitionError
from ._members import NO_DEFAULT, Member
from ._notes import Notes, annotated
from ._schema import REFERENCE, Converter, Definitions, JsonSchema

_SUPPORTED = (
    "str, int, float, bool, None, bytes, a date or time, UUID, Decimal, Path, list, tuple, set, dict, a union, "
    "a Literal, an Enum, a dataclass, a TypedDict, a pydantic model or Any"
)
_JSON_TYPES: dict[type, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
}
_ARRAYS: dict[object, type] = {
    **dict.fromkeys([list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable], list),
    **dict.fromkeys([set, abc.Set, abc.MutableSet], set),
    frozenset: frozenset,
}
# These are matched by name, since they vary by Python version and `typing_extensions` has its own.
_KEY_QUALIFIERS = ("Required", "NotRequired", "ReadOnly")


class Converters:
    """Makes the converters of one schema: from JSON to Python if `reading`, and else from Python to JSON."""

    def __init__(self, reading: bool) -> None:
        self.reading = reading
        self.definitions = Definitions()
        self.has_decimals = False
        self._finished: dict[object, Converter] = {}
        # The named types that are being converted, each with its name in `$defs` once it has met itself.
        self._open: dict[object, str | None] = {}
        # What a reference in a recursive alias, such as `list["Tree"]`, may name.
        self._names: dict[str, Any] = {}

    def hints(self, owner: Any) -> dict[str, Any]:
        """Returns the types that a function or a class declares."""
        module = sys.modules.get(owner.__module__)
        self._names |= getattr(inspect.unwrap(owner), "__globals__", vars(module) if module else {})
        return _members.type_hints(owner)

    def of(self, annotation: Any) -> Converter:
        annotation = type(None) if annotation is None else annotation
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if origin is Annotated:
            return self._annotated(arguments[0], Notes(arguments[1:]))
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
        if isinstance(origin, type) and origin in _ARRAYS:
            return self._array(arguments[0] if arguments else Any, _ARRAYS[origin])
        if origin is tuple:
            return self._tuple(arguments or (Any, ...))
        if origin in (dict, abc.Mapping, abc.MutableMapping):
            return self._mapping(arguments or (Any, Any))
        return self._named(getattr(annotation, "__forward_arg__", annotation))

    def record(self, members: Sequence[Member], descriptions: dict[str, str]) -> Converter:
        """Returns the converter for a dictionary with these members and no others."""
        members = [it.with_fields_applied() for it in members] if self.reading else members
        properties, converts = {}, {}
        for member in members:
            try:
                converter = self.of(member.annotation)
            except DefinitionError as error:
                raise DefinitionError(f"'{member.name}': {error}") from None
            described = {"description": descriptions[member.name]} if member.name in descriptions else {}
            properties[member.key] = converter.schema | described | self._default(member)
            converts[member.key] = converter.convert
        required = [member.key for member in members if member.required]
        schema: JsonSchema = {"type": "object", "properties": properties}
        if required:
            schema["required"] = required
        if self.reading:
            schema["additionalProperties"] = False
        check = _checks.record(converts, required)
        if not any(it.alias or it.make_default for it in members):
            return Converter(schema, check)

        def convert(value: object) -> object:
            given = check(value)
            defaults = {
                it.name: it.make_default() for it in members if it.make_default and it.key not in given
            }
            return defaults | {it.name: given[it.key] for it in members if it.key in given}

        return Converter(schema, convert)

    def documented(self, kind: type, members: Sequence[Member]) -> Converter:
        """Like `record`, with the descriptions in the docstring of a class."""
        text, descriptions = _docstring.parse(vars(kind).get("__doc__"))
        record = self.record(members, descriptions)
        # A dataclass that has no docstring is given its signature as one.
        if not text or text.startswith(f"{kind.__name__}("):
            return record
        return Converter(record.schema | {"description": text}, record.convert)

    def _default(self, member: Member) -> JsonSchema:
        """Returns the `default` keyword, or nothing for a default that JSON cannot show, such as a sentinel."""
        if member.default is not NO_DEFAULT:
            writers = Converters(reading=False)
            writers._names = dict(self._names)
            with contextlib.suppress(_checks.Mismatch, DefinitionError, TypeError, ValueError):
                return {"default": _json.plain(writers.of(member.annotation).convert(member.default))}
        return {}

    def _annotated(self, annotation: Any, notes: Notes) -> Converter:
        if notes.needs_pydantic:
            whole = annotated(annotation, *notes.constraints)
            inner = _pydantic2.converter(whole, self.reading, self.definitions)
        elif notes.unknown:
            raise _rules.inexpressible(notes.unknown[0])
        else:
            inner = _rules.constrain(self.of(annotation), notes.rules, self.reading)
        return Converter(inner.schema | notes.keywords, inner.convert)

    def _scalar(self, kind: type) -> Converter:
        if kind is bytes:
            schema = {"type": "string", "contentEncoding": "base64"}
            return Converter(schema, _checks.read_bytes if self.reading else _checks.write_bytes)
        numbers: dict[type, _checks.Convert] = {
            int: _checks.read_int if self.reading else _checks.write_int,
            float: _checks.finite_float,
        }
        return Converter({"type": _JSON_TYPES[kind]}, numbers.get(kind) or _checks.instance_of(kind))

    def _formatted(self, kind: type, form: _formats.Format) -> Converter:
        schema: JsonSchema = {"type": "string", "format": form.name}
        if not self.reading:
            return Converter(schema, form.write)
        if form.kind is Decimal:
            self.has_decimals = True
            schema = {"anyOf": [{"type": "number"}, schema]}
        return Converter(schema, partial(form.read, kind))

    def _union(self, arguments: Sequence[Any]) -> Converter:
        options = [(argument, self.of(argument)) for argument in arguments]
        schema = {"anyOf": [it.schema for _, it in options]}
        # A float would round an integer that a later option can hold exactly.
        options.sort(key=lambda option: option[1].schema.get("type") == "number")
        if not any("properties" in it.schema for _, it in options):
            return Converter(schema, _checks.first_fit([it.convert for _, it in options]))

        def convert(value: object) -> object:
            in_turn = sorted(options, key=lambda option: _loss(value, *option))
            return _checks.first_fit([it.convert for _, it in in_turn])(value)

        return Converter(schema, convert)

    def _choice(self, choices: Sequence[object]) -> Converter:
        values = [it.value if isinstance(it, enum.Enum) else it for it in choices]
        kinds = {_JSON_TYPES.get(type(value)) for value in values}
        if not kinds or None in kinds:
            raise DefinitionError("a Literal or an Enum needs values of str, int, float, bool or None")
        schema: JsonSchema = {"type": kinds.pop()} if len(kinds) == 1 else {}
        # A result may be a member's value, as a model with `use_enum_values` holds it.
        sources, targets = (values, choices) if self.reading else ([*choices, *values], values * 2)
        return Converter(schema | {"enum": values}, _checks.choice(list(zip(sources, targets, strict=True))))

    def _array(self, annotation: Any, collect: type) -> Converter:
        item = self.of(annotation)
        schema: JsonSchema = {"type": "array", "items": item.schema}
        if collect in (list, tuple):
            return Converter(schema, _checks.array(item.convert, collect))
        convert = _checks.read_set(item.convert, collect) if self.reading else _checks.write_set(item.convert)
        return Converter(schema | {"uniqueItems": True}, convert)

    def _tuple(self, arguments: Sequence[Any]) -> Converter:
        if arguments[-1] is ...:
            return self._array(arguments[0], tuple)
        items = [self.of(argument) for argument in arguments]
        schema = {"type": "array", "prefixItems": [it.schema for it in items]}
        length = {"minItems": len(items), "maxItems": len(items)}
        return Converter(schema | length, _checks.fixed_array([it.convert for it in items]))

    def _mapping(self, arguments: Sequence[Any]) -> Converter:
        if len(arguments) != 2:
            raise DefinitionError("a dict has a type for its keys and one for its values: dict[str, T]")
        key, item = self.of(arguments[0]), self.of(arguments[1])
        schema = {"type": "object", "additionalProperties": item.schema}
        if key.schema.get("type") == "integer":
            key = Converter({"pattern": "^-?[0-9]+$"}, _checks.integer_key(key.convert, self.reading))
        elif key.schema and key.schema.get("type") != "string":
            raise DefinitionError("the keys of a JSON object are text, so write dict[str, T] or dict[int, T]")
        if key.schema.keys() - {"type"}:
            schema["propertyNames"] = key.schema
        return Converter(schema, _checks.mapping(key.convert, item.convert))

    def _named(self, annotation: Any) -> Converter:
        """Converts a class, an alias or a reference by name, which alone can contain themselves."""
        if not isinstance(annotation, abc.Hashable):
            raise DefinitionError(f"{annotation} is not a type; use {_SUPPORTED}")
        if annotation in self._open:
            name = self._open[annotation] or self.definitions.reserve(
                getattr(annotation, "__name__", str(annotation))
            )
            self._open[annotation] = name
            return Converter({"$ref": REFERENCE + name}, lambda it: self._finished[annotation].convert(it))
        if annotation not in self._finished:
            self._open[annotation] = None
            self._finished[annotation] = self._definition(annotation)
            if defined := self._open.pop(annotation):
                self.definitions.schemas[defined] = self._finished[annotation].schema
        return self._finished[annotation]

    def _definition(self, annotation: Any) -> Converter:
        if isinstance(annotation, str):
            holder = types.SimpleNamespace(__name__=annotation, __annotations__={"it": annotation})
            return self.of(_members.type_hints(holder, self._names)["it"])
        if isinstance(annotation, typing.NewType):
            return self.of(annotation.__supertype__)
        if type(annotation).__name__ == "TypeAliasType":
            self._names[annotation.__name__] = annotation
            return self.of(annotation.__value__)
        if _pydantic2.handles(annotation):
            return _pydantic2.converter(annotation, self.reading, self.definitions)
        if dataclasses.is_dataclass(annotation) and isinstance(annotation, type):
            return self._dataclass(annotation)
        if _pydantic1.handles(annotation):
            return _pydantic1.converter(annotation, self)
        if get_origin(annotation) is not None or not isinstance(annotation, type):
            raise DefinitionError(f"{annotation} is not supported; use {_SUPPORTED}")
        if issubclass(annotation, enum.Enum):
            return self._choice(list(annotation))
        if form := _formats.find(annotation):
            return self._formatted(annotation, form)
        if issubclass(annotation, tuple) and hasattr(annotation, "_fields"):
            return self._named_tuple(annotation)
        if hasattr(annotation, "__required_keys__"):
            return self.documented(annotation, _members.of_typed_dict(annotation, self.hints(annotation)))
        raise DefinitionError(f"{annotation.__name__} is not supported; use {_SUPPORTED}")

    def _named_tuple(self, kind: Any) -> Converter:
        hints = self.hints(kind)
        items = self._tuple([hints.get(name, Any) for name in kind._fields])
        return Converter(items.schema, lambda value: kind(*items.convert(value)))

    def _dataclass(self, kind: Any) -> Converter:
        hints, fields = self.hints(kind), dataclasses.fields(kind)
        if self.reading:
            read = self.documented(kind, _members.of_dataclass(kind, hints))
            return Converter(read.schema, _checks.constructed(kind, read.convert))
        names, check = [it.name for it in fields], _checks.instance_of(kind)
        write = self.documented(kind, [Member(name, hints[name], required=True) for name in names])

        def convert(value: object) -> object:
            check(value)
            return write.convert({name: getattr(value, name) for name in names})

        return Converter(write.schema, convert)


def _loss(value: object, kind: object, option: Converter) -> int:
    """How much of a value an option of a union would drop: unknown keys, or the fields of a subclass."""
    if "properties" not in option.schema:
        return 0
    if isinstance(value, dict):
        return len(value.keys() - option.schema["properties"].keys())
    return int(type(value) is not kind)
