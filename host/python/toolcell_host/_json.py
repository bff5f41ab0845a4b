"""JSON text, on its way to the runtime and back. Python's `json` keeps the digits of integers."""

import json
from typing import Any

from ._errors import ToolError

_STANDARD: Any = json
# `json.dumps` builds this encoder anew each time, and that and `json.loads` would take longer than a call.
_pieces = _STANDARD.encoder.c_make_encoder(
    None, json.JSONEncoder().default, _STANDARD.encoder.encode_basestring, None, ":", ",", False, False, False
)
_scan = _STANDARD.JSONDecoder().scan_once


def dumps(value: object) -> str:
    """Encodes any value that a plugin in Python may return."""
    try:
        text = "".join(_pieces(value, 0))
    except TypeError:
        from ._sdk import _json

        return _json.dumps(value)
    return text if text.isascii() else _well_formed(text)


def arguments_text(arguments: object) -> str:
    """Text is taken for JSON, as a model wrote it."""
    if isinstance(arguments, str):
        return _well_formed(arguments)
    try:
        return "" if arguments is None else dumps(arguments)
    except (TypeError, ValueError, RecursionError) as error:
        raise ToolError(f"the arguments are not JSON: {error}", kind="invalid_arguments") from None


def loads(text: str) -> Any:
    """Decodes JSON that the runtime has checked, and that starts with no space."""
    try:
        return _scan(text, 0)[0]
    except (ValueError, RecursionError) as error:
        raise ToolError(f"Python cannot read the result: {error}", kind="output") from None


def _well_formed(text: str) -> str:
    """Escapes lone surrogates, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()
