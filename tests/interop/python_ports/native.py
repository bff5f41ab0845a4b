"""Prints what the real FastMCP answers: `native.py PACKAGES MODULE CALLS`, where the calls are JSON."""

import asyncio
import importlib
import json
import sys

from fastmcp import Client


async def answer(client, name, arguments):
    if "://" in name:
        return (await client.read_resource(name))[0].text
    result = await client.call_tool(name, arguments, raise_on_error=False)
    return "error" if result.is_error else result.structured_content


async def main(packages, module, calls):
    # The plugin's packages come last, since FastMCP needs its own version of pydantic.
    sys.path.append(packages)
    async with Client(importlib.import_module(module).mcp) as client:
        print(json.dumps([await answer(client, *call) for call in json.loads(calls)]))


asyncio.run(main(*sys.argv[1:]))
