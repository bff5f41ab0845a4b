"""One context provider: its descriptor, and its text for a request."""

import base64
import contextlib
import json
import re
from typing import Any

from . import _json
from ._context import Context
from ._declare import Declaration
from ._errors import DefinitionError, ToolError
from ._schema import JsonSchema, Schema
from ._signature import Signature, parts, require_description


class Provider:
    def __init__(self, declaration: Declaration) -> None:
        signature = self.signature = Signature(declaration)
        require_description(declaration, signature)
        _check_parameters(signature, declaration.options)
        self._is_binary = signature.result is bytes
        self.descriptor = {
            "name": declaration.name,
            "description": signature.description,
            "binary": self._is_binary,
            **declaration.options,
        }

    def run(self, context: Context, request: str) -> str:
        schemas = self.signature.schema["properties"]
        given = {key: _typed(it, schemas[key]) for key, it in json.loads(request).items() if key in schemas}
        content = self.signature.call(context, given)
        if isinstance(content, bytes) != self._is_binary:
            raise ToolError("a provider returns bytes if its return type is `bytes`, and only then")
        if isinstance(content, bytes):
            return base64.b64encode(content).decode()
        return _json.well_formed(content) if isinstance(content, str) else _json.dumps(content)


def _check_parameters(signature: Signature, options: dict[str, Any]) -> None:
    required = signature.schema.get("required", [])
    if options.get("global") and required:
        raise DefinitionError(
            f"a global provider is read without a request, so give '{required[0]}' a default"
        )
    if "uri" in options:
        in_uri = re.findall(r"\{(.*?)\}", options["uri"])
        if unknown := [it for it in in_uri if it not in signature.schema["properties"]]:
            raise DefinitionError(f"its URI has {{{unknown[0]}}}, which is not the name of a parameter")
        if missing := [it for it in required if it not in in_uri]:
            raise DefinitionError(
                f"its URI has no {{{missing[0]}}}; add that, or give the parameter a default"
            )
    for member in signature.members:
        if any(isinstance(it, Schema) for it in parts(member.annotation)):
            raise DefinitionError(
                f"the parameter '{member.name}': the host checks no Schema of a provider; "
                "use annotated_types or pydantic's Field, or check it in the function"
            )


def _typed(value: object, schema: JsonSchema) -> object:
    """The parts of a URI are text, so a parameter of another type reads its part as JSON."""
    if isinstance(value, str) and all(
        it.get("type", "string") != "string" for it in schema.get("anyOf", [schema])
    ):
        with contextlib.suppress(ValueError):
            return json.loads(value)
    return value
