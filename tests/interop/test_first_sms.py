"""Follows docs/first-sms.md: writes its files, runs its commands, and expects its output."""

import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

from host import HERE, TIMEOUT, TOOLCELL, Host, announced_address, eventually, stop

CHECKOUT = HERE.parent.parent
PAGE = (CHECKOUT / "docs/first-sms.md").read_text()


def pattern(shown):
    """Dots stand for any part of a line, and a time for any time."""
    parts = re.split(r"\.\.\.|\d{4}-[\d-]+T[\d:]+Z", shown)
    return ".+".join(map(re.escape, parts))


class FirstSms(unittest.TestCase):
    def setUp(self):
        self.host = Host()
        self.addCleanup(self.host.close)
        self.folder, programs = self.host.home / "empty", self.host.home / "bin"
        self.folder.mkdir()
        programs.mkdir()
        (programs / "toolcell").symlink_to(Path(TOOLCELL).resolve())
        (programs / "python3").symlink_to(Path(sys.executable).resolve())
        self.variables = {"PATH": f"{programs}{os.pathsep}{os.defpath}", "HOME": str(self.host.home)}
        self.variables["TOOLCELL_CACHE"] = os.path.abspath(os.environ["COMPILE_CACHE"])
        # The page's ports may be taken here, so each stands for one that was free.
        self.ports = {}

    def localised(self, text):
        return re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda port: self.ports.get(port[0], port[0]), text)

    def start(self, command, shown):
        start, port = re.fullmatch(r"(.*\D)(\d+) &", command).groups()
        log, folder = self.host.home / f"{port}.log", CHECKOUT if "tests." in command else self.folder
        with log.open("w") as output:
            process = subprocess.Popen(
                f"exec {start}0", shell=True, cwd=folder, env=self.variables, stdout=output, stderr=output
            )
        self.host.callback(stop, process)
        interface, self.ports[port] = announced_address(process, log).split(":")
        self.assertEqual(interface, "127.0.0.1")
        self.host.url = f"http://127.0.0.1:{self.ports[port]}"
        self.assertIn(self.localised(shown), log.read_text())

    def output(self, command):
        options = {"cwd": self.folder, "env": self.variables, "timeout": TIMEOUT}
        done = subprocess.run(command, shell=True, check=False, capture_output=True, text=True, **options)
        self.assertEqual(done.returncode, 0, done)
        self.assertNotIn("warn", done.stderr.lower())
        return done.stdout

    def follow(self, command, shown):
        if command.startswith("export "):
            self.variables |= dict(it.split("=") for it in command.split()[1:])
        elif command.endswith("&"):
            self.start(command, shown)
        elif "\n1 delivered" in shown:
            eventually(lambda: re.fullmatch(pattern(shown), self.output(command)), "the updater's tick")
        else:
            self.assertRegex(self.output(command), rf"\A{pattern(shown)}\Z")

    def test_the_page_leads_to_a_delivered_message(self):
        for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE):
            if language == "toml":
                (self.folder / re.match(r"# (\S+)\n", block)[1]).write_text(self.localised(block))
                continue
            self.assertEqual(language, "console")
            for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                self.follow(*step.split("\n", 1))

        self.assertIn("1 delivered, 0 sent", self.output("toolcell messages"))
        self.assertEqual((self.host.home / "8099.log").read_text().count("Your order has shipped."), 1)
        self.assertIn(b'"configured__sms"', self.host.request("/v1/tenants/default/envs/default/tools")[1])
        self.assertTrue((self.folder / "data/credentials.key").is_file())
