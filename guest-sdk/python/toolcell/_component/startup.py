"""Prepares the interpreter and imports the plugin. Each instance starts from a snapshot taken after this."""

import functools
import gc
import marshal
import sys

from .._archive import PROJECT, placeholder
from .._errors import ToolError
from .._load import MARK, fail, load, load_again
from .._plugin import Plugin
from . import adapters, local, packed
from .files import tree
from .files.paths import host_hidden
from .preload import preload
from .randomness import TopLevelRandomness
from .variables import TopLevelVariables

# Packed folders cannot hold a `__pycache__`.
sys.dont_write_bytecode = True
_MANIFEST = packed.mount_libraries()
local.install()
adapters.install()
_VARIABLES = TopLevelVariables()
_RANDOMNESS = TopLevelRandomness(PROJECT)
# A quick build writes the project's files over these bytes, in the finished component.
_QUICK_FILES = placeholder(_MANIFEST["room"])


@functools.cache
def described_plugin() -> Plugin:
    """The plugin without its grants. A quick build imports it in the instance, and shows it no more."""
    if _QUICK_FILES:
        packed.mount(marshal.loads(_QUICK_FILES))
    with host_hidden(), _VARIABLES.watched():
        return load("" if _QUICK_FILES else MARK)


@functools.cache
def called_plugin() -> Plugin:
    """The plugin for calls. It is imported again if its top level missed a variable or drew random numbers."""
    _RANDOMNESS.reseed()
    described = described_plugin()
    return _reloaded_plugin() if _VARIABLES.missed_any() or _RANDOMNESS.was_drawn else described


def _reloaded_plugin() -> Plugin:
    _VARIABLES.forget_those_set()
    tree.empty_temporary()
    with host_hidden():
        return load_again(PROJECT)


def _try_reloading() -> None:
    """A top level that cannot run twice fails the build here, and would otherwise fail every call."""
    try:
        with _VARIABLES.watched():
            _reloaded_plugin()
    except ToolError as error:
        fail(
            f"{error}. Its top level draws random numbers, so each instance runs it again. "
            "Draw them inside a tool"
        )


with _RANDOMNESS.watched():
    if not _QUICK_FILES:
        described_plugin()
    preload(_MANIFEST["imports"])
    if _RANDOMNESS.was_drawn and not _QUICK_FILES:
        _try_reloading()
# A collection in a new instance would otherwise write to, and so copy, most pages of the snapshot.
gc.collect()
gc.freeze()
