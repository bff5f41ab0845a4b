"""The Python SDK's builder, as far as it goes without componentize-py."""

import tempfile
import unittest
import zipfile
from pathlib import Path

from test_python_sdk import build, new_project, python

# isort: split
from toolcell._build import pyproject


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
