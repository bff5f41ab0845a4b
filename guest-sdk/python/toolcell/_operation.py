"""One tool: its descriptor, and the JSON on either side of its function."""

import json
from typing import Any

from . import _json, _media
from ._checks import Mismatch
from ._context import Context
from ._convert import Converters
from ._declare import Declaration
from ._errors import DefinitionError, ToolError
from ._formats import WrittenFloat
from ._signature import Signature, parts, require_description


class Operation:
    def __init__(self, declaration: Declaration) -> None:
        signature = self.signature = Signature(declaration)
        attaches = any(it in (_media.Image, _media.Audio) for it in parts(signature.result))
        converters = Converters(reading=False)
        converters.hints(declaration.function)
        try:
            result = converters.of(Any if attaches else signature.result)
        except DefinitionError as error:
            raise DefinitionError(f"the result: {error}") from None
        require_description(declaration, signature)
        self._decoder = json.JSONDecoder(parse_float=WrittenFloat if signature.has_decimals else None)
        self._write = result.convert
        self.descriptor = {
            "name": declaration.name,
            "description": signature.description,
            "parameters": signature.schema,
            **({"result": converters.definitions.added_to(result.schema)} if result.schema else {}),
            **({"attaches": True} if attaches else {}),
            **declaration.options,
        }

    def run(self, context: Context, arguments: str) -> str:
        # The host has checked the text, and `loads` would search it for spaces twice.
        given, _ = self._decoder.raw_decode(arguments.lstrip())
        result = _media.attach_from(self.signature.call(context, given), context)
        try:
            return _json.dumps(self._write(result))
        except Mismatch as error:
            raise ToolError(f"the result does not fit its type{error.located()}") from None
        except (TypeError, ValueError) as error:
            raise ToolError(f"the result is not JSON: {error}") from None
