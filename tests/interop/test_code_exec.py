"""A coding agent's work, through the official client, on the source of the `semver` crate."""

import os
import shutil
import subprocess
import unittest
from pathlib import Path

from mcp import Client, StdioServerParameters

from host import NODE, TOOLCELL, Host

SOUND = "    if ver.major != cmp.major {\n        return false;\n    }\n"
FAULTY = SOUND.replace("!=", "<")
FIX = """*** Begin Patch
*** Update File: src/eval.rs
@@ fn matches_caret(cmp: &Comparator, ver: &Version) -> bool {
-    if ver.major < cmp.major {
+    if ver.major != cmp.major {
*** End Patch"""
TESTS = {"op": "verify-run", "command": "cargo test", "verifier": "tests", "timeout_ms": 600_000}


class CodingAgent(unittest.IsolatedAsyncioTestCase):
    def setUp(self):
        self.host = Host()
        self.addCleanup(self.host.close)
        self.work = self.host.home / "work"
        self.work.mkdir()

    def outside(self, script):
        environment = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
        subprocess.run(["sh", "-ec", script], cwd=self.work, env=environment, check=True)

    async def run_plans(self, *plans):
        arguments = [*self.host.serve, "--stdio", "--log", "off", "--workspace", str(self.work)]
        environment = {
            **os.environ,
            "PATH": os.pathsep.join([os.environ["PATH"], str(Path(NODE).resolve().parent)]),
        }
        server = StdioServerParameters(
            command=TOOLCELL, args=[*arguments, "--allow", "write,run"], env=environment
        )
        async with Client(server, read_timeout_seconds=900) as client:
            return [(await client.call_tool("code_exec", plan)).structured_content for plan in plans]

    async def test_one_plan_finds_and_fixes_a_fault_and_proves_it(self):
        shutil.copytree(os.environ["SEMVER_SOURCE"], self.work, dirs_exist_ok=True)
        # Commands have no network, so the dependencies are fetched first.
        self.outside("cargo fetch --quiet; git init -q; echo /target > .gitignore; git add -A")
        source = self.work / "src/eval.rs"
        sound = source.read_text()
        head, name, tail = sound.partition("fn matches_caret(")
        source.write_text(head + name + tail.replace(SOUND, FAULTY, 1))
        line = head.count("\n") + 1

        ops = [
            {"op": "ast-search", "query": "matches_caret", "kind": "function"},
            {"op": "repo-read", "path": "src/eval.rs", "start_line": line, "end_line": line + 3},
            {"op": "verify-run", "command": "git status --short src/eval.rs"},
            {"op": "repo-patch", "patch": FIX},
            TESTS,
        ]
        before, after = await self.run_plans({"ops": [TESTS]}, {"ops": ops, "atomic": True})
        self.assertIn("test_caret ... FAILED", before["results"][0]["output"]["stdout"], before)
        self.assertEqual(after["status"], "passed", after)
        found, excerpt, status, _, tests = (step["output"] for step in after["results"])
        self.assertEqual([(it["path"], it["line"]) for it in found["matches"]], [("src/eval.rs", line)])
        self.assertIn(FAULTY, excerpt["content"])
        self.assertEqual(status["stdout"], "AM src/eval.rs\n")
        self.assertIn("test_caret ... ok", tests["stdout"])
        self.assertEqual(source.read_text(), sound)

    async def test_python_and_node_work_under_confinement(self):
        (self.work / "test_pool.py").write_text(
            "import multiprocessing, sqlite3, ssl, unittest\n"
            "class Pool(unittest.TestCase):\n"
            "    def test_map(self):\n"
            "        with multiprocessing.Pool(2) as pool:\n"
            "            self.assertEqual(pool.map(abs, [-1]), [1])\n"
        )
        (self.work / "child.test.js").write_text(
            "require('node:test')('a child', () => require('node:child_process').execSync('node -v'));"
        )
        commands = ["python3 -m unittest", "node --test --test-reporter=tap"]
        [result] = await self.run_plans({"ops": [{"op": "verify-run", "command": it} for it in commands]})
        self.assertEqual(result["status"], "passed", result)
        python, node = (step["output"] for step in result["results"])
        self.assertIn("Ran 1 test", python["stderr"])
        self.assertIn("# pass 1", node["stdout"])
