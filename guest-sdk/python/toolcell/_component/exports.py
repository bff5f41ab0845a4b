"""The component's exports. This is the module that componentize-py imports."""

from collections.abc import Callable
from typing import Any

from .._errors import ToolError
from .._plugin import Plugin
from . import local
from .bindings import Err, plugin_types
from .context import HostContext, text
from .startup import called_plugin, described_plugin

_MAX_MILLISECONDS = 2**63


class Operations:
    """The interface `operations`. componentize-py finds it by this name."""

    def describe(self) -> str:
        return described_plugin().descriptor

    def invoke(self, handle: Any, operation: str, arguments: str) -> Any:
        return plugin_types.Output(*_run(Plugin.invoke, handle, operation, arguments))


class Providers:
    """The interface `providers`."""

    def describe(self) -> str:
        return described_plugin().providers_descriptor

    def provide(self, handle: Any, name: str, request: str) -> str:
        return _run(Plugin.provide, handle, name, request)[0]


def _run(
    entry: Callable[[Plugin, HostContext, str, str], str], handle: Any, name: str, arguments: str
) -> tuple[str, list[Any]]:
    try:
        # The top level runs before the call begins, since it may send no request.
        plugin = called_plugin()
        local.keep_utc()
        context = HostContext(handle)
        try:
            value = entry(plugin, context, name, arguments)
        finally:
            attachments = context.end()
    except ToolError as error:
        raise Err(_failure(error)) from None
    return value, attachments


def _failure(error: ToolError) -> Any:
    # The fields of a nested call's error point into that call's arguments, not this one's.
    fields = error.fields if error.kind is None else {}
    errors = [plugin_types.FieldError(text(pointer), text(message)) for pointer, message in fields.items()]
    wait = error.retry_after
    milliseconds = None if wait is None else round(min(max(0, wait * 1000), _MAX_MILLISECONDS))
    return plugin_types.Failure(text(error), errors, milliseconds)
