"""What an author declares. It is read only after the import, when every type that it names exists."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

from ._errors import DefinitionError

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Declaration:
    """A function that is to be a tool or a provider.

    Attributes:
        options: What goes into its descriptor as it is, such as `read_only`.
        description: What replaces the text of its docstring.
        is_lenient: Whether it may lack a docstring and types, as FastMCP allows.
    """

    function: Callable[..., Any]
    name: str
    options: dict[str, Any]
    description: str | None = None
    is_lenient: bool = False


@dataclass
class Declarations:
    tools: list[Declaration] = field(default_factory=list)
    providers: list[Declaration] = field(default_factory=list)
    requests: dict[str, Any] = field(default_factory=dict)


declared = Declarations()


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *,
    name: str | None = None,
    read_only: bool = False,
    destructive: bool = False,
    idempotent: bool = False,
    attaches: bool = False,
    exclusive: bool = False,
) -> Callable[[Function], Function]: ...
def tool(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    read_only: bool = False,
    destructive: bool = False,
    idempotent: bool = False,
    attaches: bool = False,
    exclusive: bool = False,
) -> Function | Callable[[Function], Function]:
    """Makes a function an operation of the plugin, and leaves the function as it is.

    `name` replaces the function's name. While an `exclusive` operation runs, no other call of the plugin runs in
    the same scope. The others are hints for clients. A `read_only` operation that writes may need approval.
    """
    hints = {
        "read_only": read_only,
        "destructive": destructive,
        "idempotent": idempotent,
        "attaches": attaches,
        "exclusive": exclusive,
    }

    def declare(function: Function) -> Function:
        check_function(function, "@tool")
        enabled = {hint: True for hint, holds in hints.items() if holds}
        declared.tools.append(Declaration(function, function.__name__ if name is None else name, enabled))
        return function

    return declare if function is None else declare(function)


@overload
def provider(function: Function, /) -> Function: ...
@overload
def provider(
    *, name: str | None = None, global_: bool = False, uri: str | None = None, media_type: str | None = None
) -> Callable[[Function], Function]: ...
def provider(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    global_: bool = False,
    uri: str | None = None,
    media_type: str | None = None,
) -> Function | Callable[[Function], Function]:
    """Makes a function a context provider, which gives text for a model's prompt.

    The text of a `global_` provider belongs in every prompt. `uri` is the provider's address as an MCP resource,
    in which each `{part}` fills the parameter of that name.
    """
    options = {"global": global_, "uri": uri, "media_type": media_type}

    def declare(function: Function) -> Function:
        check_function(function, "@provider")
        given = {option: value for option, value in options.items() if value}
        declared.providers.append(Declaration(function, function.__name__ if name is None else name, given))
        return function

    return declare if function is None else declare(function)


def check_function(function: object, decorator: str) -> None:
    if isinstance(function, type) or not hasattr(function, "__name__"):
        raise DefinitionError(
            f'{decorator} goes on a function, and takes keywords only: {decorator}(name="...")'
        )


def ask_for(
    *,
    hosts: Sequence[str] = (),
    dirs: Sequence[str] = (),
    databases: Sequence[str] = (),
    env: Sequence[str] = (),
    secrets: Sequence[str] = (),
    calls: Sequence[str] = (),
    keyvalue: bool = False,
) -> None:
    """Records in the plugin's descriptor what it would like to be granted. Asking grants nothing."""
    lists = {
        "hosts": hosts,
        "dirs": dirs,
        "databases": databases,
        "env": env,
        "secrets": secrets,
        "calls": calls,
    }
    for kind, names in lists.items():
        if isinstance(names, str) or not all(isinstance(name, str) for name in names):
            raise DefinitionError(f'ask_for takes a list of names: {kind}=["..."]')
        if names:
            declared.requests[kind] = list(dict.fromkeys([*declared.requests.get(kind, []), *names]))
    if keyvalue:
        declared.requests["keyvalue"] = True
