"""The key-value client's calls to `wasi:keyvalue`."""

from collections.abc import Callable
from typing import Any

from .._errors import ToolError
from .bindings import Err, atomics, store


class HostBucket:
    """The host's bucket, which is opened for each operation so that no handle outlives a call."""

    def get(self, key: str) -> bytes | None:
        value: bytes | None = _in_bucket(lambda bucket: bucket.get(key))
        return value

    def set(self, key: str, value: bytes) -> None:
        _in_bucket(lambda bucket: bucket.set(key, value))

    def delete(self, key: str) -> None:
        _in_bucket(lambda bucket: bucket.delete(key))

    def keys_after(self, cursor: str | None) -> tuple[list[str], str | None]:
        page = _in_bucket(lambda bucket: bucket.list_keys(cursor))
        return page.keys, page.cursor

    def swap(self, key: str, change: Callable[[bytes | None], bytes]) -> bool:
        return bool(_in_bucket(lambda bucket: _swap(atomics.Cas.new(bucket, key), change)))


def _swap(watch: Any, change: Callable[[bytes | None], bytes]) -> bool:
    try:
        value = change(watch.current())
    except BaseException:
        with watch:
            raise
    try:
        atomics.swap(watch, value)
    except Err as error:
        if isinstance(error.value, atomics.CasError_StoreError):
            raise _explain(error.value.value) from None
        with error.value.value:
            return False
    return True


def _in_bucket(step: Callable[[Any], Any]) -> Any:
    try:
        with store.open("default") as bucket:
            return step(bucket)
    except Err as error:
        raise _explain(error.value) from None


def _explain(error: Any) -> ToolError:
    if isinstance(error, store.Error_AccessDenied):
        return ToolError("this plugin was not granted the key-value store", kind="denied")
    if isinstance(error, store.Error_NoSuchStore):
        return ToolError("this host has no key-value store; its operator must add one")
    return ToolError(error.value)
