"""Makes tools of Python functions. Types become schemas as they do in a plugin, since the plugins' SDK does that."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, ParamSpec, TypeVar, overload

from ._errors import ToolError
from ._values import Call

Function = Callable[..., Any]
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Tool(Generic[Parameters, Result]):
    """A function of yours that models, plugins and scripts can call. `tool` makes one, and it can still be called."""

    function: Callable[Parameters, Result]
    _description: dict[str, Any]
    _keywords: Callable[[Call, str], dict[str, Any]]
    _result: Callable[[Any], Any]

    def __call__(self, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        return self.function(*arguments, **keywords)


@overload
def tool(function: Callable[Parameters, Result], /) -> Tool[Parameters, Result]: ...
@overload
def tool(
    plugin: str = "host",
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    read_only: bool = False,
    destructive: bool = False,
    idempotent: bool = False,
    needs_approval: bool = False,
    timeout: float | None = None,
) -> Callable[[Callable[Parameters, Result]], Tool[Parameters, Result]]: ...
def tool(
    plugin: str | Function = "host",
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    read_only: bool = False,
    destructive: bool = False,
    idempotent: bool = False,
    needs_approval: bool = False,
    timeout: float | None = None,
) -> Tool[..., Any] | Callable[[Function], Tool[..., Any]]:
    """Makes a function the tool `PLUGIN__NAME`, which runs in your process.

    The docstring is the description, and the types are the schema unless `parameters` gives one. A parameter of the
    type `Call` gets the call.
    """

    def declare(function: Function) -> Tool[..., Any]:
        from ._sdk._errors import DefinitionError

        operation = name or _underlying(function).__name__
        try:
            signature = _Signature(function, parameters)
        except DefinitionError as error:
            raise TypeError(f"'{operation}' cannot be a tool: {error}") from None
        described = {
            "plugin": plugin if isinstance(plugin, str) else "host",
            "name": operation,
            "description": description or signature.description,
            "parameters": signature.parameters,
            "result": signature.result,
            "hints": {"read_only": read_only, "destructive": destructive, "idempotent": idempotent},
            "needs_approval": needs_approval,
            "timeout": timeout,
        }
        return Tool(function, described, signature.keywords, signature.write)

    return declare if isinstance(plugin, str) else declare(plugin)


def _underlying(function: Any) -> Any:
    """The function that has the name, the docstring and the types of a partial or of a callable object."""
    if isinstance(function, partial):
        return _underlying(function.func)
    return function if inspect.isroutine(function) else function.__call__


class _Signature:
    """A function's schemas and conversions. The SDK is imported late, since most programs have no use for it."""

    def __init__(self, function: Function, schema: Mapping[str, Any] | None) -> None:
        from ._sdk import _convert, _docstring, _errors, _formats, _signature

        reading, writing = _convert.Converters(reading=True), _convert.Converters(reading=False)
        underlying = _underlying(function)
        hints = reading.hints(underlying)
        writing.hints(underlying)
        declared = dict(
            inspect.signature(function, follow_wrapped=not isinstance(function, partial)).parameters
        )
        if list(declared)[:1] == ["self"]:
            raise _errors.DefinitionError("it is a method of no object. Write `tool(...)(instance.method)`.")
        if not isinstance(schema, Mapping | None):
            raise _errors.DefinitionError(
                "`parameters` takes a JSON Schema, such as `Model.model_json_schema()`"
            )
        # A caller must not replace what a partial has bound, such as a key.
        self._unlisted = set(function.keywords if isinstance(function, partial) else ())
        if schema and "properties" in schema:
            self._unlisted |= declared.keys() - schema["properties"].keys()
        # `Call | None` counts too. As an ordinary parameter, it would let a caller name any tenant and user.
        self._call_names = [name for name in declared if Call in _signature.parts(hints.get(name))]
        self.description, descriptions = _docstring.parse(underlying.__doc__)
        self.parameters = schema
        self._read: Callable[[Any], Any] = dict
        if schema is None:
            given = [it for it in declared.values() if it.name not in {*self._call_names, *self._unlisted}]
            record = reading.record(
                [_signature._member(it, hints, is_lenient=True) for it in given], descriptions
            )
            self.parameters, self._read = reading.definitions.added_to(record.schema), record.convert
        result = writing.of(hints.get("return", Any))
        self.result = writing.definitions.added_to(result.schema) if result.schema else None
        self.write = result.convert
        self._parse_float = _formats.WrittenFloat if reading.has_decimals else None

    def keywords(self, call: Call, arguments: str) -> dict[str, Any]:
        from ._sdk._checks import Mismatch

        try:
            keywords: dict[str, Any] = self._read(json.loads(arguments, parse_float=self._parse_float))
        except Mismatch as error:
            raise ToolError(f"the arguments were refused{error.located()}") from None
        if unlisted := self._unlisted & keywords.keys():
            raise ToolError(f"the arguments were refused: there is no parameter '{min(unlisted)}'")
        return keywords | dict.fromkeys(self._call_names, call)
