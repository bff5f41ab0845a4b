"""The key-value client."""

import json
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar

from . import _json
from ._errors import ToolError

_MAX_KEY = 512
_MAX_VALUE = 1 << 20
# An attempt fails only because another call's succeeded, so this many calls can change a key at once.
_MAX_ATTEMPTS = 1000

Value = TypeVar("Value")


class Bucket(Protocol):
    """The byte storage behind a `Store`: the host's, or a test's."""

    def get(self, key: str) -> bytes | None: ...

    def set(self, key: str, value: bytes) -> None: ...

    def delete(self, key: str) -> None: ...

    def keys_after(self, cursor: str | None) -> tuple[list[str], str | None]:
        """A page of keys, and the cursor of the next page if there is one."""

    def swap(self, key: str, change: Callable[[bytes | None], bytes]) -> bool:
        """Returns False, and writes nothing, if another call changed the value while `change` ran."""


class Store:
    """A plugin's persistent key-value store, separate for each tenant, environment and user.

    A tenant's users share it if the sidecar says `state = "tenant"`.
    A key has 1 to 512 bytes. A value is kept as JSON, of up to 1 MiB.
    """

    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket

    def get(self, key: str, default: object = None) -> Any:
        """The value of a key, or else `default`."""
        kept = self._bucket.get(_checked(key))
        return default if kept is None else json.loads(kept)

    def set(self, key: str, value: object) -> None:
        """Sets the value of a key, in place of any that it had."""
        self._bucket.set(_checked(key), _encode(key, value))

    def delete(self, key: str) -> None:
        """Removes a key. It is no error if there is none."""
        self._bucket.delete(_checked(key))

    def keys(self) -> Iterator[str]:
        """The keys in the order of their bytes. They are fetched a page at a time, as they are needed."""
        keys, cursor = self._bucket.keys_after(None)
        yield from keys
        while cursor is not None:
            keys, cursor = self._bucket.keys_after(cursor)
            yield from keys

    def update(self, key: str, change: Callable[[Any], Value], default: object = None) -> Value:
        """Changes a value, or else `default`, without losing a parallel change. Returns the new value.

        `change` runs again if another call came between, so it should have no other effect.
        """
        # The default is kept as text, so that no attempt sees what an earlier one changed in place.
        initial = _json.dumps(default)
        changed: list[Value] = []

        def attempt(kept: bytes | None) -> bytes:
            changed[:] = [change(json.loads(initial if kept is None else kept))]
            return _encode(key, changed[0])

        for _ in range(_MAX_ATTEMPTS):
            if self._bucket.swap(_checked(key), attempt):
                return changed[0]
        message = f"other calls keep changing '{key}', so this change was not made; try again"
        raise ToolError(message, retry_after=0.1)


def _checked(key: str) -> str:
    size = len(str.encode(key))
    if not 1 <= size <= _MAX_KEY:
        raise ToolError(f"a key must have 1 to {_MAX_KEY} bytes, and this one has {size}")
    return key


def _encode(key: str, value: object) -> bytes:
    encoded = _json.dumps(value).encode()
    if len(encoded) > _MAX_VALUE:
        raise ToolError(f"the value for '{key}' has {len(encoded)} bytes, and the limit is 1 MiB; split it")
    return encoded
