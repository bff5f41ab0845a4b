"""The ways in which a plugin fails: in a call, in its definition and in its build."""

from collections.abc import Mapping


class ToolError(Exception):
    """A tool's failure. Write the message for the model that will read it: the cause, and what to try.

    Attributes:
        fields: What is wrong with which argument, by JSON Pointer such as `/items/0`. If there are any, the
            caller sees the kind `invalid_arguments`.
        retry_after: The seconds to wait before the same call could succeed.
        kind: Set by the SDK: how `Context.call` failed, such as `timeout`, or `denied` without a grant.
    """

    def __init__(
        self,
        message: str,
        *,
        fields: Mapping[str, str] | None = None,
        retry_after: float | None = None,
        kind: str | None = None,
    ) -> None:
        super().__init__(message)
        self.fields = dict(fields or {})
        self.retry_after = None if retry_after is None else float(retry_after)
        self.kind = kind


class DefinitionError(Exception):
    """An author's mistake. The message says what is expected."""


class BuildError(Exception):
    """Why a build cannot go on, and what to do about it."""
