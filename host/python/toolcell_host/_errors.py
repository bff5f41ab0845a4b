"""Why a call failed."""

import json
from typing import Any, Literal

ErrorKind = Literal[
    "unknown_tool",
    "invalid_arguments",
    "tool",
    "denied",
    "approval_required",
    "busy",
    "timeout",
    "fuel",
    "memory",
    "output",
    "trap",
    "internal",
    "unavailable",
    "cancelled",
]


class ToolError(Exception):
    """A failed call. Its message is a sentence that a model can act on.

    Raise one in your own tool, hook or approver to give the caller that message.
    """

    def __init__(self, message: str, *, kind: ErrorKind = "tool") -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind
        self._details: dict[str, Any] = {}

    @property
    def fields(self) -> dict[str, str]:
        """What is wrong with which argument, by JSON Pointer."""
        return {it["pointer"]: it["message"] for it in self._details.get("fields", ())}

    @property
    def call_id(self) -> str | None:
        """The call's id in the audit trail."""
        return self._details.get("call_id")

    @property
    def may_have_run(self) -> bool:
        """Whether the tool was cut short, so that some of its effects may have happened."""
        return bool(self._details.get("may_have_run"))

    @property
    def retry_after(self) -> float | None:
        """The seconds to wait before trying again, if waiting could help."""
        milliseconds: int | None = self._details.get("retry_after_ms")
        return None if milliseconds is None else milliseconds / 1000

    @property
    def approval_id(self) -> str | None:
        """The id under which a person can approve the call, if a database keeps it."""
        return self._details.get("approval_id")

    def to_json(self) -> dict[str, Any]:
        """The error as a model is shown it: `error`, `kind`, and whatever else applies."""
        return {"error": self.message, "kind": self.kind, **self._details}


def error_of(text: str) -> ToolError:
    details = json.loads(text)
    error = ToolError(details.pop("error"), kind=details.pop("kind"))
    error._details = details
    return error
