"""An echo server on the official Python SDK."""

from mcp.server import MCPServer

server = MCPServer("echo", log_level="WARNING")


@server.tool()
async def echo(text: str) -> dict[str, str]:
    return {"text": text}


server.run()
