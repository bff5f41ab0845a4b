"""Finds componentize-py, or installs it with the project's dependencies."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .._errors import BuildError

# This replaces the environment's script, whose shebang breaks when the project is moved.
_RUN_COMPONENTIZE = "import sys, componentize_py; sys.exit(componentize_py.script())"


@dataclass(frozen=True)
class Toolchain:
    python: str
    componentize: list[str]
    venv: Path | None

    def site_packages(self) -> Path | None:
        folders = (
            [*self.venv.glob("lib/python*/site-packages"), *self.venv.glob("Lib/site-packages")]
            if self.venv
            else []
        )
        return folders[0] if folders else None

    def files(self) -> list[Path]:
        """Files that change when componentize-py is replaced."""
        site = self.site_packages()
        return [Path(self.componentize[0]), *(site.glob("componentize_py-*/RECORD") if site else [])]


def find_toolchain(project: Path, pin: str, others: list[str]) -> Toolchain:
    venv = project / ".venv"
    if venv.exists():
        _install(venv, [pin, *others])
    elif not others and (program := shutil.which("componentize-py")):
        _warn_of_other_version(program, pin)
        return Toolchain(sys.executable, [os.path.abspath(program)], None)
    else:
        try:
            _create(venv, pin)
            _install(venv, [pin, *others])
        except BaseException:
            # The next build would mistake a half-made environment for the author's own.
            shutil.rmtree(venv, ignore_errors=True)
            raise
    return Toolchain(python_of(venv), [python_of(venv), "-I", "-c", _RUN_COMPONENTIZE], venv)


def _warn_of_other_version(program: str, pin: str) -> None:
    version = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
    if "==" in pin and pin.partition("==")[2].strip() not in version.split():
        print(f"warning: the project asks for {pin}, and PATH has {version.strip()}", file=sys.stderr)


def _create(venv: Path, pin: str) -> None:
    print("Making .venv for componentize-py and the project's dependencies", file=sys.stderr)
    if not succeeds(sys.executable, "-m", "venv", str(venv)):
        raise BuildError(
            "componentize-py is missing, and this Python cannot make a .venv to install it in. Get its venv "
            "module (on Debian and Ubuntu: apt install python3-venv), or run: "
            f"pipx install {shlex.quote(pin)}"
        )


def _install(venv: Path, requirements: list[str]) -> None:
    python, record, wanted = python_of(venv), venv / "toolcell-installed.txt", "\n".join(requirements)
    if not Path(python).exists():
        raise BuildError("the project's .venv has no working Python; delete it, and build again")
    if record.exists() and record.read_text(encoding="utf-8") == wanted:
        return
    if not _has_module(python, "pip"):
        # Another installer, such as uv, manages this environment.
        if _has_module(python, "componentize_py"):
            return
        raise BuildError(
            "the project's .venv has neither componentize-py nor pip. Delete it and build again, or run: "
            f"uv pip install {shlex.join(requirements)}"
        )
    print(f"Installing into .venv: {', '.join(requirements)}", file=sys.stderr)
    options = ("--quiet", "--disable-pip-version-check", "--no-input")
    if not succeeds(python, "-I", "-m", "pip", "install", *options, "--", *requirements):
        raise BuildError(
            f"pip could not install {', '.join(requirements)}, for the reason above. Once that is mended, "
            f"build again or run: python3 -m venv .venv && .venv/bin/pip install {shlex.join(requirements)}"
        )
    record.write_text(wanted, encoding="utf-8")


def python_of(venv: Path) -> str:
    return str(venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def _has_module(python: str, name: str) -> bool:
    return succeeds(python, "-I", "-c", f"import importlib.util as it; exit(not it.find_spec({name!r}))")


def succeeds(*command: str) -> bool:
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=False).returncode == 0
