"""A `toolcell` with folders of its own. `cargo xtask test --interop` says where the built files are."""

import json
import os
import random
import re
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

HERE = Path(__file__).resolve().parent
TOOLCELL = os.environ["TOOLCELL"]
PROGRAMS = HERE / "node_modules/.bin"
NODE = shutil.which("node", path=os.pathsep.join([str(PROGRAMS), os.environ["PATH"]]))
DIRECT = build_opener(ProxyHandler({}))
# Only a test that is failing waits this many seconds.
TIMEOUT = 120


def eventually(probe, what):
    """Polls `probe`, and returns its first true value."""
    deadline = time.monotonic() + TIMEOUT
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.02)
    return found


def stop(process):
    process.terminate()
    try:
        process.wait(TIMEOUT)
    finally:
        process.kill()


def free_port():
    """A port below those that the kernel hands out, so that no other socket gets it before the server does."""

    def probe():
        port = random.randrange(10_000, 32_768)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port

    return eventually(probe, "a free port")


def announced_address(process, log):
    """Waits until a server has written to the file `log` the whole line that says where it listens."""

    def announcement():
        text = log.read_text(errors="replace")
        assert process.poll() is None, text
        return re.search(r"listening on https?://([\d.:]+)(?: .*)?\n", text)

    return eventually(announcement, "the address")[1]


def wasm(plugin):
    """A plugin of `plugins/` or of `tests/guests/`."""
    places = (Path(os.environ[it], f"{plugin}.wasm") for it in ("BUILT_PLUGINS", "BUILT_FIXTURES"))
    return next(it for it in places if it.exists()).read_bytes()


def scripted(**script):
    """tests/guests/scripted.rs, with this script."""
    blank = wasm("scripted")
    text, start = json.dumps(script, separators=(",", ":")).encode(), blank.index(b"<script goes here>")
    assert len(text) <= 1 << 16
    return blank[:start] + text + blank[start + len(text) :]


class Host(ExitStack):
    """A host with scratch folders. Closing it stops the server and removes the folders."""

    def __init__(self, *plugins):
        super().__init__()
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.plugins = self.home / "plugins"
        self.plugins.mkdir()
        self.process = self.url = None
        self.opener = DIRECT
        self.data = ["--data", str(self.home / "data")]
        self.serve = [
            "serve",
            "--plugins",
            str(self.plugins),
            "--cache",
            os.environ["COMPILE_CACHE"],
            *self.data,
        ]
        for name in plugins:
            self.add(name)

    def add(self, plugin, folder="."):
        self.write(f"{folder}/{plugin}.wasm", wasm(plugin))

    def write(self, name, content):
        """Writes a plugin file atomically, so that the watcher never sees half of it."""
        draft, path = self.home / "draft", self.plugins / name
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)

    def run(self, *arguments, **variables):
        """Runs a command in the home folder, to its end."""
        own = {"TOOLCELL_PLUGINS": str(self.plugins), "TOOLCELL_CACHE": os.environ["COMPILE_CACHE"]}
        own |= {"TOOLCELL_DATA": str(self.home / "data"), "DOCKER_CONFIG": str(self.home)}
        command, variables = [TOOLCELL, *arguments], os.environ | own | variables
        return subprocess.run(
            command, check=False, capture_output=True, text=True, cwd=self.home, env=variables
        )

    def create_key(self, *terms):
        command = [TOOLCELL, "keys", "create", *self.data, "--log", "error", *terms]
        return subprocess.check_output(command, text=True).strip()

    def configure(self, toml):
        """Gives the server a settings file."""
        (self.home / "toolcell.toml").write_text(toml)
        self.serve += ["--config", str(self.home / "toolcell.toml")]

    def listen(self, port=0, tls=None):
        """Serves, and returns once the plugins have loaded. For HTTPS, `tls` is the client's SSL context."""
        with (self.home / "log").open("w") as log:
            command = [TOOLCELL, *self.serve, "--listen", f"127.0.0.1:{port}"]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log)
        self.callback(stop, self.process)
        self.url = ("https://" if tls else "http://") + announced_address(self.process, self.home / "log")
        if tls:
            self.opener = build_opener(ProxyHandler({}), HTTPSHandler(context=tls))
        eventually(lambda: self.request("/readyz")[0] == 200, "the first load")

    def log(self):
        return (self.home / "log").read_text(errors="replace")

    def request(self, path, body=None, headers=None):
        """The status and the body of the answer. A request with a body is a POST."""
        data = None if body is None else json.dumps(body).encode()
        request = Request(self.url + path, data, {"Content-Type": "application/json", **(headers or {})})
        try:
            answer = self.opener.open(request, timeout=TIMEOUT)
        except HTTPError as refusal:
            answer = refusal
        with answer:
            return answer.status, answer.read()

    def reload(self):
        return json.loads(self.request("/v1/admin/reload", {})[1])
