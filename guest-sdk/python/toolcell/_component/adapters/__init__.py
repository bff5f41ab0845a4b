"""Fits the modules that expect sockets, threads or processes to the sandbox.

A module is adapted just after it is imported, so a plugin loads only the adapters that it needs.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# For each module, the function in this package that adapts it.
_ADAPTERS = {
    "_socket": "refusals.refuse_lookups",
    "socket": "refusals.refuse_sockets",
    "threading": "refusals.refuse_threads",
    "os": "refusals.refuse_system",
    "subprocess": "refusals.refuse_subprocesses",
    "multiprocessing.process": "refusals.refuse_multiprocessing",
    "asyncio": "event_loop.adapt",
    "anyio.to_thread": "event_loop.adapt_anyio",
    "http.client": "http_client.adapt",
    "urllib3.connection": "urllib3.adapt",
    "requests.adapters": "urllib3.adapt_requests",
    "httpx": "httpx.adapt",
    "httpx2": "httpx.adapt",
}


def install() -> None:
    sys.meta_path.insert(0, _Finder())
    for name in [it for it in _ADAPTERS if it in sys.modules]:
        _adapt(sys.modules[name], name)


def _adapt(module: ModuleType, name: str) -> None:
    adapter, function = _ADAPTERS[name].split(".")
    getattr(importlib.import_module(f".{adapter}", __name__), function)(module)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if name == "_ssl":
            return importlib.import_module(".tls", __name__).SPEC  # type: ignore[no-any-return]
        if name not in _ADAPTERS:
            return None
        for finder in sys.meta_path:
            if finder is not self and (spec := finder.find_spec(name, path, target)):
                spec.loader = _Loader(spec)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _adapt(module, self._spec.name)
