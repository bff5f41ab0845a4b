"""Imports `plugin.py`, and puts whatever goes wrong in a few words.

A build does this twice: natively, where a mistake shows at once, and then inside the component.
"""

import importlib
import inspect
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from . import _declare
from ._errors import DefinitionError, ToolError
from ._plugin import Plugin

# This character surrounds the explanation, so that the builder finds it among componentize-py's output.
MARK = "\x1e"


class NativeCodeError(ModuleNotFoundError):
    """A native module is not in the component. A package that can do without it catches this."""

    def __init__(self, package: str, module: str) -> None:
        super().__init__(
            f"the package {package} needs native code ({module}), which a plugin cannot load. Use a "
            "pure-Python package instead, call a service or another plugin for that work, or write this "
            "plugin in Rust"
        )


def load(mark: str = MARK) -> Plugin:
    try:
        importlib.import_module("plugin")
        return Plugin()
    except (Exception, SystemExit) as error:  # noqa: BLE001
        fail(explain(error), mark)


def load_again(project: str) -> Plugin:
    """Runs the modules in the folder `project` anew. Packages stay as they are."""
    files = {name: inspect.getattr_static(it, "__file__", None) for name, it in sys.modules.items()}
    own = {name.partition(".")[0] for name, file in files.items() if str(file).startswith(f"{project}/")}
    for name in files:
        if name.partition(".")[0] in own:
            del sys.modules[name]
        elif name in ("pydantic.class_validators", "pydantic.v1.class_validators"):
            # pydantic 1 refuses a validator whose name it has met before.
            vars(sys.modules[name]).get("_FUNCS", set()).clear()
    _declare.declared = _declare.Declarations()
    try:
        importlib.import_module("plugin")
        return Plugin()
    except (Exception, SystemExit) as error:  # noqa: BLE001
        raise ToolError(f"the plugin cannot be imported again for calls: {explain(error)}") from None


def fail(explanation: str, mark: str = MARK) -> NoReturn:
    print(mark + explanation + mark, file=sys.stderr)
    raise SystemExit(1) from None


def native_cause(error: BaseException | None) -> NativeCodeError | None:
    while error is not None and not isinstance(error, NativeCodeError):
        error = error.__cause__ or error.__context__
    return error


def explain(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.filename:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        return f"{Path(error.filename).name}, line {error.lineno}: {error.msg} (read as Python {version})"
    # The chain of imports that led there, starting in plugin.py.
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{Path(it.filename).name}, line {it.lineno}: " for it in frames if it.name == "<module>"]
    if cause := native_cause(error):
        return "".join(places[:1]) + str(cause)
    message = str(error) if isinstance(error, DefinitionError) else f"{type(error).__name__}: {error}"
    if isinstance(error, ImportError):
        message += (
            ". A plugin can import its own packed files, the standard library as far as WASI has it, "
            "and the pure-Python packages under `dependencies` in pyproject.toml"
        )
    elif isinstance(error, FileNotFoundError):
        message += ". A build sees only the files that it packs; add to `include` under [tool.toolcell]"
    elif isinstance(error, KeyError) and frames[-1].filename.endswith(("/os.py", "<frozen os>")):
        message += ". A build has no variables; read it with os.environ.get, or inside a tool"
    return "".join(places) + message
