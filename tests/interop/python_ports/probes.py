"""Uses of HTTP libraries and asyncio. Each probe takes the address of the tests' site."""

import asyncio
import http.client
import json
import multiprocessing
import os
import socket
import ssl
import subprocess
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import certifi
import httpx
import requests
import urllib3

from toolcell import Context, ToolError, tool

ONE_AT_A_TIME = asyncio.Lock()
IMPORTED_AT = time.time()


def with_requests(method, url, body, timeout):
    reply = requests.request(method, url, data=body, timeout=timeout)
    reply.raise_for_status()
    return reply.text


def with_urllib3(method, url, body, timeout):
    return urllib3.request(method, url, body=body, timeout=timeout, retries=False).data.decode()


def with_httpx(method, url, body, timeout):
    return (
        httpx.request(method, url, content=body, timeout=timeout, follow_redirects=True)
        .raise_for_status()
        .text
    )


async def with_async_httpx(method, url, body, timeout):
    async with httpx.AsyncClient(timeout=timeout, follow_redirects=True) as client:
        return (await client.request(method, url, content=body)).raise_for_status().text


def with_urllib(method, url, body, timeout):
    request = urllib.request.Request(url, body, method=method)
    with urllib.request.urlopen(request, timeout=timeout, context=ssl.create_default_context()) as reply:
        return reply.read().decode()


CLIENTS = {
    "requests": with_requests,
    "urllib3": with_urllib3,
    "httpx": with_httpx,
    "async httpx": lambda *arguments: asyncio.run(with_async_httpx(*arguments)),
    "urllib": with_urllib,
}


@tool
def send(client: str, url: str, size: int = 0, timeout: float = 100) -> str:
    """Gives the reply's text, or the name of the exception."""
    try:
        return CLIENTS[client]("POST" if size else "GET", url, b"x" * size or None, timeout)
    except Exception as error:  # noqa: BLE001
        return type(error).__name__


@tool
def imported_at() -> float:
    """Tells when the top level ran."""
    return IMPORTED_AT


@tool
def sessions(site: str) -> list[object]:
    """Sends several requests through one session or connection, with cookies and with bodies in chunks."""
    with requests.Session() as session, httpx.Client(base_url=site) as client:
        session.get(f"{site}/cookies")
        client.get("/cookies")
        pieces = [b"0\r\n\r\n", b"abc"]
        seen = [session.post(site, data=iter(pieces)).json(), client.post("/", content=iter(pieces)).json()]
    connection = http.client.HTTPConnection(site.removeprefix("http://"))
    for method in ("HEAD", "PUT"):
        connection.request(method, "/", iter(pieces) if method == "PUT" else None)
        body = connection.getresponse().read()
    return [*seen, json.loads(body)]


@tool
async def overlap(context: Context, site: str, requests: int, calls: int) -> list[str]:
    """Reads pages that are answered only 16 at a time, some through another tool."""

    async def ask(client, number):
        if number < calls:
            return (await context.start("fetch__get", {"url": f"{site}/meet?{number}"}))["content"]
        return (await client.get(f"{site}/meet?{number}")).text

    async with httpx.AsyncClient(timeout=None) as client, asyncio.TaskGroup() as group:
        tasks = [group.create_task(ask(client, number)) for number in range(requests + calls)]
    return [task.result() for task in tasks]


@tool
async def give_up(context: Context, site: str) -> list[str]:
    """Cancels more requests than run at once, and a call. Then it leaves a request behind."""
    ends = []
    client = httpx.AsyncClient(timeout=None)
    uploads = [client.post(f"{site}/silent", content=b"x" * 200_000) for _ in range(4)]
    reads = [client.get(f"{site}/{it}") for it in ["silent", "stall"] * 8]
    for waiting in (asyncio.gather(*uploads, *reads), context.start("fetch__get", {"url": f"{site}/silent"})):
        try:
            await asyncio.wait_for(waiting, 0.2)
        except TimeoutError:
            ends.append("gave up")
    asyncio.create_task(client.get(f"{site}/silent"))
    async with asyncio.timeout(100):
        return [*ends, (await anyio.to_thread.run_sync(requests.get, f"{site}/say?next")).text]


@tool
async def take_turns() -> list[int]:
    """Sleeps in tasks that share a lock of the top level."""
    order = []

    async def append(number):
        await asyncio.sleep(number / 20)
        async with ONE_AT_A_TIME:
            await asyncio.sleep(0.1)
            order.append(number)

    await asyncio.gather(append(2), append(0), append(1))
    return [*order, await asyncio.to_thread(lambda: asyncio.run(asyncio.sleep(0, 3)))]


async def fail_in_group():
    async def refuse():
        raise ToolError("refused in a task")

    async with asyncio.TaskGroup() as group:
        group.create_task(refuse())


def with_variable(name, path, client, url):
    os.environ[name] = path
    try:
        CLIENTS[client]("GET", url, None, 100)
    finally:
        del os.environ[name]


@tool
def trust(how: str, url: str, own: bool) -> None:
    """Names authorities, its own or certifi's, in one of the ways that the libraries have."""
    path, data = ("corp.pem", "a certificate") if own else (certifi.where(), certifi.contents())
    {
        "requests": lambda: requests.get(url, verify=path),
        "httpx": lambda: httpx.get(url, verify=path),
        "async httpx": lambda: asyncio.run(httpx.AsyncClient(verify=path).get(url)),
        "transport": lambda: httpx.Client(transport=httpx.HTTPTransport(Path(path))).get(url),
        "urllib3 file": lambda: urllib3.PoolManager(ca_certs=path).request("GET", url),
        "urllib3 data": lambda: urllib3.PoolManager(ca_cert_data=data).request("GET", url),
        "urllib3 folder": lambda: urllib3.PoolManager(ca_cert_dir="corp").request("GET", url),
        "fingerprint": lambda: urllib3.PoolManager(assert_fingerprint="00" * 32).request("GET", url),
        "context file": lambda: urllib.request.urlopen(url, context=ssl.create_default_context(cafile=path)),
        "context data": lambda: httpx.get(url, verify=ssl.create_default_context(cadata=data)),
        "context folder": lambda: ssl.create_default_context().load_verify_locations(capath="corp"),
        "REQUESTS_CA_BUNDLE": lambda: with_variable(how, path, "requests", url),
        "SSL_CERT_FILE": lambda: with_variable(how, path, "httpx", url),
        "SSL_CERT_DIR": lambda: with_variable(how, "corp", "urllib", url),
    }[how]()


@tool
def attempt(what: str, port: int) -> None:
    """Does what a plugin cannot. The port is that of the tests' site."""
    address, site = ("127.0.0.1", port), f"http://127.0.0.1:{port}"
    {
        "connect": lambda: socket.socket().connect(address),
        "create_connection": lambda: socket.create_connection(address),
        "bind": lambda: socket.create_server(("127.0.0.1", 0)),
        "pair": socket.socketpair,
        "lookup": lambda: socket.gethostbyname("localhost"),
        "stream": lambda: asyncio.run(asyncio.open_connection(*address)),
        "thread": lambda: threading.Thread(target=print).start(),
        "pool": lambda: ThreadPoolExecutor().submit(print),
        "run": lambda: subprocess.run(["true"], check=False),
        "system": lambda: os.system("true"),
        "process": lambda: multiprocessing.Process(target=print).start(),
        "async run": lambda: asyncio.run(asyncio.create_subprocess_exec("true")),
        "proxy": lambda: requests.get(site, proxies={"http": site}),
        "httpx proxy": lambda: httpx.get(site, proxy=site),
        "certificate": lambda: requests.get(site, cert="me.pem"),
        "deadlock": lambda: asyncio.run(asyncio.Event().wait()),
        "group": lambda: asyncio.run(fail_in_group()),
    }[what]()
