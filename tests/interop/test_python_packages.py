"""Packages, files and time zones in a Python component, and quick builds."""

import json
import os
import re
import sqlite3
import subprocess
import unittest
from contextlib import closing
from pathlib import Path
from shutil import copytree
from unittest import mock

from host import HERE, Host
from test_python_sdk import build, new_project

# pydantic's core is compiled into this folder once, which takes minutes.
CACHE = {"XDG_CACHE_HOME": str(Path(os.environ["COMPILE_CACHE"]).with_name("python-cache"))}


class Project(unittest.TestCase):
    """A copy of `python_packages` that depends on `PACKAGES`, and a host to call it in."""

    PACKAGES = ""

    @classmethod
    def setUpClass(cls):
        cls.host = Host()
        cls.addClassCleanup(cls.host.close)
        cls.project = new_project(cls.host.home)
        copytree(HERE / "python_packages", cls.project, dirs_exist_ok=True)
        (cls.project / "_gitignore").rename(cls.project / ".gitignore")
        (cls.project / "pyproject.toml").write_text(f"[project]\ndependencies = {cls.PACKAGES.split()}\n")

    @classmethod
    def build(cls, **variables):
        run = build(cls.project, cls.host.plugins / "demo.wasm", **CACHE, **variables)
        assert run.returncode == 0, run.stderr
        return run.stderr

    def run_tool(self, operation, arguments, *options):
        # An import during a call takes more fuel than one in the snapshot, and more time on a busy machine.
        limits = ("--fuel", "100000000000", "--timeout", "120s")
        return self.host.run("call", "--quick", *limits, *options, "demo", operation, json.dumps(arguments))

    def call(self, operation, arguments=None, *options):
        run = self.run_tool(operation, arguments or {}, *options)
        self.assertTrue(run.stdout, run.stderr)
        return json.loads(run.stdout)

    def probe(self, name, *arguments, tenant="default"):
        return self.call("probe", {"name": name, "arguments": arguments}, "--tenant", tenant)

    def assert_as_native(self, name):
        code = f"import json, ordinary; print(json.dumps(ordinary.{name}()))"
        native = subprocess.check_output([self.project / ".venv/bin/python", "-c", code], cwd=self.project)
        self.assertEqual(self.probe(f"ordinary.{name}"), json.loads(native))

    def assert_fails(self, answer, message):
        self.assertEqual(answer["kind"], "tool", answer)
        self.assertIn(message, answer["error"])


class FullBuild(Project):
    PACKAGES = """
        annotated-types==0.9.0 beautifulsoup4==4.15.0 et_xmlfile==2.0.0 Jinja2==3.1.6 Markdown==3.11.5
        MarkupSafe==3.0.4 openpyxl==3.1.5 pydantic==2.14.4 pydantic_core==2.50.5 pypdf==7.4.2
        python-dateutil==2.9.0.post0 pytz==2026.6 PyYAML==6.0.5 six==1.17.0 soupsieve==4.1.6
        typing_extensions==4.16.0 typing-inspection==0.4.5
    """

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        (cls.project / ".env").write_text("TOKEN=private")
        with closing(sqlite3.connect(cls.project / "data.db")) as database:
            database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 7 AS n")
        cls.said = cls.build()
        cls.folder = cls.host.home / "granted"
        cls.folder.mkdir()
        for tenant, guest in [("data", "/data"), ("inner", "/tmp/inner"), ("whole", "/tmp"), ("root", "/")]:
            grant = f"allow.dirs = [{{ host = '{cls.folder}', guest = '{guest}', write = true }}]"
            cls.host.write(f"tenants/{tenant}/demo.toml", grant)
        cls.host.write("tenants/tokyo/demo.toml", "allow.env = ['TZ']")

    def test_late_imports_and_data_files_answer_as_natively(self):
        for name in ("standard_library", "own_data", "metadata"):
            with self.subTest(name):
                self.assert_as_native(name)

    def test_temporary_files_answer_as_natively(self):
        for name in ("temporary_files", "temporary_folders", "file_errors", "database"):
            with self.subTest(name):
                self.assert_as_native(name)

    def test_common_packages_answer_as_natively(self):
        for name in ("pdf", "spreadsheet", "pages"):
            with self.subTest(name):
                self.assert_as_native(name)

    def test_pydantic_2_runs_its_native_core(self):
        self.assert_as_native("model")

    def test_time_zones_are_right_without_tzdata(self):
        hours = ["21:00 +0900 JST", "21:00 +0900 JST", "07:00 -0500 EST", "08:00 -0400 EDT"]
        self.assertEqual(self.probe("ordinary.time_zones"), [hours * 3, True, ["ZoneInfoNotFoundError"]])

    def test_a_local_zone_or_locale_is_refused(self):
        self.assertEqual(self.probe("sandboxed.set_zone", "UTC"), "+0000")
        self.assert_fails(self.probe("sandboxed.set_zone", "Asia/Tokyo"), "local time is always UTC")
        with mock.patch.dict(os.environ, TZ="Asia/Tokyo"):
            self.assert_fails(self.call("surroundings", {}, "--tenant", "tokyo"), "local time is always UTC")
        self.assertEqual(self.probe("sandboxed.set_locale", ""), "1234.5")
        self.assert_fails(self.probe("sandboxed.set_locale", "de_DE.UTF-8"), "unsupported locale")

    def test_only_the_files_that_the_build_names_are_packed(self):
        self.assertIn("can read: data/greeting.txt, data/letter.html, data.db, lib/units.json\n", self.said)
        self.assert_fails(self.probe("sandboxed.read", ".env"), "packs no dot files")

    def test_packed_files_cannot_be_changed(self):
        self.assert_fails(self.probe("sandboxed.write", "data/greeting.txt", ""), "write in /tmp")
        self.assertEqual(self.probe("sandboxed.query", "data.db", "SELECT n FROM t"), [[7]])
        self.assert_fails(self.probe("sandboxed.query", "data.db", "DELETE FROM t"), "readonly")

    def test_a_database_in_memory_attaches_no_file(self):
        for sql in ("ATTACH '/project/data.db' AS other", "VACUUM INTO '/tmp/b.db'"):
            with self.subTest(sql):
                self.assert_fails(self.probe("sandboxed.query", "/tmp/a.db", sql), "authoriz")

    def test_the_temporary_folder_is_private(self):
        path = f"/tmp/{self.host.home.name}.txt"
        self.assertEqual(self.probe("sandboxed.write", path, "abc"), 3)
        self.assertFalse(Path(path).exists())
        self.assert_fails(self.probe("sandboxed.read", path), "FileNotFoundError")

    def test_the_temporary_folder_is_bounded(self):
        self.assertEqual(self.probe("sandboxed.fill", [33, 31, 31]), ["ENOSPC", 31, 31])
        large = "CREATE TABLE t AS SELECT zeroblob(1000000) FROM (SELECT 1 FROM json_each(?))"
        self.assert_fails(self.probe("sandboxed.query", "/tmp/a.db", large, [str([0] * 40)]), "is full")

    def test_granted_folders_work_beside_the_temporary_one(self):
        for tenant, path in [
            ("data", "/data/a"),
            ("data", "../data/b"),
            ("inner", "/tmp/inner/c"),
            ("whole", "/tmp/d"),
            ("root", "e"),
        ]:
            with self.subTest(path):
                self.assertEqual(self.probe("sandboxed.write", path, tenant, tenant=tenant), len(tenant))
                self.assertEqual((self.folder / path[-1]).read_text(), tenant)
        self.probe("sandboxed.move_through_temporary", "/data/a", "/data/moved", tenant="data")
        self.assertEqual(((self.folder / "moved").read_text(), (self.folder / "a").exists()), ("data", False))
        self.probe("sandboxed.query", "/data/a.db", "CREATE TABLE t AS SELECT 5", tenant="data")
        with closing(sqlite3.connect(self.folder / "a.db")) as database:
            self.assertEqual(database.execute("SELECT * FROM t").fetchall(), [(5,)])


class QuickBuild(Project):
    PACKAGES = (
        "pydantic==1.10.27 pytz==2026.6 python-dateutil<=4.0.0 typing_extensions==4.16.0 tzdata==2026.6"
    )

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # Without zones of its own, the machine's Python leaves them to `tzdata`.
        cls.quick = {"TOOLCELL_QUICK": "1", "PYTHONTZPATH": ""}
        cls.build(**cls.quick)
        grant = f"dirs = [{{ host = '{cls.project / 'data'}', guest = '/data' }}]"
        cls.host.write("tenants/granted/demo.toml", f"[allow]\nenv = ['COLOUR', 'SIZE']\n{grant}")

    def test_it_answers_as_natively(self):
        self.build(**self.quick)
        for name in ("own_data", "time_zones", "model"):
            with self.subTest(name):
                self.assert_as_native(name)

    def test_the_import_sees_granted_variables_and_no_folders(self):
        with mock.patch.dict(os.environ, COLOUR="red"):
            seen = self.call("surroundings", {}, "--tenant", "granted")
            self.assertEqual(self.probe("os.getenv", "SHADE", tenant="granted"), "dark red")
            self.assertEqual(self.probe("os.getenv", "SHADE"), "dark None")
        granted = {"variable": "red", "folder": True}
        self.assertEqual(seen, {"import": granted | {"folder": False}, "call": granted})
        with mock.patch.dict(os.environ, SIZE="large"):
            self.assert_fails(self.probe("os.getcwd", tenant="granted"), "plugin.py, line 11: ValueError")

    def test_an_edit_reuses_the_interpreter_and_keeps_its_lines(self):
        plugin = self.project / "plugin.py"
        source = plugin.read_text()
        self.addCleanup(plugin.write_text, source)
        plugin.write_text(
            f"{source}import wave\n@tool\ndef edited():\n    'New.'\n    raise wave.Error('new')\n"
        )
        self.assertNotIn("componentize-py", self.build(**self.quick))
        run = self.run_tool("edited", {})
        self.assertIn("Error: new", run.stdout)
        self.assertRegex(run.stderr, rf"plugin\.py\W+, line {source.count(chr(10)) + 5}, in edited")

        plugin.write_text(f"{source}@tool\ndef untyped(a): 'New.'\n")
        self.assertIn("'a' has no type", build(self.project, **self.quick).stderr)

    def test_a_changed_package_and_a_larger_project_are_served_anew(self):
        (package,) = self.project.glob(".venv/lib/*/site-packages/pytz/exceptions.py")
        package.write_text(package.read_text() + "def patched(): return 'yes'\n")
        self.assertIn("componentize-py", self.build(**self.quick))
        large = self.project / "large.txt"
        self.addCleanup(large.unlink)
        large.write_text(text := os.urandom(300_000).hex())
        self.assertIn("componentize-py", self.build(**self.quick))
        self.assertEqual(self.probe("sandboxed.read", "large.txt"), text)
        self.assertEqual(self.probe("pytz.exceptions.patched"), "yes")


class NativePackages(Project):
    PACKAGES = "lxml==6.2.1 numpy<=2.4.6 pydantic==2.14.4"

    def test_they_fail_the_build_by_name(self):
        tool = "from toolcell import tool\n@tool\ndef f():\n    'F.'\n"
        for source, message in [
            (f"import numpy\n{tool}", "plugin.py, line 1: the package numpy needs native code"),
            (f"{tool}    from lxml import etree", "plugin.py, line 5: the package lxml needs native code"),
            (tool, "pyproject.toml: the package lxml needs native code (lxml."),
        ]:
            with self.subTest(source):
                (self.project / "plugin.py").write_text(source)
                run = build(self.project)
                self.assertRegex(run.stderr, f"error: {re.escape(message)}.* Use a pure-Python package")
                self.assertEqual(run.returncode, 1)

    def test_without_rust_pydantic_2_names_the_ways_out(self):
        optional = "try:\n    import numpy, lxml.etree\nexcept ImportError:\n    pass\n"
        (self.project / "plugin.py").write_text(optional + (HERE / "python_packages/plugin.py").read_text())
        run = build(self.project, PATH="", XDG_CACHE_HOME=str(self.host.home / "empty"))
        self.assertRegex(run.stderr, 'error: pydantic 2 has native code .*rustup.* "pydantic<2"')
