"""Components that others wrote, fetched from their packages."""

import json
import os
import subprocess
import sys
import unittest
import zipfile
from pathlib import Path

from host import Host

WHEEL = "hyperlight-sandbox-javascript-guest==0.8.0"


def from_crate(folder, crate, file):
    subprocess.run(["cargo", "info", "--quiet", crate], check=True, cwd=folder, stdout=subprocess.DEVNULL)
    sources = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"), "registry/src")
    return next(sources.glob(f"*/{crate.replace('@', '-')}/**/{file}")).read_bytes()


def from_wheel(folder, file):
    download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", folder, WHEEL]
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        return wheel.read(file)


class Strangers(unittest.TestCase):
    def test_each_is_refused_for_what_it_is(self):
        with Host("notes") as host:
            host.write("server.wasm", from_crate(host.home, "oci-wasm@0.6.0", "component.wasm"))
            host.write("package.wasm", from_crate(host.home, "oci-wasm@0.6.0", "binary_wit.wasm"))
            host.write("extism.wasm", from_crate(host.home, "extism-pdk@1.4.1", "count_vowels.wasm"))
            host.write("sandbox.wasm", from_wheel(host.home, "javascript_guest/resources/js-sandbox.wasm"))
            report = json.loads(host.run("check").stdout)
        errors = report["tool_errors"]
        self.assertRegex(
            errors["server.wasm"], "no callable function.*wasi:http/incoming-handler@0.2.0.*resource"
        )
        self.assertIn("it is a WIT package", errors["package.wasm"])
        self.assertRegex(errors["extism.wasm"], "core module.*wasm32-wasip2")
        self.assertRegex(errors["sandbox.wasm"], r"missing here: hyperlight:sandbox/tools[@\d.]* A plugin")
        self.assertNotIn("wasi:", errors["sandbox.wasm"])
        self.assertIn("notes__list", report["tools"])
