"""`python3 -m toolcell.build OUT.wasm` makes a component of the `plugin.py` in the current folder.

With `TOOLCELL_QUICK=1` it reuses the interpreter of an earlier build, and each instance imports the plugin.
"""

import functools
import os
import sys
import tempfile
from pathlib import Path

from ._build import quick
from ._build.contents import Contents, gather
from ._build.project import describe_data
from ._build.stage import SDK, Stage
from ._errors import BuildError


def _build(project: Path, out: Path) -> None:
    if not (project / "plugin.py").is_file():
        raise BuildError(f"{project} has no plugin.py; build in the folder of a project")
    if out.is_dir():
        raise BuildError(f"{out} is a folder; name the file to write")
    contents = gather(project)
    with tempfile.TemporaryDirectory(prefix="toolcell-") as folder:
        stage = Stage(Path(folder), contents)
        files = stage.pack_project()
        imported = stage.check()
        if data := describe_data(contents.project):
            print(f"Packing data files, which anyone with the plugin can read: {data}", file=sys.stderr)
        if os.environ.get("TOOLCELL_QUICK") == "1":
            # Whatever the interpreter lacks, each instance has to compile.
            imports = [*contents.imports(), *((it, ()) for it in (*imported, "asyncio"))]
            make_interpreter = functools.partial(stage.componentize, {}, imports)
            component = quick.build_quickly(project, files, _interpreter_key(contents), make_interpreter)
        else:
            component = stage.componentize(files, contents.imports())
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(component)


def _interpreter_key(contents: Contents) -> str:
    """An import that is new since the interpreter was made works as a late one, so only packages count."""
    sdk = [Path(it, name) for it, _, names in os.walk(SDK, followlinks=True) for name in names]
    files = [*(it for it in sdk if it.suffix != ".pyc"), *contents.installed_files().values()]
    return quick.fingerprint([*files, *contents.toolchain.files()], contents.imported_packages())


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
