"""The models and types of pydantic 1.10.

The SDK makes a model's schema itself, since that version leaves out `null` and ignores most rules in `Annotated`.
"""

import importlib
import json
import sys
from decimal import Decimal
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any, Optional, get_args, get_origin

from . import _checks, _rules
from ._checks import Mismatch
from ._members import NO_DEFAULT, Member, type_hints
from ._notes import Notes, annotated, is_field
from ._schema import Converter, Schema

if TYPE_CHECKING:
    from ._convert import Converters


def handles(kind: object) -> bool:
    return isinstance(kind, type) and hasattr(kind, "__get_validators__")


def converter(kind: Any, converters: "Converters") -> Converter:
    if hasattr(kind, "__fields__"):
        return _reader(kind, converters) if converters.reading else _writer(kind, converters)
    if hasattr(kind, "item_type"):
        return _collection(kind, converters)
    return _scalar(kind, converters)


def _pydantic(module: str) -> Any:
    is_inside_version_2 = not sys.modules["pydantic"].VERSION.startswith("1.")
    return importlib.import_module(f"pydantic.v1.{module}" if is_inside_version_2 else f"pydantic.{module}")


def _parse(kind: Any, value: object) -> object:
    try:
        if hasattr(kind, "__fields__"):
            return kind.parse_obj(value)
        return _pydantic("tools").parse_obj_as(kind, value)
    except _pydantic("error_wrappers").ValidationError as error:
        raise Mismatch.of_pydantic(error.errors(), value) from None


def _rules_of(kind: Any, **names: str) -> list[_rules.Rule]:
    bounds = {name: getattr(kind, attribute, None) for name, attribute in names.items()}
    return [_rules.Rule(name, bound) for name, bound in bounds.items() if bound is not None]


def _collection(kind: Any, converters: "Converters") -> Converter:
    """Converts a `conlist`, a `conset` or a `confrozenset`."""
    unique = {"uniqueItems": True} if getattr(kind, "unique_items", None) else {}
    plain = converters.of(kind.__origin__[kind.item_type])
    rules = _rules_of(kind, min_length="min_items", max_length="max_items")
    return _rules.constrain(Converter(plain.schema | unique, plain.convert), rules, converters.reading)


def _scalar(kind: Any, converters: "Converters") -> Converter:
    """Converts a type that checks itself, such as `PositiveInt` or `HttpUrl`."""
    plain = Converter({}, _checks.anything)
    if issubclass(kind, Decimal | bytes):
        plain = converters.of(Decimal if issubclass(kind, Decimal) else bytes)
        schema = _rules.constrain(plain, _rules_of(kind, **{it: it for it in _rules.KINDS}), True).schema
    else:
        schema = dict(_pydantic("tools").schema_of(kind))
        del schema["title"]
    if converters.reading:
        return Converter(schema, lambda value: _parse(kind, plain.convert(value)))
    encode = _pydantic("json").pydantic_encoder
    return Converter(schema, lambda value: json.loads(json.dumps(plain.convert(value), default=encode)))


def _members(model: Any, reading: bool) -> list[Member]:
    fields = {name: it for name, it in model.__fields__.items() if reading or not it.field_info.exclude}
    # The annotation of a field has the constrained types that pydantic has made of its `Field(...)`.
    annotations = {name: it.annotation for name, it in fields.items()}
    names = vars(sys.modules[model.__module__]) | {model.__name__: model}
    hints = type_hints(SimpleNamespace(__name__=model.__name__, __annotations__=annotations), names)
    members = []
    for name, field in fields.items():
        hint, *notes = get_args(hints[name]) if get_origin(hints[name]) is Annotated else [hints[name]]
        described = Notes([field.field_info]).keywords
        if "pattern" in field.field_info.extra:
            described["pattern"] = field.field_info.extra["pattern"]
        hint = Optional[hint] if field.allow_none else hint  # noqa: UP045
        annotation = annotated(hint, Schema(**described), *(it for it in notes if not is_field(it)))
        default = field.default if reading and not (field.required or field.default_factory) else NO_DEFAULT
        members.append(Member(field.alias, annotation, field.required is True or not reading, default))
    return members


def _reader(model: Any, converters: "Converters") -> Converter:
    members = _members(model, reading=True)
    if model.__custom_root_type__:
        root = converters.of(members[0].annotation)
        return Converter(root.schema, lambda value: _parse(model, root.convert(value)))
    schema = converters.documented(model, members).schema
    if model.__config__.extra != "forbid":
        del schema["additionalProperties"]
    # A validator with `pre=True` is written for the value as JSON has it.
    converts = {
        member.name: converters.of(member.annotation).convert
        for member, field in zip(members, model.__fields__.values(), strict=True)
        if not (field.pre_validators or model.__pre_root_validators__)
    }
    read = _checks.record(converts, (), others=_checks.anything)
    return Converter(schema, lambda value: _parse(model, read(value)))


def _writer(model: Any, converters: "Converters") -> Converter:
    members = _members(model, reading=False)

    def instance(value: object) -> Any:
        return _checks.instance_of(model)(_parse(model, value) if isinstance(value, dict) else value)

    if model.__config__.json_encoders:
        return Converter({}, lambda value: json.loads(instance(value).json(by_alias=True)))
    if model.__custom_root_type__:
        root = converters.of(members[0].annotation)
        return Converter(root.schema, lambda value: root.convert(instance(value).__root__))
    record = converters.documented(model, members)
    aliases = {name: it.alias for name, it in model.__fields__.items() if not it.field_info.exclude}

    def write(value: object) -> object:
        values = vars(instance(value))
        extra = {name: it for name, it in values.items() if name not in model.__fields__}
        extra = extra if model.__config__.extra == "allow" else {}
        return record.convert({alias: values[name] for name, alias in aliases.items()}) | extra

    return Converter(record.schema, write)
