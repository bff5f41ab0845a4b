"""The author's loop in each language, outside the checkout."""

import json
import os
import subprocess
import sys
import unittest

from host import TOOLCELL, Host, eventually, stop


class Loop(unittest.TestCase):
    def setUp(self):
        self.host = Host()
        self.addCleanup(self.host.close)
        self.project = self.host.home / "my projects/my-tool"

    def greeting(self):
        return json.loads(self.host.run("call", "my-tool", "greet", '{"name": "Ada"}').stdout)

    def make(self, language, *test):
        self.assertEqual(self.host.run("new", self.project, "--lang", language).returncode, 0)
        built = self.host.run("build", self.project, "--out", self.host.plugins)
        self.assertEqual(built.stdout, f"{self.host.plugins / 'my-tool.wasm'}\n", built.stderr)
        self.assertEqual(self.greeting(), "Hello, Ada!")
        tested = subprocess.run(test, check=False, cwd=self.project, capture_output=True, text=True)
        self.assertEqual(tested.returncode, 0, tested)
        self.assertRegex(tested.stdout + tested.stderr, r"[1-9] passed|Ran [1-9]|pass [1-9]")

    def test_python(self):
        self.make("python", sys.executable, "-m", "unittest")

    def test_js(self):
        self.make("js", "npm", "test")

    def test_rust_and_watching(self):
        self.make("rust", "cargo", "test")
        source, log = self.project / "src/lib.rs", self.host.home / "log"
        command = [
            TOOLCELL,
            "build",
            "--watch",
            "--out",
            self.host.plugins,
            "--cache",
            os.environ["COMPILE_CACHE"],
        ]
        with log.open("w") as output:
            self.addCleanup(stop, subprocess.Popen(command, cwd=source.parent, stdout=output, stderr=output))

        def after_edit(builds, old, new):
            eventually(lambda: self.host.log().count("Watching") == builds, "the last build")
            source.write_text(source.read_text().replace(old, new))
            eventually(lambda: self.host.log().count("Watching") > builds, "the next build")
            return self.greeting()

        self.assertEqual(after_edit(1, '"Hello, {name}!"', '"Hello, {nobody}!"'), "Hello, Ada!")
        self.assertIn("error: the build failed", self.host.log())
        self.assertEqual(after_edit(2, "Hello, {nobody}", "Hi, {name}"), "Hi, Ada!")
