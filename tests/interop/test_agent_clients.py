"""Claude Code and Codex as MCP clients. Each has a home of its own, a dummy key, and no network but loopback."""

import base64
import json
import os
import struct
import subprocess
import sys
import unittest
import zlib

from agent_session import LAST_WORDS, URL, offered_tools, tool_results
from host import HERE, NODE, TOOLCELL, Host

PACKAGES = HERE / "node_modules"
CALLS = [["text__stats", {"text": "one two three"}], ["files__read", {"path": "dot.png"}]]


def red_dot():
    """A PNG of one pixel. The clients decode an image before they pass it on."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0\xff\0\0")) + chunk(b"IEND", b"")


class AgentClients(unittest.TestCase):
    def setUp(self):
        self.host = Host("files", "text", "time")
        self.addCleanup(self.host.close)
        self.user, pictures = self.host.home / "user", self.host.home / "pictures"
        for folder in (self.user, pictures):
            folder.mkdir()
        (pictures / "dot.png").write_bytes(red_dot())
        self.host.write("files.toml", f"allow.dirs = [{{ host = '{pictures}', guest = '/data' }}]")
        self.image = base64.b64encode(red_dot()).decode()
        # This also compiles the plugins, for which a client might not wait on a busy machine.
        listed = self.host.run("list", "--json")
        self.assertEqual(listed.returncode, 0, listed.stderr)
        self.tools = {tool["name"] for tool in json.loads(listed.stdout)}

    def converse(self, *command, **variables):
        """Checks the list and the first call, and returns the second call's result as the model got it."""
        isolated = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
        ran = subprocess.run(
            [*isolated, sys.executable, HERE / "agent_session.py", json.dumps(CALLS), *command],
            env={
                "PATH": os.environ["PATH"],
                "HOME": str(self.user),
                "TMPDIR": str(self.host.home),
                **variables,
            },
            cwd=self.user,
            check=False,
            capture_output=True,
            text=True,
        )
        self.assertEqual(ran.returncode, 0, ran.stderr)
        session = json.loads(ran.stdout)
        self.assertEqual(session["said"].strip(), LAST_WORDS)
        requests = [it for it in session["requests"] if it.get("tools")]
        self.assertEqual(set(offered_tools(requests[0])), self.tools | {"list_tools", "reload_tools"})
        stats, image = tool_results(requests[-1])
        self.assertRegex(json.dumps(stats), r"words\W+3\b")
        return image

    def test_claude_code_as_connect_sets_it_up(self):
        # Without CLAUDE_CONFIG_DIR, a developer's own settings could be written to.
        own = {"HOME": str(self.user), "CLAUDE_CONFIG_DIR": str(self.user)}
        connected = self.host.run("connect", "claude-code", "--merge", **own)
        self.assertEqual(connected.returncode, 0, connected.stderr)
        result = self.converse(
            # The package's own `claude` needs an install script, which is not run.
            *(NODE, PACKAGES / "@anthropic-ai/claude-code/cli-wrapper.cjs"),
            *("--print", "Look at the picture.", "--allowedTools", "mcp__toolcell"),
            ANTHROPIC_BASE_URL=URL,
            ANTHROPIC_API_KEY="dummy",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            # Otherwise the model gets only the names, and must search for each schema.
            ENABLE_TOOL_SEARCH="false",
        )
        source = {"type": "base64", "media_type": "image/png", "data": self.image}
        self.assertIn(source, [block.get("source") for block in result])

    def test_codex(self):
        settings = self.user / ".codex/config.toml"
        settings.parent.mkdir()
        settings.write_text(f"""
            model = "mock"
            model_provider = "mock"
            analytics.enabled = false
            features.plugins = false

            [model_providers.mock]
            name = "Mock"
            base_url = "{URL}/v1"
            env_key = "MOCK_KEY"

            [mcp_servers.toolcell]
            # Otherwise Codex starts its turn without a server that is slow to start.
            required = true
            command = {json.dumps(TOOLCELL)}
            args = {json.dumps([*self.host.serve, "--stdio"])}
        """)
        result = self.converse(
            *(NODE, PACKAGES / "@openai/codex/bin/codex.js"),
            *("exec", "--skip-git-repo-check", "Look at the picture."),
            MOCK_KEY="dummy",
        )
        self.assertIsInstance(result, list, "Codex gave the model text alone")
        self.assertIn(f"data:image/png;base64,{self.image}", [block.get("image_url") for block in result])
