"""The generated modules, which no type checker finds outside a build."""

# mypy: disable-error-code="import-not-found"

from componentize_py_types import Err
from wit_world.imports import (
    atomics,
    databases,
    host,
    monotonic_clock,
    outgoing_handler,
    poll,
    store,
    streams,
)
from wit_world.imports import toolcell_plugin_types as plugin_types
from wit_world.imports import wasi_http_types as http_types

__all__ = [
    "Err",
    "atomics",
    "databases",
    "host",
    "http_types",
    "monotonic_clock",
    "outgoing_handler",
    "plugin_types",
    "poll",
    "store",
    "streams",
]
