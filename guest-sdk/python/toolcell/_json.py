"""JSON text, as the host takes it."""

import base64
import dataclasses
import enum
import json
from decimal import Decimal


def _simplify(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, Decimal):
        return format(value, "f")
    raise TypeError(f"a value of type {type(value).__name__} has no form in JSON")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_simplify)


def dumps(value: object) -> str:
    """Encodes JSON, with dataclasses, enums, bytes and decimals too. NaN and the infinities raise `ValueError`."""
    return well_formed(_ENCODER.encode(value))


def well_formed(text: str) -> str:
    """Escapes lone surrogates, on which the bindings would trap."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
