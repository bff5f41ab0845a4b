"""`python3 -m toolcell.build OUT.wasm` makes a component of the `plugin.py` in the current folder."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ._errors import BuildError
from ._load import MARK
from ._toolchain import Toolchain, find_toolchain

# The WIT packages, each after the packages that it uses.
_WIT = ("wit", "imports/io.wit", "imports/clocks.wit", "imports/http.wit", "imports/world.wit")


def _build(project: Path, out: Path) -> None:
    if not (project / "plugin.py").is_file():
        raise BuildError(f"{project} has no plugin.py; build in the folder of a project")
    if out.is_dir():
        raise BuildError(f"{out} is a folder; name the file to write")
    toolchain = find_toolchain(project)
    with tempfile.TemporaryDirectory(prefix="toolcell-") as folder:
        stage = Path(folder)
        # The build's Python runs in a sandbox, and cannot follow a link out of the project.
        shutil.copytree(
            Path(__file__).parent, stage / "toolcell", ignore=shutil.ignore_patterns("__pycache__")
        )
        _run([toolchain.python, "-B", "-m", "toolcell._load"], project, {"PYTHONPATH": folder})
        print("Building plugin.py with componentize-py", file=sys.stderr)
        built = _componentize(toolchain, project, stage)
        out.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(built, out)


def _componentize(toolchain: Toolchain, project: Path, stage: Path) -> Path:
    venv = toolchain.venv
    if venv is None:
        # Without an environment, componentize-py would take in whatever packages the system has.
        venv = stage / "no-packages"
        (venv / "lib/site-packages").mkdir(parents=True)
    built = stage / "plugin.wasm"
    command = [
        *toolchain.componentize,
        *(f"--wit-path={stage / 'toolcell' / it}" for it in _WIT),
        *("--world=toolcell:python/plugin", "--quiet", "componentize", "toolcell._component.exports"),
        *(f"--python-path={stage}", f"--python-path={project}", f"--output={built}"),
    ]
    _run(command, project, {"VIRTUAL_ENV": str(venv), "RUST_BACKTRACE": "0"})
    return built


def _run(command: list[str], project: Path, variables: dict[str, str]) -> None:
    """Runs a step that imports the plugin."""
    step = subprocess.run(
        command,
        cwd=project,
        env=os.environ | variables | {"PYTHONIOENCODING": "utf-8"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    output = step.stdout.decode(errors="replace")
    if step.returncode == 0:
        sys.stderr.write(output)
    elif output.count(MARK) >= 2:
        raise BuildError(output.split(MARK)[-2])
    else:
        raise BuildError(f"the build ended with status {step.returncode}:\n{output.strip()}")


def _main(arguments: list[str]) -> int:
    if len(arguments) != 1 or arguments[0].startswith("-"):
        print("usage: python3 -m toolcell.build OUT.wasm", file=sys.stderr)
        return 2
    try:
        _build(Path.cwd(), Path(arguments[0]))
    except (BuildError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))
