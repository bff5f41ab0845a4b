"""JSON text, as the host takes it."""

import base64
import dataclasses
import enum
import json
from collections import abc, deque
from typing import Any

from . import _formats
from ._checks import Mismatch, in_order


def _simplify(value: Any) -> object:
    if isinstance(value, type):
        raise TypeError(f"the class {value.__name__} has no form in JSON")
    if hasattr(value, "__pydantic_serializer__"):
        return value.__pydantic_serializer__.to_python(value, mode="json", by_alias=True)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "__custom_root_type__"):
        # This is a model of pydantic 1.
        fields = json.loads(value.json(by_alias=True)) if value.__config__.json_encoders else None
        return fields or (value.__root__ if value.__custom_root_type__ else value.dict(by_alias=True))
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, abc.Set):
        return in_order(value)
    if isinstance(value, abc.Mapping):
        return dict(value)
    if isinstance(value, deque | range | abc.ValuesView):
        return list(value)
    if form := _formats.find(type(value)):
        try:
            return form.show(value)
        except Mismatch as error:
            raise ValueError(str(error)) from None
    raise TypeError(f"a value of type {type(value).__name__} has no form in JSON")


def _simplify_all(value: object) -> object:
    if isinstance(value, dict):
        return {_simplify_all(key): _simplify_all(it) for key, it in value.items()}
    if isinstance(value, list | tuple):
        return tuple(map(_simplify_all, value))
    return value if isinstance(value, str | int | float | None) else _simplify_all(_simplify(value))


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_simplify)


def dumps(value: object) -> str:
    """Encodes any value that a tool may return. NaN and the infinities raise `ValueError`."""
    try:
        return well_formed(_ENCODER.encode(value))
    except TypeError:
        # The encoder does not ask `_simplify` about keys, such as dates.
        return well_formed(_ENCODER.encode(_simplify_all(value)))


def plain(value: object) -> Any:
    """Returns a value as `json.loads` would give it."""
    return json.loads(dumps(value))


def well_formed(text: str) -> str:
    """Escapes lone surrogates, on which the bindings would trap."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
