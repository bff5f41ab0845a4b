"""The MCP conformance suite, against the plugin `tests/guests/conformance.rs`."""

import json
import re
import subprocess
import unittest

from host import HERE, NODE, Host, eventually

SUITE = HERE / "node_modules/@modelcontextprotocol/conformance/dist/index.js"


class Conformance(unittest.TestCase):
    def test_2025_11_25(self):
        self.check("2025-11-25", scenarios=33)

    def test_2026_07_28(self):
        self.check("2026-07-28", scenarios=50)

    def check(self, revision, scenarios):
        baseline = HERE / f"expected-failures/{revision}.yml"
        with Host("conformance", "unruly") as host:
            host.write("conformance.toml", "prefix = false")
            host.listen()
            status = run_suite(host, "--requirements", revision, "--expected-failures", baseline)
            results, printed = read_results(host.home / "results"), (host.home / "printed").read_text()

        # The suite's own verdict leaves out the scenarios that it does not score.
        expected = set(re.findall(r"^  - (\S+)", baseline.read_text(), re.MULTILINE))
        failed = {
            scenario if scenario in expected else f"{scenario}:{check['id']}": check.get("errorMessage")
            for scenario, checks in results.items()
            for check in checks
            if check["status"] in ("FAILURE", "WARNING")
        }
        self.assertEqual(len(results), scenarios, printed)
        self.assertEqual({name: why for name, why in failed.items() if name not in expected}, {})
        self.assertEqual(expected - failed.keys(), set(), "these pass now")
        self.assertEqual(status, 0, printed)


def run_suite(host, *arguments):
    """Returns the suite's exit status. Meanwhile changes the plugin folder whenever the plugin asks."""
    changes = 0

    def has_ended():
        nonlocal changes
        if host.log().count("please change the tools") > changes:
            changes += 1
            host.write("unruly.toml", "prefix = false" if changes % 2 else "prefix = true")
            host.reload()
        return suite.poll() is not None

    command = [NODE, SUITE, "server", "--url", f"{host.url}/mcp", "--output-dir", "results", *arguments]
    with (host.home / "printed").open("w") as printed:
        suite = subprocess.Popen(command, cwd=host.home, stdout=printed, stderr=printed)
    host.callback(suite.kill)
    eventually(has_ended, "the suite to end")
    return suite.returncode


def read_results(folder):
    """Each scenario's checks."""
    return {
        re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.+", file.parent.name)[1]: json.loads(file.read_bytes())
        for file in folder.glob("*/checks.json")
    }
