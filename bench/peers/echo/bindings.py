"""Echoes from Python in one of several ways, with objects in and out. Each line of input says how often."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import extism  # type: ignore[import-untyped]
from mcp import Client, StdioServerParameters
from toolcell_host import Runtime, blocking

way, text, plugins, extism_guest, command, cache = sys.argv[1:]
message = json.loads(text)


def through_blocking() -> None:
    acme = blocking.Runtime.open(plugins=plugins, cache=cache).scope("acme", "prod")
    for line in sys.stdin:
        for _ in range(int(line)):
            assert acme.call("guest", "echo", message) == message
        print(flush=True)


async def through_awaited() -> None:
    acme = (await Runtime.open(plugins=plugins, cache=cache)).scope("acme", "prod")
    for line in sys.stdin:
        for _ in range(int(line)):
            assert await acme.call("guest", "echo", message) == message
        print(flush=True)


def through_extism() -> None:
    plugin = extism.Plugin({"wasm": [{"path": extism_guest}], "timeout_ms": 30_000})
    for line in sys.stdin:
        for _ in range(int(line)):
            assert json.loads(plugin.call("echo", json.dumps(message))) == message
        print(flush=True)


async def through_mcp() -> None:
    arguments = ["serve", "--stdio", "--plugins", plugins, "--cache", cache, "--log", "error"]
    async with Client(
        StdioServerParameters(command=command, args=arguments, env={"HOME": plugins}), mode="legacy"
    ) as client:
        for line in sys.stdin:
            for _ in range(int(line)):
                assert (await client.call_tool("guest__echo", message)).structured_content == message
            print(flush=True)


def compute_in_threads(threads: int) -> None:
    """Each line's calls are shared among the threads."""
    acme = blocking.Runtime.open(plugins=plugins, cache=cache).scope("acme", "prod")

    def compute(calls: int) -> None:
        for _ in range(calls):
            assert acme.call("unruly", "burn", message) is None

    with ThreadPoolExecutor(threads) as pool:
        for line in sys.stdin:
            list(pool.map(compute, [(int(line) + it) // threads for it in range(threads)]))
            print(flush=True)


match way:
    case "blocking":
        through_blocking()
    case "awaited":
        asyncio.run(through_awaited())
    case "extism":
        through_extism()
    case "mcp":
        asyncio.run(through_mcp())
    case threads:
        compute_in_threads(int(threads))
