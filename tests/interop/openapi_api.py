"""An API on this machine that records each request, and a host that offers documents for it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from host import Host

SCOPE = "/v1/tenants/default/envs/default"


class Recorded(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        # Python reads a header's bytes as Latin-1.
        headers = {name.lower(): value.encode("latin-1").decode() for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        self.server.requests.append(Recorded(self.command, self.path, headers, body))
        status, headers, body = self.server.replies.pop(0) if self.server.replies else (200, {}, b"{}")
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_PUT = do_POST = do_DELETE = do_OPTIONS = do_HEAD = do_PATCH = answer

    def log_message(self, *_):
        pass


class Api(ThreadingHTTPServer):
    """It gives the `replies`, each a status, headers and a body, and then `{}`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.replies = [], []
        self.address = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class ApiHost(Host):
    def __init__(self):
        super().__init__()
        self.api = Api()
        self.callback(self.api.close)

    def offer(self, file, document, sidecar=""):
        """Adds a document such as `pets.openapi.json`, whose requests go to the recording API."""
        address = self.api.address
        settings = f'[allow]\nhosts = ["{address}"]\n[config]\nserver = "http://{address}"\n{sidecar}'
        self.write(f"{file.split('.')[0]}.toml", settings)
        self.write(file, document)

    def tools(self):
        """The schema of each tool, by plugin and operation."""
        tools = {}
        for tool in json.loads(self.request(f"{SCOPE}/tools")[1]):
            tools.setdefault(tool["plugin"], {})[tool["operation"]] = tool["parameters"]
        return tools

    def call(self, plugin, operation, arguments):
        """The status and the JSON of a call's answer."""
        status, body = self.request(f"{SCOPE}/tools/{plugin}/{operation}", arguments)
        return status, json.loads(body)
