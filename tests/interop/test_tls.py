"""The HTTPS of a plugin and of the proxy, against a server on OpenSSL whose certificate is made for the test."""

import json
import os
import ssl
import subprocess
import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

from host import TOOLCELL, Host

MODELS = b'{"data": [{"id": "secure"}]}'


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.credentials.append(self.headers["Authorization"])
        self.send_response(200)
        if self.path == "/v1/models":
            self.send_header("Content-Length", str(len(MODELS)))
        # Otherwise no length follows, and Python closes without TLS's close_notify.
        self.end_headers()
        self.wfile.write(MODELS if self.path == "/v1/models" else b"hello")

    def log_message(self, *_):
        pass


class Tls(unittest.TestCase):
    def setUp(self):
        self.host = Host("granted")
        self.addCleanup(self.host.close)
        self.site = self.host.enter_context(HTTPServer(("127.0.0.1", 0), Greeter))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certify("site"), self.host.home / "site.key")
        self.site.socket, self.site.credentials = context.wrap_socket(self.site.socket, server_side=True), []
        threading.Thread(target=self.site.serve_forever).start()
        self.addCleanup(self.site.shutdown)
        hosts = [f"{name}:{self.site.server_port}" for name in ("localhost", "127.0.0.1")]
        self.host.write("granted.toml", f"allow.hosts = {hosts}\n[secrets.a]\nenv = 'TOKEN'\nhosts = {hosts}")

    def certify(self, name):
        command = (
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} "
            "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE "
            f"-keyout {name}.key -out {name}.pem"
        )
        subprocess.run(command.split(), cwd=self.host.home, check=True, capture_output=True)
        return self.host.home / f"{name}.pem"

    def get(self, name, roots):
        arguments = json.dumps({"url": f"https://{name}:{self.site.server_port}/"})
        command = [TOOLCELL, "call", "granted", "request", arguments, *self.host.serve[1:]]
        variables = {"HOME": os.fspath(self.host.home), "SSL_CERT_FILE": os.fspath(roots), "TOKEN": "s3cret"}
        return json.loads(subprocess.run(command, env=variables, capture_output=True, check=False).stdout)

    def test_a_secret_goes_only_to_a_server_that_proves_its_name(self):
        trusted = self.host.home / "site.pem"
        self.assertIn("certificate", self.get("localhost", self.certify("other"))["error"])
        self.assertIn("certificate", self.get("127.0.0.1", trusted)["error"])
        self.assertEqual(self.get("localhost", trusted)["body"], "hello")
        self.assertEqual(self.site.credentials, ["Bearer s3cret"])

    def test_the_proxy_asks_only_a_server_that_proves_its_name(self):
        for name, status in [("127.0.0.1", 502), ("localhost", 200)]:
            with Host() as proxy, mock.patch.dict(os.environ, SSL_CERT_FILE=str(self.host.home / "site.pem")):
                proxy.serve += ["--upstream", f"https://{name}:{self.site.server_port}"]
                proxy.listen()
                self.assertEqual(proxy.request("/v1/models")[0], status)
        self.assertEqual(len(self.site.credentials), 1)
