"""Chooses the project's files that go into the component. Anyone who has the component can read them."""

import re
from collections.abc import Iterator
from pathlib import Path

from .._errors import BuildError
from . import gitignore
from .gitignore import Rule
from .pyproject import read_list

_SECRETS = """
    .* *.env *.key *.pem *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.gpg *.tfstate *.tfvars
    id_rsa* id_dsa* id_ecdsa* id_ed25519* secret.* secrets.* secrets/ credentials credentials.*
    *credentials*.json client_secret*.json service?account*.json token.json token.txt token !*.py .*.py
"""
_UNUSED = """
    __pycache__/ node_modules/ *.egg-info/ *.pyc *.so *.pyd *.wasm *.log *~ /toolcell /dist/ /build/
    tests/ /test/ test_*.py *_test.py conftest.py /README* /pyproject.toml /*.lock /requirements*.txt
"""
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\n)+[\w+/:]{4}")
_RECORDING = b"toolcell-recording "
_MOST_BYTES = 64 << 20
_NAMES_SHOWN = 20


def project_files(project: Path) -> dict[str, Path]:
    """The files by their paths within the project."""
    include, exclude = (read_list(project, "tool.toolcell", it) for it in ("include", "exclude"))
    chosen = set(_walk(project, _defaults(project), gitignore.inherited(project)))
    for pattern in include:
        chosen |= _named(project, pattern) or _refuse(pattern)
    for pattern in exclude:
        chosen -= _named(project, pattern)
    files = {it.relative_to(project).as_posix(): it for it in sorted({*chosen, project / "plugin.py"})}
    sizes = {name: it.stat().st_size for name, it in files.items()}
    if sum(sizes.values()) > _MOST_BYTES:
        raise BuildError(
            f"the project's files are over {_MOST_BYTES >> 20} MiB, and the largest is "
            f"{max(sizes, key=sizes.__getitem__)}. List what the plugin does not need in pyproject.toml, "
            'as `exclude = ["..."]` under [tool.toolcell], or read it from a granted folder'
        )
    return files


def describe_data(files: dict[str, Path]) -> str:
    """Names the files that are not Python, or their folders if they are many."""
    names = [it for it in files if not it.endswith(".py")]
    if len(names) > _NAMES_SHOWN:
        folders = [it.partition("/")[0] for it in names if "/" in it]
        counted = [f"{it}/ ({folders.count(it)} files)" for it in dict.fromkeys(folders)]
        names = [*(it for it in names if "/" not in it), *counted]
    return ", ".join(names)


def _defaults(project: Path) -> list[Rule]:
    return gitignore.parse(project, (_SECRETS + _UNUSED).split(), re.IGNORECASE)


def _walk(folder: Path, defaults: list[Rule], ignored: list[Rule]) -> Iterator[Path]:
    ignored = ignored + gitignore.read(folder)
    for path in folder.iterdir():
        is_folder = path.is_dir()
        if path.is_symlink() or any(gitignore.matches(it, path, is_folder) for it in (defaults, ignored)):
            continue
        if is_folder and not (path / "pyvenv.cfg").exists():
            yield from _walk(path, defaults, ignored)
        elif path.is_file() and not _is_private(path):
            yield path


def _is_private(file: Path) -> bool:
    """Whether a data file holds a private key, or is the recording of a call."""
    with file.open("rb") as stream:
        start = stream.read(1 << 20)
    return file.suffix != ".py" and (start.startswith(_RECORDING) or bool(_PRIVATE_KEY.search(start)))


def _named(project: Path, pattern: str) -> set[Path]:
    """The files that a pattern names, and those in the folders that it names."""
    if not Path(pattern).parts or Path(pattern).is_absolute() or ".." in Path(pattern).parts:
        raise BuildError(f"under [tool.toolcell] in pyproject.toml, '{pattern}' must be within the project")
    found = [file for it in project.glob(pattern) for file in (it.rglob("*") if it.is_dir() else [it])]
    return {it for it in found if it.is_file() and it.suffix != ".pyc"}


def _refuse(pattern: str) -> set[Path]:
    raise BuildError(f"in pyproject.toml, `include` lists '{pattern}', and the project has no such file")
