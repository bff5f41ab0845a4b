"""The tests of `toolcell-host` for Python, on the wheel that `cargo xtask test --interop` has unpacked."""

import os
import sys

sys.path.insert(0, os.environ["HOST_PYTHON"])

import toolcell_host

__all__ = ["toolcell_host"]
