"""Prepares the interpreter and imports the plugin. Each instance starts from a snapshot taken after this."""

import functools
import gc
import marshal
import os
import sys

from .._archive import placeholder
from .._load import load
from .._plugin import Plugin
from . import adapters, local, packed
from .files.paths import host_hidden
from .preload import preload

# Packed folders cannot hold a `__pycache__`.
sys.dont_write_bytecode = True
_MANIFEST = packed.mount_libraries()
local.install()
adapters.install()
_BUILD_VARIABLES = dict(os.environ)
# A quick build writes the project's files over these bytes, in the finished component.
_QUICK_FILES = placeholder(_MANIFEST["room"])


@functools.cache
def plugin() -> Plugin:
    return _load_quick() if _QUICK_FILES else load()


def _load_quick() -> Plugin:
    """Imports the plugin in the instance, with no more than a full build would show it."""
    packed.mount(marshal.loads(_QUICK_FILES))
    granted = dict(os.environ.items() - _BUILD_VARIABLES.items())
    for name in granted:
        del os.environ[name]
    with host_hidden():
        loaded = load(mark="")
    os.environ.update(granted)
    return loaded


if not _QUICK_FILES:
    plugin()
preload(_MANIFEST["imports"])
# A collection in a new instance would otherwise write to, and so copy, most pages of the snapshot.
gc.collect()
gc.freeze()
