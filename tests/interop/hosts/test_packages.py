"""The wheel and the tarball, installed outside the checkout by someone who has no Rust."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import textwrap
import unittest
import zipfile
from pathlib import Path

from host import HERE, TIMEOUT, announced_address

WHEEL, TARBALL = os.environ["HOST_WHEEL"], os.environ["HOST_TARBALL"]
HANDSHAKE = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (HERE.parents[1] / page).read_text(), re.DOTALL)


class Packages(unittest.TestCase):
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        path = os.pathsep.join([str(Path(shutil.which("npm")).parent), os.defpath])
        self.variables = {"HOME": str(self.home), "PATH": path, "TOOLCELL_CACHE": os.environ["COMPILE_CACHE"]}

    def output(self, *command, **options):
        done = subprocess.run(
            command, cwd=self.home, env=self.variables, text=True, capture_output=True, check=False, **options
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_each_has_the_runtime_once(self):
        with zipfile.ZipFile(WHEEL) as wheel, tarfile.open(TARBALL) as tarball:
            self.assertEqual(
                [it.filename for it in wheel.infolist() if it.file_size > 1 << 20],
                ["toolcell_host/_native.abi3.so"],
            )
            self.assertEqual([it.name for it in tarball if it.size > 1 << 20], ["package/dist/toolcell.node"])

    def test_the_wheel(self):
        self.output(sys.executable, "-m", "venv", "venv")
        self.output("venv/bin/pip", "install", "--no-index", WHEEL)
        self.check_command(self.home / "venv/bin/toolcell")
        for page in ("README.md", "host/python/README.md"):
            self.assertEqual(
                self.output("venv/bin/python", "-c", examples(page, "python")[-1]), "{'results': [3]}\n"
            )
        body = textwrap.indent("".join(examples("docs/python-host.md", "python")), "    ")
        self.assertIn(
            "Allow the tool",
            self.output(
                "venv/bin/python", "-c", f"import asyncio\nasync def main():\n{body}asyncio.run(main())"
            ),
        )

    def test_the_tarball(self):
        self.output("npm", "install", "--offline", "--prefix", ".", TARBALL)
        self.check_command(self.home / "node_modules/.bin/toolcell")
        node = ("node", "--input-type=module", "-e")
        for page in ("README.md", "host/node/README.md"):
            self.assertEqual(self.output(*node, examples(page, "js")[-1]), "{ results: [ 3 ] }\n")
        self.assertEqual(
            self.output(*node, "".join(examples("docs/node-host.md", "js")) + "console.log(events.length)"),
            "4\n",
        )

    def check_command(self, toolcell):
        self.variables["TOOLCELL_PLUGINS"] = "plugins"
        self.output(toolcell, "add", "jq")
        self.assertEqual(
            self.output(toolcell, "call", "jq", "query", '{"filter": "add", "input": [1, 2]}'),
            '{"results":[3]}\n',
        )
        self.assertEqual(
            subprocess.run(
                [toolcell, "--no-such"], env=self.variables, capture_output=True, check=False
            ).returncode,
            2,
        )

        # A client has a PATH of its own.
        entry = json.loads(self.output(toolcell, "connect", "cursor"))["mcpServers"]["toolcell"]
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HANDSHAKE})
        answer = self.output("/usr/bin/env", "PATH=", entry["command"], *entry["args"], input=request + "\n")
        self.assertEqual(json.loads(answer)["result"]["serverInfo"]["name"], "toolcell")

        for stop in (signal.SIGINT, signal.SIGTERM):
            with (self.home / "log").open("w") as log:
                server = subprocess.Popen(
                    [toolcell, "serve", "--listen", "127.0.0.1:0"],
                    cwd=self.home,
                    env=self.variables,
                    stderr=log,
                )
            self.addCleanup(server.kill)
            announced_address(server, self.home / "log")
            server.send_signal(stop)
            self.assertEqual(server.wait(TIMEOUT), 0)
