"""A real registry on loopback, and a relay in front of it that can spoil what passes."""

import subprocess
import tempfile
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from os import environ
from pathlib import Path
from threading import Thread
from urllib.error import HTTPError
from urllib.request import Request

from host import DIRECT, eventually, free_port, stop

# The bcrypt hash of "sesame".
PASSWORDS = "ada:$2b$04$rZ6oHovQN98e4Z8lJsCwEOz.njnB0MJJ5o1OsOcjRcqKNwptmtCnS"


def free_address():
    return f"127.0.0.1:{free_port()}"


class Registry(ExitStack):
    def __init__(self, has_password=False):
        super().__init__()
        home = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.address = free_address()
        settings = f"version: 0.1\nhttp: {{addr: '{self.address}'}}\n"
        settings += f"storage: {{filesystem: {{rootdirectory: {home}/blobs}}}}\n"
        if has_password:
            (home / "passwords").write_text(PASSWORDS)
            settings += f"auth: {{htpasswd: {{realm: test, path: {home}/passwords}}}}\n"
        (home / "config.yml").write_text(settings)
        command = [environ["REGISTRY"], "serve", home / "config.yml"]
        self.callback(stop, subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        eventually(self.is_up, "the registry")

    def is_up(self):
        try:
            return DIRECT.open(f"http://{self.address}/").close() is None
        except OSError:
            return False


class Relay(ExitStack):
    """`spoil` gets each path and body, and returns the body to send and the length to announce."""

    def __init__(self, registry, spoil):
        super().__init__()

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                accept = {"Accept": self.headers["Accept"]}
                try:
                    answer = DIRECT.open(Request(f"http://{registry.address}{self.path}", headers=accept))
                except HTTPError as refusal:
                    answer = refusal
                with answer:
                    body, length = spoil(self.path, answer.read())
                self.send_response(answer.status)
                if length is not None:
                    self.send_header("Content-Length", str(length))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        self.address = f"127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.shutdown)
