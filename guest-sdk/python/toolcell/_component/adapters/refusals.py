"""Exceptions that say what to use, in place of what the sandbox lacks. A real lookup would trap the instance."""

import os
import sys
from typing import Any, NoReturn

from ..._archive import PACKAGES

_LOOKUPS = ("getaddrinfo", "getnameinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr")


def no_sockets(*_: object, **__: object) -> NoReturn:
    raise OSError(
        "a plugin has no sockets; use requests, httpx, urllib or context.http for HTTP, "
        "and context.database for SQL"
    )


def no_proxies() -> NoReturn:
    raise OSError(
        "a plugin cannot use a proxy or a Unix socket; leave it out, since the host sends the requests"
    )


def no_client_certificates(*_: object, **__: object) -> NoReturn:
    raise OSError("a plugin cannot present a client certificate; have the operator set a secret instead")


def no_own_authorities(what: str) -> NoReturn:
    raise OSError(
        f"a plugin cannot choose which certificates to trust ({what}); leave that out, since the host "
        "verifies each server, and have the operator add a private authority to the host's"
    )


def check_authorities(*paths: Any, data: object = None) -> None:
    """Lets only a package's own bundle pass, such as certifi's. It is a default, which the host's replace."""
    certifi = sys.modules.get("certifi")
    for path in map(os.fsdecode, filter(None, paths)):
        is_in_package = os.path.normpath(path).startswith(f"{PACKAGES}/")
        if not (is_in_package or (certifi and path == certifi.where())):
            no_own_authorities(path)
    if data and not (certifi and data == certifi.contents()):
        no_own_authorities("authorities given as data")


def check_verify(verify: object) -> None:
    """Checks `verify=` of requests or httpx. An `SSLContext` was checked when it loaded its authorities."""
    if isinstance(verify, str | bytes | os.PathLike):
        check_authorities(verify)


def no_threads(*_: object, **__: object) -> NoReturn:
    raise RuntimeError(
        "a plugin has no threads; use `async def` and asyncio.gather to do things side by side"
    )


def no_processes(*_: object, **__: object) -> NoReturn:
    raise OSError(
        "a plugin cannot start a process; use a Python package, or another tool through context.call"
    )


def refuse_sockets(module: Any) -> None:
    module.socket.__init__ = no_sockets


def refuse_lookups(module: Any) -> None:
    for name in _LOOKUPS:
        setattr(module, name, no_sockets)


def refuse_threads(module: Any) -> None:
    module.Thread.start = no_threads


def refuse_system(module: Any) -> None:
    module.system = no_processes


def refuse_subprocesses(module: Any) -> None:
    module.Popen.__init__ = no_processes


def refuse_multiprocessing(module: Any) -> None:
    module.BaseProcess.start = no_processes
