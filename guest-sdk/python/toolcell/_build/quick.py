"""A quick build writes the project's files into an interpreter that an earlier build made.

The interpreter has the SDK and the packages, and a placeholder in its memory for everything else.
"""

import hashlib
import marshal
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from .._archive import MARSHAL_VERSION, Archive, placeholder
from .._errors import BuildError

_LEAST_ROOM = 256 << 10


def build_quickly(project: Path, files: Archive, key: str, make_interpreter: Callable[[int], bytes]) -> bytes:
    """`key` stands for all that goes into the interpreter. `make_interpreter` takes the placeholder's size."""
    packed = marshal.dumps(files, MARSHAL_VERSION)
    folder = project / ".toolcell"
    # An interpreter with more room than is needed will do.
    rooms = [int(it.stem.partition("-")[2]) for it in folder.glob(f"{key}-*.interpreter")]
    room = max(_LEAST_ROOM, 1 << len(packed).bit_length(), *rooms)
    kept = folder / f"{key}-{room}.interpreter"
    component = kept.read_bytes() if kept.is_file() else b""
    if (start := _find(component, room)) is None:
        component = make_interpreter(room)
        if (start := _find(component, room)) is None:
            raise BuildError("this componentize-py cannot make a quick build; build without --quick")
        _keep(component, kept)
    return component[:start] + packed + component[start + len(packed) :]


def fingerprint(files: Iterable[Path], *facts: object) -> str:
    """Changes when one of the files is written, replaced, added or removed, or a fact changes."""
    stamps = [(str(file), (it := file.stat()).st_size, it.st_mtime_ns, it.st_ctime_ns) for file in files]
    return hashlib.sha256(ascii((sorted(stamps), facts)).encode()).hexdigest()[:32]


def _find(component: bytes, room: int) -> int | None:
    wanted = placeholder(room)
    start = component.find(wanted)
    return start if start >= 0 and component.find(wanted, start + 1) < 0 else None


def _keep(component: bytes, file: Path) -> None:
    file.parent.mkdir(exist_ok=True)
    (file.parent / ".gitignore").write_text("*\n")
    for old in file.parent.glob("*.interpreter"):
        old.unlink(missing_ok=True)
    # Another build must never read half of the file.
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_bytes(component)
    draft.replace(file)
