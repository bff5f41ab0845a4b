"""Images and sounds that a tool returns."""

from os import PathLike
from pathlib import Path
from typing import ClassVar

from ._context import Context

_SUBTYPES = {"jpg": "jpeg", "svg": "svg+xml", "tif": "tiff", "mp3": "mpeg", "m4a": "mp4"}


class _Media:
    _TYPE: ClassVar[str]
    _DEFAULT_FORMAT: ClassVar[str]

    def __init__(
        self, path: str | PathLike[str] | None = None, data: bytes | None = None, format: str | None = None
    ) -> None:
        if (path is None) == (data is None):
            raise ValueError(f"{type(self).__name__} takes either a path or data")
        self.data = Path(path or "").read_bytes() if data is None else data
        name = (format or Path(path or "").suffix[1:] or self._DEFAULT_FORMAT).lower()
        self.media_type = f"{self._TYPE}/{_SUBTYPES.get(name, name)}"


class Image(_Media):
    """An image that a tool returns, alone or in a list. It is sent as an attachment."""

    _TYPE, _DEFAULT_FORMAT = "image", "png"


class Audio(_Media):
    """A sound that a tool returns, alone or in a list. It is sent as an attachment."""

    _TYPE, _DEFAULT_FORMAT = "audio", "wav"


_KINDS = frozenset([Image, Audio])


def attach_from(result: object, context: Context) -> object:
    """Attaches the images and sounds of a result, and returns the rest of it."""
    items = result if isinstance(result, (list, tuple)) else (result,)
    if _KINDS.isdisjoint(map(type, items)):
        return result
    for it in items:
        if isinstance(it, _Media):
            context.attach(it.media_type, it.data)
    return [it for it in items if not isinstance(it, _Media)] or None
