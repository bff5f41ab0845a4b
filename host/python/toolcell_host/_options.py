"""The keyword arguments that several methods share."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, TypedDict

from ._values import Approval, Call

Arguments = Mapping[str, Any] | str | None
"""A call's arguments, or JSON text as a model wrote it."""

Hook = Callable[[Call], bool | str | Awaitable[bool | str]]
"""Returns `True` to allow a call. `False` denies it, and so does a text, which the caller is told."""

Approver = Callable[[Call], bool | Approval | Awaitable[bool | Approval | None] | None]
"""Asks a person about a call. Returns `None` if nobody could be asked."""


class OpenOptions(TypedDict, total=False):
    plugins: str | PathLike[str] | None
    """The plugin folder."""
    watch: bool
    """Whether the folder and the stored plugins are reloaded when they change."""
    database: str | None
    """`postgres://USER:PASSWORD@HOST/NAME` or `sqlite:PATH`."""
    data: str | PathLike[str] | None
    """The folder of the key that encrypts stored secrets, and without `database` of a SQLite database."""
    config: str | PathLike[str] | None
    """A `toolcell.toml`, with limits, quotas and required signatures."""
    cache: str | PathLike[str] | None
    """Where compiled code is kept."""
    tools: Iterable[Callable[..., Any]]
    """Your own functions."""
    hook: Hook | None
    approver: Approver | None


class CallOptions(TypedDict, total=False):
    user: str | None
    """The end user, who gets their own instances, sessions and key-value data."""
    session: str | None
    call_id: str | None
    """Your id for the call, in place of a random one."""
    traceparent: str | None
    timeout: float | None
    """In seconds. This, `fuel` and `memory` replace the tool's limits, up to the ceilings."""
    fuel: int | None
    memory: int | None
    """In bytes."""
    approver: Approver | None
    """Is asked before the runtime's approver."""
    approved_by: str | None
    """Who has already approved this call. That does not cover the calls that the tool makes."""


class GuardOptions(TypedDict, total=False):
    format: str | None
    """How the model writes calls, such as `hermes`."""
    tools: Sequence[Mapping[str, Any]] | None
    """The tools that the model may call, if they are not the catalog's."""
    user: str | None
    detectors: Sequence[str]
    """Further detectors, which follow the stream guard."""
    options: Mapping[str, Any]
    """The guard's other options, such as `mode`."""
