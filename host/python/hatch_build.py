"""Adds the native module that cargo has built to the wheel, and says where the wheel runs."""

import os
import platform
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeModule(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data["force_include"][os.environ["TOOLCELL_NATIVE"]] = "toolcell_host/_native.abi3.so"
        build_data["extra_metadata"][os.path.join(self.root, "../../LICENSE")] = "LICENSE"
        build_data.update(pure_python=False, tag=f"cp310-abi3-{system()}_{platform.machine()}")


def system() -> str:
    """The module links only the system's own libraries, so it runs wherever they are as new as here."""
    if platform.system() == "Darwin":
        return "macosx_11_0"
    library, version = platform.libc_ver()
    return f"manylinux_{version.replace('.', '_')}" if library == "glibc" else "linux"
