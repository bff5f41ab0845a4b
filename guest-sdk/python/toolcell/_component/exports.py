"""The module that componentize-py imports. Each instance starts from a snapshot taken after this import."""

import gc
import sys
from typing import Any

from .._errors import ToolError
from .._load import load
from .bindings import Err, plugin_types
from .context import HostContext, text
from .preload import preload

_MAX_MILLISECONDS = 2**63

# Keep `__pycache__` out of the author's project folder.
sys.dont_write_bytecode = True
preload()
_PLUGIN = load()
# A collection in a new instance would otherwise write to, and so copy, most pages of the snapshot.
gc.collect()
gc.freeze()


class Operations:
    """The interface `operations`. componentize-py finds it by this name."""

    def describe(self) -> str:
        return _PLUGIN.descriptor

    def invoke(self, handle: Any, operation: str, arguments: str) -> Any:
        context = HostContext(handle)
        try:
            value = _PLUGIN.invoke(context, operation, arguments)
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
