"""Claude Code and Codex run on a model that writes raw text. Each has a home of its own, and no network but loopback."""

import json
import os
import subprocess
import sys
import unittest

from agent_session import URL
from host import HERE, NODE, TOOLCELL, Host

PACKAGES = HERE / "node_modules"
# The proxy chooses `qwen3-xml` by this name.
MODEL = "Qwen/Qwen3-Coder-30B-A3B-Instruct"


def call(tool, **arguments):
    parameters = "".join(f"<parameter={key}>\n{it}\n</parameter>\n" for key, it in arguments.items())
    return f"<tool_call>\n<function={tool}>\n{parameters}</function>\n</tool_call>"


STATS = call("mcp__tools__text__stats", text="one two three")


class Agents(unittest.TestCase):
    def setUp(self):
        self.host = Host("text")
        self.addCleanup(self.host.close)
        self.user, self.work = self.host.home / "user", self.host.home / "work"
        for folder in (self.user, self.work):
            folder.mkdir()
        self.key = self.host.create_key("--tenant", "acme")
        # This compiles the plugin, for which a client might not wait on a busy machine.
        self.assertEqual(self.host.run("list").returncode, 0)

    def results_of(self, script, *command, **variables):
        """Checks that the task ends, and returns the results of its calls as the model got them."""
        isolated = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
        settings = self.host.home / "proxy.toml"
        settings.write_text(f'[proxy]\nformat = "auto"\nrequest.model = "{MODEL}"')
        serve = [TOOLCELL, *self.host.serve, "--config", str(settings)]
        session = [json.dumps([*script, "All done."]), json.dumps(serve)]
        ran = subprocess.run(
            [*isolated, sys.executable, HERE / "proxied_session.py", *session, *command],
            env={
                "PATH": os.environ["PATH"],
                "HOME": str(self.user),
                "TMPDIR": str(self.host.home),
                **variables,
            },
            cwd=self.work,
            check=False,
            capture_output=True,
            text=True,
        )
        self.assertEqual(ran.returncode, 0, ran.stderr)
        session = json.loads(ran.stdout)
        self.assertEqual(session["said"].strip(), "All done.")
        messages = session["requests"][-1]["messages"]
        self.assertEqual([it["role"] for it in messages].count("system"), 1)
        return [it["content"] for it in messages if it["role"] == "tool"]

    def test_claude_code_writes_a_file_and_reads_it(self):
        path = self.work / "tide.txt"
        example = f"I will not run this:\n```\n{call('Write', file_path=path, content='wrong')}\n```\n"
        _, read = self.results_of(
            [
                f"<think>Write first.</think>{example}{call('Write', file_path=path, content='high at noon')}",
                call("Read", file_path=path, limit=5, offset="None"),
            ],
            # The package's own `claude` needs an install script, which is not run.
            *(NODE, PACKAGES / "@anthropic-ai/claude-code/cli-wrapper.cjs"),
            *("--print", "Note the tide.", "--allowedTools", "Write,Read"),
            ANTHROPIC_BASE_URL=URL,
            ANTHROPIC_API_KEY=self.key,
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        )
        self.assertEqual(path.read_text(), "high at noon")
        self.assertIn("high at noon", read)

    def results_of_codex(self, model, script):
        settings = self.user / ".codex/config.toml"
        settings.parent.mkdir()
        settings.write_text(f"""
            model = "{model}"
            model_provider = "toolcell"
            # Codex's own sandbox cannot start within this one.
            sandbox_mode = "danger-full-access"
            analytics.enabled = false
            features.plugins = false

            [model_providers.toolcell]
            name = "Toolcell"
            base_url = "{URL}/v1"
            env_key = "TOOLCELL_KEY"

            [mcp_servers.tools]
            required = true
            command = {json.dumps(TOOLCELL)}
            args = {json.dumps([*self.host.serve, "--stdio"])}
        """)
        codex = (
            NODE,
            PACKAGES / "@openai/codex/bin/codex.js",
            "exec",
            "--skip-git-repo-check",
            "Note the tide.",
        )
        return self.results_of(script, *codex, TOOLCELL_KEY=self.key)

    def test_codex_runs_a_command_and_a_tool_of_a_namespace(self):
        write = call("exec_command", cmd="echo high at noon > tide.txt")
        _, stats = self.results_of_codex(MODEL, [f"<think>Write first.</think>So.\n{write}", STATS])
        self.assertEqual((self.work / "tide.txt").read_text(), "high at noon\n")
        self.assertRegex(stats, r"words\W+3\b")

    def test_codex_runs_a_custom_tool_and_one_that_it_has_searched_for(self):
        patch = call(
            "apply_patch", input="*** Begin Patch\n*** Add File: tide.txt\n+high at noon\n*** End Patch"
        )
        # Codex offers these two kinds of tool only to a model whose name it knows.
        *_, stats = self.results_of_codex("gpt-5.5", [patch, call("tool_search", query="text stats"), STATS])
        self.assertEqual((self.work / "tide.txt").read_text(), "high at noon\n")
        self.assertRegex(stats, r"words\W+3\b")
