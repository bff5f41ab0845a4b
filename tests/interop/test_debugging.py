"""Backtraces, `toolcell dev`, and what a stopped call of Python leaves behind."""

import asyncio
import json
import os
import re
import sqlite3
import subprocess
import unittest
from contextlib import closing

from mcp import Client

from host import TOOLCELL, Host, announced_address, eventually, stop

RUST = """\
#[inline(never)]
fn factor(unit: usize) -> u32 {
    std::hint::black_box([1000, 1609])[unit]
}

#[inline(never)]
fn descend(depth: u64) -> u64 {
    std::hint::black_box(descend(std::hint::black_box(depth + 1)))
}

#[toolcell_sdk::plugin]
mod tools {
    /// Converts.
    #[tool]
    fn convert(unit: usize) -> u32 {
        super::factor(unit) + 1
    }

    /// Never returns.
    #[tool]
    fn recurse() -> u64 {
        super::descend(0)
    }
}
"""
PYTHON = '''\
import random
import sqlite3
import time
import uuid
from contextlib import closing

from toolcell import Context, tool


@tool
def insert(rows: int, hang: bool = False) -> int:
    """Adds rows, more than the cache holds, so that they reach the file before the commit."""
    with closing(sqlite3.connect("/data/a.db", timeout=0.2)) as database, database:
        database.execute("PRAGMA cache_size = 5")
        database.execute("CREATE TABLE IF NOT EXISTS notes (text)")
        database.execute("UPDATE notes SET text = 'changed' WHERE ?", [hang])
        database.executemany("INSERT INTO notes VALUES (?)", [["x" * 1000]] * rows)
        if hang:
            open("/data/hanging", "w").close()
            time.sleep(1000)
        return database.execute("SELECT COUNT(*) FROM notes WHERE text <> 'changed'").fetchone()[0]


@tool
def draw(context: Context) -> list[str]:
    """Gives what differs in each call."""
    return [str(it) for it in (time.time(), random.random(), uuid.uuid4(), context.store.update("n", lambda n: n + 1, default=0))]


@tool
def version() -> str:
    """Tells the version."""
    return "first"
'''


def new_project(add_cleanup, language, file, source):
    host = Host()
    add_cleanup(host.close)
    host.run("new", "hello", "--lang", language)
    (host.home / "hello" / file).write_text(source)
    return host


class Backtraces(unittest.TestCase):
    def error(self, operation, arguments="{}"):
        return json.loads(self.host.run("call", "hello", operation, arguments).stdout)["error"]

    def build(self, *flags):
        built = self.host.run("build", "hello", "--out", self.host.plugins, *flags)
        self.assertEqual(built.returncode, 0, built.stderr)

    def test_a_trap_has_names_and_in_a_debug_build_lines(self):
        self.host = new_project(self.addCleanup, "rust", "src/lib.rs", RUST)
        self.build()
        self.assertEqual(self.error("convert", '{"unit": 7}').splitlines()[1], "  at hello::factor")
        self.assertEqual(self.error("recurse").splitlines()[1:], ["  at hello::descend, recursively"])

        self.build("--debug")
        frames = self.error("convert", '{"unit": 7}').splitlines()
        self.assertRegex(frames[1], r"^  at hello::factor \(.*src/lib.rs:3:5\)$")
        self.assertRegex(frames[2], r"^  at hello::tools::convert \(.*src/lib.rs:16:9\)$")

        self.host.run("call", "hello", "convert", '{"unit": 7}', "--record", "call")
        self.assertEqual(json.loads(self.host.run("replay", "call").stdout)["error"].splitlines(), frames)
        self.host.listen()
        served = self.host.request("/v1/tenants/a/envs/b/tools/hello/convert", {"unit": 7})[1]
        self.assertEqual(json.loads(served)["error"].splitlines()[1], "  at hello::factor")


class Python(unittest.TestCase):
    """One `toolcell dev` builds the plugin, which the other tests then call."""

    @classmethod
    def setUpClass(cls):
        cls.host = host = new_project(cls.addClassCleanup, "python", "plugin.py", PYTHON)
        cls.variables = os.environ | {"TOOLCELL_CACHE": os.environ["COMPILE_CACHE"]}
        with (host.home / "log").open("w") as log:
            command = [TOOLCELL, "dev", "--listen", "127.0.0.1:0"]
            dev = subprocess.Popen(command, cwd=host.home / "hello", env=cls.variables, stderr=log)
        host.callback(stop, dev)
        host.url = "http://" + announced_address(dev, host.home / "log")
        host.write("hello.wasm", (host.home / "hello/dist/hello.wasm").read_bytes())

    def call(self, operation, *flags, **arguments):
        return self.host.run("call", "hello", operation, json.dumps(arguments), "--quick", *flags)

    def test_dev_serves_each_edit_and_keeps_the_last_good_one(self):
        async def version():
            async with Client(f"{self.host.url}/mcp") as client:
                return (await client.call_tool("hello__version", {})).content[0].text

        source = self.host.home / "hello/plugin.py"
        self.assertIn("first", asyncio.run(version()))
        self.assertIn(b"<title>", self.host.request("/")[1])
        source.write_text(PYTHON + "def broken(")
        eventually(lambda: re.search(r"plugin.py, line \d+", self.host.log()), "the error")
        self.assertIn("first", asyncio.run(version()))
        source.write_text(PYTHON.replace("first", "second"))
        eventually(lambda: "second" in asyncio.run(version()), "the new answer")

    def test_a_call_is_replayed(self):
        self.host.write("hello.toml", "[allow]\nkeyvalue = true")
        called = self.call("draw", "--record", "call")
        replayed = self.host.run("replay", "call", "--quick")
        self.assertEqual((replayed.returncode, replayed.stdout), (0, called.stdout), replayed.stderr)
        self.assertIn("the same result and fuel", replayed.stderr)
        self.assertNotEqual(self.call("draw").stdout, called.stdout)

    def test_its_default_fuel_is_an_interpreters_unless_a_sidecar_has_one(self):
        for sidecar, fuel in [("", 500 * 10**9), ("[limits]\nfuel = 10_000_000_000", 10**10)]:
            (self.host.home / "hello/dist/hello.toml").write_text(sidecar)
            self.host.reload()
            plugins = json.loads(self.host.request("/v1/tenants/default/envs/default/plugins")[1])
            self.assertIn(f'"fuel": {fuel},', json.dumps(plugins))

    def test_a_stopped_write_is_rolled_back_and_leaves_no_lock(self):
        data = self.host.home / "notes"
        self.host.write(
            "hello.toml", f'[allow]\ndirs = [{{ host = "{data}", guest = "/data", write = true }}]'
        )
        self.assertEqual(self.call("insert", rows=100).stdout, "100\n")
        self.assertIn("timeout", self.call("insert", "--timeout=8s", rows=300, hang=True).stdout)
        self.assertEqual(sorted(it.name for it in data.iterdir()), ["a.db", "a.db-journal", "hanging"])
        self.assertEqual(self.call("insert", rows=1).stdout, "101\n")

        (data / "hanging").unlink()
        command = [
            TOOLCELL,
            "call",
            "hello",
            "insert",
            '{"rows": 300, "hang": true}',
            "--quick",
            "--timeout=1h",
        ]
        with subprocess.Popen([*command, "--plugins", self.host.plugins], env=self.variables) as killed:
            try:
                eventually((data / "hanging").exists, "the write")
                self.assertIn("database is locked", self.call("insert", rows=1).stdout)
            finally:
                killed.kill()
        self.assertTrue((data / "a.db.lock").is_dir())
        self.assertEqual(self.call("insert", rows=1).stdout, "102\n")
        with closing(sqlite3.connect(data / "a.db")) as database:
            self.assertEqual(database.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
