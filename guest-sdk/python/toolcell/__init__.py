"""Write tools for Toolcell as plain Python functions.

    from toolcell import tool

    @tool(read_only=True)
    def double(number: int) -> int:
        '''Doubles a whole number.'''
        return number * 2

The docstring is the description and the types are the schema. `toolcell.testing` runs tools natively, and
`python3 -m toolcell.build OUT.wasm` makes a component of those that `plugin.py` declares.
"""

import sys

# This check comes first, since an older Python would fail on the syntax of the other modules.
if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit(f"error: Toolcell's SDK needs Python 3.10 or later, and this is {sys.version.split()[0]}")

from ._calls import Call
from ._context import Context
from ._declare import ask_for, provider, tool
from ._errors import ToolError
from ._fastmcp import FastMCP, ToolAnnotations
from ._media import Audio, Image
from ._schema import Schema

# Version 2 of MCP's own SDK has this name for it.
MCPServer = FastMCP

__all__ = [
    "Audio",
    "Call",
    "Context",
    "FastMCP",
    "Image",
    "MCPServer",
    "Schema",
    "ToolAnnotations",
    "ToolError",
    "ask_for",
    "provider",
    "tool",
]
