"""The steps that import the plugin. They work on copies in a temporary folder, and so see nothing else."""

import json
import marshal
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .._archive import MANIFEST, MARSHAL_VERSION, PACKAGES, PROJECT, Archive, Import, Manifest, pack
from .._errors import BuildError
from .._load import MARK
from .contents import Contents

SDK = Path(__file__).parents[1]
# The WIT packages, each after the packages that it uses.
_WIT = ("wit", "imports/io.wit", "imports/clocks.wit", "imports/http.wit", "imports/world.wit")


class Stage:
    def __init__(self, folder: Path, contents: Contents) -> None:
        self._folder, self._contents = folder, contents
        self._sdk, self._project = folder / "sdk", folder / "project"
        shutil.copytree(SDK, self._sdk / "toolcell", ignore=shutil.ignore_patterns("__pycache__"))
        _copy(contents.project, self._project)

    def check(self) -> list[str]:
        """Returns the modules that the plugin imported natively."""
        plan, listing = self._folder / "plan.json", self._folder / "modules.json"
        plan.write_text(json.dumps(self._contents.plan()))
        command = [self._contents.toolchain.python, "-B", "-S", "-m", "toolcell._build.check"]
        _run([*command, str(plan), str(listing)], self._project, {"PYTHONPATH": str(self._sdk)})
        return list(json.loads(listing.read_bytes()))

    def pack_project(self) -> Archive:
        """Packs the copies, so that what is checked is what is built, even if the author saves meanwhile."""
        return pack({f"{PROJECT}/{it}": self._project / it for it in self._contents.project})

    def componentize(self, own_files: Archive, imports: list[Import], room: int = 0) -> bytes:
        contents, packages, built = self._contents, self._folder / "packages", self._folder / "plugin.wasm"
        native = contents.native_modules()
        print("Building plugin.py with componentize-py", file=sys.stderr)
        _copy(native, packages)
        # A native module is linked into the component, and its file has only to exist.
        files = pack(contents.installed_files()) | {f"{PACKAGES}/{it}": (0, b"") for it in native} | own_files
        manifest = Manifest(files=files, imports=imports, room=room)
        (self._sdk / MANIFEST).write_bytes(marshal.dumps(dict(manifest), MARSHAL_VERSION))
        # Without an environment, componentize-py would take in whatever packages the system has.
        venv = self._folder / "no-packages"
        (venv / "lib/site-packages").mkdir(parents=True)
        command = [
            *contents.toolchain.componentize,
            *(f"--wit-path={self._sdk / 'toolcell' / it}" for it in _WIT),
            *("--world=toolcell:python/plugin", "--quiet", "componentize", "toolcell._component.exports"),
            *(f"--python-path={self._sdk}", f"--python-path={packages}", f"--output={built}"),
        ]
        _run(command, self._folder, {"VIRTUAL_ENV": str(venv), "RUST_BACKTRACE": "0"})
        return built.read_bytes()


def _copy(files: dict[str, Path], folder: Path) -> None:
    folder.mkdir()
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)


def _run(command: list[str], folder: Path, variables: dict[str, str]) -> None:
    step = subprocess.run(
        command,
        cwd=folder,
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
