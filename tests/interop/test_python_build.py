"""The Python SDK's builder, as far as it goes without componentize-py."""

import subprocess
import tempfile
import unittest
import zipfile
from pathlib import Path

from test_python_sdk import build, new_project, python

# isort: split
from toolcell._build import pyproject
from toolcell._build.imports import outside_imports
from toolcell._build.project import project_files
from toolcell._errors import BuildError


class Builder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.home = Path(folder.name)
        self.project = new_project(self.home)

    def test_a_new_project_passes_its_tests_with_nothing_installed(self):
        run = python(self.project, "-S", "-m", "unittest")
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertIn("Ran 3 tests", run.stderr)

    def test_a_mistake_fails_the_build_in_one_line(self):
        for source, message in [
            ("print('hello')", "the plugin has no tools"),
            ("\ndef f(:", "plugin.py, line 2: "),
            ("import no_such_package", "plugin.py, line 1: ModuleNotFoundError"),
            (
                "from toolcell import tool\n@tool\ndef f(a): pass",
                "the tool 'f': the parameter 'a' has no type",
            ),
        ]:
            with self.subTest(source):
                (self.project / "plugin.py").write_text(source)
                run = build(self.project)
                self.assertEqual((run.returncode, run.stdout, run.stderr.count("\n")), (1, "", 1), run.stderr)
                self.assertIn(f"error: {message}", run.stderr)

    def test_a_variable_that_the_import_needs_fails_the_build(self):
        (self.project / "plugin.py").write_text("import os\nos.environ['NO_SUCH_VARIABLE']")
        self.assertRegex(build(self.project).stderr, "line 2: KeyError.* A build has no variables")

    def test_requirements_are_installed_when_they_change(self):
        # With no tools, each build ends after the installation, and so empty wheels will do.
        (self.project / "plugin.py").write_text("")
        offline = {"PATH": "", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": self.home.as_uri()}
        self.assertIn(".venv/bin/pip install componentize-py==0.25.1", build(self.project, **offline).stderr)
        self.assertFalse((self.project / ".venv").exists())

        self.add_wheel("componentize_py", "0.25.1")
        self.assertIn("Installing into .venv", build(self.project, **offline).stderr)
        self.assertRegex(build(self.project, **offline).stderr, "^error: the plugin has no tools")

        self.add_wheel("helper", "1")
        settings = self.project / "pyproject.toml"
        settings.write_text(settings.read_text().replace("# Add", '"helper", # Add'))
        (self.project / "plugin.py").write_text("import helper")
        self.assertRegex(build(self.project, **offline).stderr, "(?s)Installing .*helper.*has no tools")

    def add_wheel(self, name, version):
        with zipfile.ZipFile(self.home / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            about = f"{name}-{version}.dist-info"
            wheel.writestr(f"{name}.py", "")
            wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{about}/RECORD", "")

    def test_dependencies_are_found_without_a_toml_parser(self):
        for text, found in [
            ((self.project / "pyproject.toml").read_text(), ["componentize-py==0.25.1"]),
            ("[project]\ndependencies = [ # [a]\n  'b[c]>=1',\n]\n[d]\ne = []", ["b[c]>=1"]),
            ("[project]\nname = 'a'\n[tool.b]\ndependencies = ['c']", []),
        ]:
            with self.subTest(text):
                self.assertEqual(pyproject.scan_list(text, "project", "dependencies"), found)


class Contents(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.home = Path(folder.name)
        self.project = new_project(self.home)
        (self.project / "_gitignore").rename(self.project / ".gitignore")

    def write(self, *names, text=""):
        for name in names:
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(text)

    def packed(self):
        return set(project_files(self.project)) - {"plugin.py"}

    def test_secrets_and_tools_stay_out(self):
        wanted = {"data/a.csv", "lib/credentials.py", "lib/build/a.py", "templates/README.md"}
        self.write(*wanted, ".env", "prod.env", "data/.netrc", ".git/config", "SERVER.KEY", "lib/id_rsa")
        self.write("secrets.toml", "secrets/a.txt", "credentials.json", "dist/a.toml", "a.wasm", "uv.lock")
        self.write("tests/a.json", "lib/test_a.py", "env/pyvenv.cfg", "env/a.py", ".venv/a.py")
        self.write("robot.json", text=r'{"key": "-----BEGIN PRIVATE KEY-----\nMIIE"}')
        self.write("failure.txt", text="toolcell-recording 1 abc\n")
        (self.home / "outside").write_text("private")
        (self.project / "link.txt").symlink_to(self.home / "outside")
        self.assertEqual(self.packed(), wanted)

    def test_it_ignores_what_git_ignores(self):
        self.write("a.txt", "keep.txt", "d/a.txt", "d/keep.txt", "top", "d/top", "out/a", "d/out", "e/f/g/h")
        self.write("e/h", "n1", "n2", "nx", "#a", "a b", "d/local", "local", "above", "d/x/y", "info", "q/r")
        self.write(".gitignore", text="# c\n*.txt\n!keep.txt\n/top\nout/\ne/**/h\nn[!x]\n\\#a\na?b  \nq/**\n")
        self.write("d/.gitignore", text="local\nkeep.txt\n!a.txt\n")
        (self.home / ".gitignore").write_text("above\n/my project/d/x\n")
        subprocess.run(["git", "init", "--quiet", "--template=", self.home], check=True)
        self.write("../.git/info/exclude", text="info\n")
        command = ["git", "-c", "core.excludesFile=", "ls-files", "-z", "--others", "--exclude-standard"]
        listed = subprocess.check_output(command, cwd=self.project, text=True).split("\0")
        data = {it for it in listed if it and ("." not in it or it.endswith(".txt"))}
        self.assertEqual(data, self.packed())
        self.assertIn("d/a.txt", data)

    def test_the_project_may_include_and_exclude(self):
        self.write("model/a.bin", "model/b.bin", "ca.pem", "notes/a.txt")
        self.write(".gitignore", text="model/")
        settings = "[tool.toolcell]\ninclude = ['model', '*.pem']\nexclude = ['notes', '*/b.*']"
        self.write("pyproject.toml", text=settings)
        self.assertEqual(self.packed(), {"model/a.bin", "ca.pem"})
        for pattern, message in [("lost", "no such file"), ("../*", "within the project")]:
            self.write("pyproject.toml", text=f"[tool.toolcell]\ninclude = ['{pattern}']")
            self.assertRaisesRegex(BuildError, message, self.packed)

    def test_reading_a_file_that_is_not_packed_fails_the_build(self):
        self.write(".env")
        self.write("plugin.py", text="open('.env')")
        self.assertRegex(build(self.project).stderr, "line 1: FileNotFoundError.* add to `include`")

    def test_a_module_with_a_standard_name_fails_the_build(self):
        self.write("plugin.py", text="import html\nimport statistics")
        self.write("html/pages.py", "statistics.py")
        self.assertRegex(build(self.project).stderr, "line 2: the project's statistics.py has the name")

    def test_imports_are_found_wherever_the_plugin_leads(self):
        self.write("plugin.py", text="from lib import a\nif TYPE_CHECKING:\n import typed")
        self.write("lib/a.py", text="def f():\n from . import b\n from late.inner import name")
        self.write("lib/b.py", text="try:\n import fast\nexcept ImportError:\n import slow")
        self.write("script.py", text="import unused")
        found = {(it.module, it.optional) for it in outside_imports(project_files(self.project))}
        self.assertEqual(found, {("late.inner", False), ("fast", True), ("slow", False)})
