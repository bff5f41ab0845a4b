"""Plugin folders for the bindings' tests."""

import os

from host import Host

LONG = 89014103211118510720123456789
SPIN = {"text": "", "then": "loop"}
# With these, only a cancellation ends a guest that spins.
UNLIMITED = {"timeout": 3600, "fuel": 2**62}
ONE_SLOT = "[capacity]\ntenant_calls = 1\nwait = '100s'"


class Folders(Host):
    """`unruly` may call any tool, and `granted` has a key-value bucket."""

    def __init__(self):
        super().__init__("jq", "unruly", "granted", "wanderer")
        self.write("unruly.toml", "[allow]\ncalls = ['*']")
        self.write("granted.toml", "[allow]\nkeyvalue = true")
        self.options = {"plugins": str(self.plugins), "cache": os.environ["COMPILE_CACHE"]}

    def with_config(self, toml):
        self.configure(toml)
        return self.options | {"config": str(self.home / "toolcell.toml")}
