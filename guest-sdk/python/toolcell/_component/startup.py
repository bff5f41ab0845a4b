"""Prepares the interpreter and imports the plugin. Each instance starts from a snapshot taken after this."""

import gc
import sys

from .._load import load
from .._plugin import Plugin
from . import adapters
from .preload import preload

# Keep `__pycache__` out of the author's project folder.
sys.dont_write_bytecode = True
preload()
adapters.install()
_PLUGIN = load()
# A collection in a new instance would otherwise write to, and so copy, most pages of the snapshot.
gc.collect()
gc.freeze()


def plugin() -> Plugin:
    return _PLUGIN
