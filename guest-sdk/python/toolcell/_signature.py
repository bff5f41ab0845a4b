"""What a tool and a provider have in common: a function that is called with JSON and the context."""

import dis
import importlib
import inspect
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any, get_args, get_origin

from . import _docstring
from ._checks import Mismatch
from ._context import Context
from ._convert import Converters
from ._declare import Declaration
from ._errors import DefinitionError, ToolError
from ._members import Member

NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")


class Signature:
    def __init__(self, declaration: Declaration) -> None:
        function = self._function = declaration.function
        _check_kind(declaration)
        converters = Converters(reading=True)
        hints = converters.hints(function)
        parameters = inspect.signature(function).parameters.values()
        members = [_member(it, hints, declaration.is_lenient) for it in parameters]
        self.context_names = [it.name for it in members if Context in parts(it.annotation)]
        self.members = [it for it in members if it.name not in self.context_names]
        if declaration.is_lenient:
            _check_use_of_context(inspect.unwrap(function), self.context_names)
        self.result = hints.get("return", Any)

        text, descriptions = _docstring.parse(function.__doc__)
        self.description = declaration.description or text
        try:
            record = converters.record(self.members, descriptions)
        except DefinitionError as error:
            raise DefinitionError(f"the parameter {error}") from None
        if not declaration.is_lenient and (unknown := descriptions.keys() - {it.name for it in members}):
            raise DefinitionError(f"its docstring describes '{min(unknown)}', which is no parameter")
        self.schema = converters.definitions.added_to(record.schema)
        self.has_decimals, self._read = converters.has_decimals, record.convert
        if any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function)))):
            # This brings asyncio into the snapshot, so that no call spends time on importing it.
            _runner()

    def call(self, context: Context, arguments: object) -> Any:
        try:
            keywords = self._read(arguments)
        except Mismatch as error:
            raise ToolError(f"the arguments were refused{error.located()}", fields=error.fields) from None
        result = self._function(**keywords, **dict.fromkeys(self.context_names, context))
        return _runner()(result) if hasattr(type(result), "__await__") else result


def parts(annotation: Any) -> Iterator[Any]:
    """Yields a type, and all the types and notes that are written inside it."""
    yield get_origin(annotation) or annotation
    for argument in get_args(annotation):
        yield from parts(argument)


def require_description(declaration: Declaration, signature: Signature) -> None:
    if not (signature.description or declaration.is_lenient):
        raise DefinitionError("it needs a docstring, which is the description that a model reads")


def _runner() -> Callable[[Any], Any]:
    run: Callable[[Any], Any] = importlib.import_module("._coroutines", __package__).run
    return run


def _check_kind(declaration: Declaration) -> None:
    if not isinstance(declaration.name, str) or not NAME.fullmatch(declaration.name):
        raise DefinitionError("a name has 1 to 128 ASCII letters, digits, '_' and '-'")
    if inspect.isgeneratorfunction(declaration.function) or inspect.isasyncgenfunction(declaration.function):
        raise DefinitionError("it cannot yield; return a list")


def _check_use_of_context(function: Callable[..., Any], names: list[str]) -> None:
    """Refuses FastMCP's `ctx.sample(...)` and the like in the build, rather than in a call."""
    for load, access in itertools.pairwise(dis.get_instructions(function) if names else ()):
        # Newer Pythons join two steps on variables into one instruction.
        variable = load.argval[-1] if load.opname.count("FAST") == 2 else load.argval
        is_context = load.opname != "LOAD_CONST" and variable in names
        # FastMCP's `log` is awaited, and ours is not.
        is_missing = access.argval == "log" or not hasattr(Context, str(access.argval))
        if is_context and access.opname in ("LOAD_ATTR", "LOAD_METHOD") and is_missing:
            raise DefinitionError(
                f"{variable}.{access.argval} is not supported; of FastMCP's context there are "
                "debug, info, warning, error and report_progress"
            )


def _member(parameter: inspect.Parameter, hints: dict[str, Any], is_lenient: bool) -> Member:
    name = parameter.name
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise DefinitionError(f"'{name}' cannot be passed by name; write parameters without *, ** or /")
    if name not in hints and not is_lenient:
        example = "Context" if name in ("context", "ctx") else "str"
        raise DefinitionError(f"the parameter '{name}' has no type; give it one, as in `{name}: {example}`")
    return Member(name, hints.get(name, Any), parameter.default is parameter.empty, parameter.default)
