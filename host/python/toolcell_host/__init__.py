"""Runs an AI agent's tools as sandboxed WebAssembly components, inside a Python program.

    runtime = await toolcell_host.Runtime.open(plugins="./plugins")
    acme = runtime.scope("acme", "prod")
    answer = await acme.call("jq", "query", {"filter": "add", "input": [1, 2]}, user="u1")

`toolcell_host.blocking` has the same classes for a program without an event loop.
"""

import atexit
import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from . import _native, blocking
from ._awaited import Catalog, GuardStream, Runtime, Scope
from ._errors import ErrorKind, ToolError
from ._options import Approver, CallOptions, GuardOptions, Hook, OpenOptions
from ._tools import Tool, tool
from ._values import Approval, Attachment, Call, Diagnostic, Output, ToolInfo, Usage

__all__ = [
    "Approval",
    "Approver",
    "Attachment",
    "Call",
    "CallOptions",
    "Catalog",
    "Diagnostic",
    "ErrorKind",
    "GuardOptions",
    "GuardStream",
    "Hook",
    "OpenOptions",
    "Output",
    "Runtime",
    "Scope",
    "Tool",
    "ToolError",
    "ToolInfo",
    "Usage",
    "blocking",
    "tool",
]

atexit.register(_native.shut_down)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> ModuleType:
        """Imports an adapter, and so its framework, only when it is used."""
        if name in ("langchain", "openai_agents", "pydantic_ai"):
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module 'toolcell_host' has no attribute '{name}'")
