"""The plugin {{name}}. Each function with `@tool` is one of its operations."""

from toolcell import ToolError, tool


@tool(read_only=True)
def greet(name: str) -> str:
    """Greets someone by name.

    Args:
        name: Whom to greet.
    """
    if not name.strip():
        raise ToolError("there is nobody to greet", fields={"/name": "must not be blank"})
    return f"Hello, {name}!"
