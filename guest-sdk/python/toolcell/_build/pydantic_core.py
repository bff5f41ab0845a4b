"""Compiles the native core of pydantic 2 for WASI, once for each version. PyPI has no such build."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from .._errors import BuildError
from .toolchain import python_of, succeeds

PACKAGE = "pydantic-core"
MODULE = "pydantic_core._pydantic_core"
FILE = "pydantic_core/_pydantic_core.cpython-314-wasm32-wasi.so"

_TARGET = "wasm32-wasip2"
_WAY_OUT = 'Or use pydantic 1.10, which needs none: put "pydantic<2" under `dependencies` in pyproject.toml'
# This describes componentize-py's interpreter to PyO3.
_PYO3_CONFIG = """implementation=CPython
version=3.14
shared=true
abi3=false
pointer_width=32
suppress_build_script_link_lines=true
"""
# The result is a shared library, which takes the C library and Python from the component.
_LINKING = (
    *("-Clinker=rust-lld", "-Clinker-flavor=wasm-ld", "-Clink-self-contained=no"),
    *("-Clink-arg=-shared", "-Clink-arg=--experimental-pic", "-Clink-arg=--no-export-dynamic"),
    "-Clink-arg=--unresolved-symbols=import-dynamic",
)


def compiled_core(version: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    kept = cache / "toolcell-python" / f"{PACKAGE}-{version}" / Path(FILE).name
    if not kept.is_file():
        _require_rust()
        print(f"Compiling {PACKAGE} {version} for WebAssembly, into {kept.parent}.", file=sys.stderr)
        print("This takes a few minutes, once for each version.", file=sys.stderr)
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
            work = Path(folder)
            (work / "core").write_bytes(_without_http(_compile(_download(version, work), work)))
            (work / "core").replace(kept)
    return kept


def _require_rust() -> None:
    if not (shutil.which("cargo") and shutil.which("rustc")):
        fix = f"Install Rust from https://rustup.rs, and run `rustup target add {_TARGET}`"
    else:
        command = ["rustc", "--print", "target-libdir", "--target", _TARGET]
        library = subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
        if library and Path(library).is_dir():
            return
        fix = f"Run `rustup target add {_TARGET}`"
    raise BuildError(f"pydantic 2 has native code ({PACKAGE}), which Rust must compile. {fix}. {_WAY_OUT}")


def _download(version: str, work: Path) -> Path:
    # The project's own environment may have no pip.
    pip = (python_of(work / "venv"), "-I", "-m", "pip", "download", "--quiet", "--disable-pip-version-check")
    wanted = ("--no-input", "--no-deps", f"--no-binary={PACKAGE}", f"--dest={work}", f"{PACKAGE}=={version}")
    if not (succeeds(sys.executable, "-m", "venv", str(work / "venv")) and succeeds(*pip, *wanted)):
        raise BuildError(f"pip could not get the source of {PACKAGE}, for the reason above. {_WAY_OUT}")
    with tarfile.open(next(work.glob("*.tar.gz"))) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(work / "source")
    return next((work / "source").iterdir())


def _compile(source: Path, work: Path) -> bytes:
    (work / "pyo3").write_text(_PYO3_CONFIG)
    manifest = (source / "Cargo.toml").read_text(encoding="utf-8")
    if "\n[workspace" not in manifest:
        # Cargo would otherwise take any project above the cache folder for the workspace.
        (source / "Cargo.toml").write_text(manifest + "\n[workspace]\n", encoding="utf-8")
    # Rust asks the linker for a C library, and this empty one leaves its symbols to be imported.
    (work / "libc.a").write_bytes(b"!<arch>\n")
    variables = {
        "PYO3_CONFIG_FILE": str(work / "pyo3"),
        "CARGO_TARGET_DIR": str(work / "target"),
        "CARGO_PROFILE_RELEASE_OPT_LEVEL": "s",
        # The paths in its messages would otherwise name the author.
        "CARGO_ENCODED_RUSTFLAGS": f"--remap-path-prefix={Path.home()}=~",
    }
    cargo = ["cargo", "rustc", "--quiet", "--locked", "--release", "--lib", "--crate-type=cdylib"]
    command = [*cargo, f"--target={_TARGET}", "--", *_LINKING, f"-L{work}"]
    if subprocess.run(command, cwd=source, env=os.environ | variables, check=False).returncode != 0:
        raise BuildError(
            f"cargo could not compile {PACKAGE}, the native code of pydantic 2, for the reason above. "
            f"Try `rustup update`. {_WAY_OUT}"
        )
    return (work / "target" / _TARGET / "release/_pydantic_core.wasm").read_bytes()


def _without_http(module: bytes) -> bytes:
    """Drops the custom sections in which Rust declares all of `wasi:http`. They clash with the SDK's world."""
    kept, start = [module[:8]], 8
    while start < len(module):
        size, body = _read_number(module, start + 1)
        section = module[start : body + size]
        if not (section[0] == 0 and b"wasi:http/" in section):
            kept.append(section)
        start = body + size
    return b"".join(kept)


def _read_number(data: bytes, start: int) -> tuple[int, int]:
    """Reads an unsigned LEB128, and tells where it ends."""
    end = next(it for it in range(start, len(data)) if data[it] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(data[start:end])), end
