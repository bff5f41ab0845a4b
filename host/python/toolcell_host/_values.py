"""The plain values that the runtime gives and takes."""

import base64
from dataclasses import dataclass, field
from typing import Any

from ._json import loads


@dataclass(frozen=True)
class Call:
    """A call in progress, as the hook, an approver and your own tools see it."""

    tenant: str
    env: str
    user: str | None
    session: str | None
    call_id: str
    name: str
    """The tool's name for models, such as `jq__query`."""
    plugin: str
    operation: str
    arguments: dict[str, Any]
    """They have passed the tool's schema."""
    read_only: bool
    """What the tool says of itself."""
    is_nested: bool
    """Whether a plugin or a script made the call."""
    question: str | None
    """For an approver: the words to show a person, with the exact arguments."""


@dataclass(frozen=True)
class Approval:
    """An approver's answer, with who decided, for the audit trail."""

    granted: bool
    by: str | None = None
    for_script: bool = False
    """Whether the calling script's later calls of the same tool may run too."""


@dataclass(frozen=True)
class ToolInfo:
    """A tool in a catalog, with its schema as it was declared."""

    name: str
    plugin: str
    operation: str
    description: str
    parameters: dict[str, Any]
    hints: dict[str, bool]
    needs_approval: bool


@dataclass(frozen=True)
class Diagnostic:
    """Something that could not be loaded, or perhaps not as it was meant."""

    message: str
    is_error: bool


@dataclass(frozen=True)
class Attachment:
    """Bytes that come beside a result, such as an image."""

    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Usage:
    """What a call used."""

    fuel: int
    seconds: float
    peak_memory: int


@dataclass(frozen=True)
class Output:
    """A result, with all that came beside it."""

    value: Any
    attachments: list[Attachment]
    call_id: str
    usage: Usage


def output_of(text: str) -> Output:
    output = loads(text)
    attachments = [Attachment(it["media_type"], base64.b64decode(it["data"])) for it in output["attachments"]]
    return Output(loads(output["json"]), attachments, output["call_id"], Usage(**output["usage"]))
