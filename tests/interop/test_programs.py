"""Programs in Go and C, built as docs/programs.md says, and run unchanged."""

import json
import os
import subprocess
import unittest

from host import HERE, Host

BUILDS = {
    "go": [os.environ["GO"], "build", "-o", "plugins/go.wasm", HERE / "programs/main.go"],
    "c": ["clang", "--target=wasm32-wasi", "-O2", "-o", "plugins/c.wasm", HERE / "programs/main.c"],
}
SIDECAR = """[allow]
env = ["GREETING"]
dirs = [{{ host = "{0}/rw", guest = "/rw", write = true }}, {{ host = "{0}/ro", guest = "/ro" }}]
"""


class Programs(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.host = Host()
        cls.addClassCleanup(cls.host.close)
        for name, command in BUILDS.items():
            variables = os.environ | {"GOOS": "wasip1", "GOARCH": "wasm"}
            subprocess.run(command, check=True, cwd=cls.host.home, env=variables)
            (cls.host.home / name / "ro").mkdir(parents=True)
            cls.host.write(f"{name}.toml", SIDECAR.format(cls.host.home / name))

    def expect(self, args, stdout, stderr="", exit_code=0, stdin=""):
        for name in BUILDS:
            with self.subTest(name):
                called = self.host.run(
                    "call", name, "run", json.dumps({"args": args, "stdin": stdin}), GREETING="hi"
                )
                result = json.loads(called.stdout)
                self.assertRegex(result.pop("stderr", called.stdout), f"^{stderr}$")
                self.assertEqual(result, {"stdout": stdout.replace("NAME", name), "exit_code": exit_code})

    def test_arguments_and_only_granted_variables_arrive(self):
        self.expect(["echo", "a b", "", "$HOME", "日本"], "NAME a b||$HOME|日本 hi \n")

    def test_the_longest_command_lines_arrive(self):
        for args in [["x" * 31] * 1023, ["y" * 32_764]]:
            self.expect(["echo", *args], f"NAME {'|'.join(args)} hi \n")

    def test_standard_input_and_output_are_whole(self):
        text = "line\r\n" * 12_000 + "é"
        self.expect(["cat"], text, stdin=text)

    def test_an_exit_code_is_a_result(self):
        self.expect(["exit", "42"], "", "bye", 42)

    def test_a_growing_heap_is_left_alone(self):
        self.expect(["heap"], "0123456789" * 4)

    def test_files_follow_the_grant(self):
        self.expect(["files", "/rw"], "b 100000 200000\n")
        for folder in ["/ro", "/etc", "/rw/.."]:
            self.expect(["files", folder], "", ".+", 5)
        self.assertEqual([it.parts[-4] for it in sorted(self.host.home.glob("*/*/new/b"))], ["c", "go"])

    def test_clocks_and_random_numbers_work(self):
        self.expect(["clock"], "true true true\n")

    def test_a_program_without_folders_is_recorded_and_replayed(self):
        for name in BUILDS:
            self.host.write(f"bare-{name}.wasm", (self.host.plugins / f"{name}.wasm").read_bytes())
            for given in [
                {"args": ["cat"], "stdin": "é\n" * 12_000},
                {"args": ["clock"]},
                {"args": ["exit", "42"]},
            ]:
                with self.subTest(name, given=given["args"]):
                    called = self.host.run(
                        "call", f"bare-{name}", "run", json.dumps(given), "--record", "call"
                    )
                    replayed = self.host.run("replay", "call")
                    self.assertEqual(
                        (replayed.returncode, replayed.stdout), (0, called.stdout), replayed.stderr
                    )
                    self.assertIn("the same result and fuel", replayed.stderr)

    def test_inspect_calls_it_a_command(self):
        self.assertRegex(
            self.host.run("inspect", "go").stdout, r"a WASI command(.|\n)*run\(args\?, stdin\?\)"
        )
