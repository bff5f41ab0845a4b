"""One tool: its signature as schemas, and the JSON on either side of its function."""

import inspect
import json
import re
from dataclasses import MISSING
from typing import Any

from . import _docstring, _json
from ._checks import Mismatch
from ._context import Context
from ._convert import Converters, Member, type_hints
from ._declare import Declaration
from ._errors import DefinitionError, ToolError

_NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")


class Operation:
    def __init__(self, declaration: Declaration) -> None:
        function = self._function = declaration.function
        _check_kind(declaration)
        hints = type_hints(function)
        members = [_member(it, hints) for it in inspect.signature(function).parameters.values()]
        self._context_names = [it.name for it in members if it.annotation is Context]
        description, descriptions = _docstring.parse(function.__doc__)
        if unknown := descriptions.keys() - {it.name for it in members}:
            raise DefinitionError(f"its docstring describes '{min(unknown)}', which is no parameter")
        arguments = [it for it in members if it.annotation is not Context]
        try:
            parameters = Converters(reading=True).record(arguments, descriptions)
        except DefinitionError as error:
            raise DefinitionError(f"the parameter {error}") from None
        try:
            result = Converters(reading=False).of(hints.get("return", Any))
        except DefinitionError as error:
            raise DefinitionError(f"the result: {error}") from None
        if not description:
            raise DefinitionError("it needs a docstring, which is the description that a model reads")
        self._read, self._write = parameters.convert, result.convert
        self.descriptor = {
            "name": declaration.name,
            "description": description,
            "parameters": parameters.schema,
            **({"result": result.schema} if result.schema else {}),
            **declaration.hints,
        }

    def run(self, context: Context, arguments: str) -> str:
        try:
            keywords = self._read(json.loads(arguments))
        except Mismatch as error:
            message = f"the arguments were refused{_where(error)}: {error}"
            raise ToolError(message, fields={error.pointer: str(error)}) from None
        for name in self._context_names:
            keywords[name] = context
        result = self._function(**keywords)
        try:
            return _json.dumps(self._write(result))
        except Mismatch as error:
            raise ToolError(f"the result does not fit its type{_where(error)}: {error}") from None
        except (TypeError, ValueError) as error:
            raise ToolError(f"the result is not JSON: {error}") from None


def _check_kind(declaration: Declaration) -> None:
    function = inspect.unwrap(declaration.function)
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise DefinitionError("a tool cannot be async; write a plain def")
    if not isinstance(declaration.name, str) or not _NAME.fullmatch(declaration.name):
        raise DefinitionError("a name has 1 to 128 ASCII letters, digits, '_' and '-'")
    if inspect.isgeneratorfunction(declaration.function):
        raise DefinitionError("a tool cannot yield; return a list")


def _member(parameter: inspect.Parameter, hints: dict[str, Any]) -> Member:
    name = parameter.name
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise DefinitionError(f"'{name}' cannot be passed by name; write parameters without *, ** or /")
    if name not in hints:
        example = "Context" if name in ("context", "ctx") else "str"
        raise DefinitionError(f"the parameter '{name}' has no type; give it one, as in `{name}: {example}`")
    required = parameter.default is parameter.empty
    return Member(name, hints[name], required, MISSING if required else parameter.default)


def _where(error: Mismatch) -> str:
    return f" at {error.pointer}" if error.pointer else ""
