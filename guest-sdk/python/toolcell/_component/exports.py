"""The component's exports. This is the module that componentize-py imports."""

from typing import Any

from .._errors import ToolError
from .bindings import Err, plugin_types
from .context import HostContext, text
from .startup import plugin

_MAX_MILLISECONDS = 2**63


class Operations:
    """The interface `operations`. componentize-py finds it by this name."""

    def describe(self) -> str:
        return plugin().descriptor

    def invoke(self, handle: Any, operation: str, arguments: str) -> Any:
        context = HostContext(handle)
        try:
            value = plugin().invoke(context, operation, arguments)
        except ToolError as error:
            raise Err(_failure(error)) from None
        finally:
            attachments = context.end()
        return plugin_types.Output(value, attachments)


def _failure(error: ToolError) -> Any:
    # The fields of a nested call's error point into that call's arguments, not this one's.
    fields = error.fields if error.kind is None else {}
    errors = [plugin_types.FieldError(text(pointer), text(message)) for pointer, message in fields.items()]
    wait = error.retry_after
    milliseconds = None if wait is None else round(min(max(0, wait * 1000), _MAX_MILLISECONDS))
    return plugin_types.Failure(text(error), errors, milliseconds)
