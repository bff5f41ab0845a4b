"""`push` and `pull` with a registry of the test's own, which has TLS, a token server, redirects and indexes."""

import base64
import hashlib
import json
import ssl
import subprocess
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

from host import Host, wasm

NOTES = wasm("notes")
LOGIN = base64.b64encode(b"ada:sesame").decode()
WASIP2 = {"architecture": "wasm", "os": "wasip2"}
LINUX = {"architecture": "amd64", "os": "linux"}


def digest(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """Serves `server.routes`: by path, a body, or the status, the headers and the body."""

    def answer(self):
        server, path = self.server, urlsplit(self.path).path
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
        server.seen.append((self.path, self.headers["Authorization"]))
        route = server.routes.get(path, (404, {}, b""))
        if server.realm and path.startswith("/v2/") and self.headers["Authorization"] != "Bearer good":
            route = (401, {"WWW-Authenticate": f'Bearer realm="{server.realm}",service="test"'}, b"")
        elif self.command == "POST":
            route = (202, {"Location": server.uploads}, b"")
        elif self.command == "PUT":
            server.routes[f"/v2/notes/blobs/{digest(sent)}" if "/upload" in path else path] = sent
            route = (201, {}, b"")
        status, headers, body = (200, {}, route) if isinstance(route, bytes) else route
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


class Transport(unittest.TestCase):
    def setUp(self):
        self.host = Host()
        self.addCleanup(self.host.close)
        certify = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site "
            "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE -keyout key -out site.pem"
        )
        subprocess.run(certify.split(), cwd=self.host.home, check=True, capture_output=True)
        self.registry, self.other, self.plain = self.serve("https"), self.serve("https"), self.serve("http")
        logins = {"auths": {f"localhost:{self.registry.server_port}": {"auth": LOGIN}}}
        (self.host.home / "config.json").write_text(json.dumps(logins))
        (self.host.home / "a.wasm").write_bytes(NOTES)
        self.reference = f"{self.registry.url}/notes:1"

    def serve(self, scheme):
        server = self.host.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.host.home / "site.pem", self.host.home / "key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url, server.seen = f"{scheme}://localhost:{server.server_port}", []
        server.realm, server.uploads = None, "/v2/notes/upload?state=1"
        server.routes = {"/v2/": b"{}", "/token": b'{"access_token": "good"}'}
        # A client that refuses a reply hangs up on it.
        server.handle_error = lambda *_: None
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.host.callback(server.shutdown)
        return server

    def run_command(self, *arguments):
        return self.host.run(*arguments, SSL_CERT_FILE=str(self.host.home / "site.pem"))

    def fails(self, words, *arguments):
        ran = self.run_command(*(arguments or ("pull", self.reference)))
        self.assertEqual((ran.returncode, list(self.host.plugins.iterdir())), (1, []), ran.stderr)
        self.assertIn(words, ran.stderr)

    def pulls(self, *arguments):
        ran = self.run_command("pull", *arguments)
        self.assertEqual(ran.returncode, 0, ran.stderr)
        self.assertEqual(digest((self.host.plugins / "notes.wasm").read_bytes()), digest(NOTES))
        (self.host.plugins / "notes.wasm").unlink()

    def publish(self, manifest, **entry):
        """Serves a manifest under the tag `1`, and returns its entry for an index."""
        text = json.dumps({"schemaVersion": 2, **manifest}).encode()
        self.registry.routes |= {f"/v2/notes/manifests/{it}": text for it in ("1", digest(text))}
        return {"digest": digest(text), "size": len(text), **entry}

    def image(self, *layers, **entry):
        def descriptor(media_type, content):
            self.registry.routes[f"/v2/notes/blobs/{digest(content)}"] = content
            return {"mediaType": media_type, "digest": digest(content), "size": len(content)}

        config = descriptor("application/vnd.oci.image.config.v1+json", b"{}")
        return self.publish({"config": config, "layers": [descriptor(*it) for it in layers]}, **entry)

    def test_the_password_goes_to_the_token_server_and_the_token_to_the_registry_alone(self):
        self.registry.realm = f"{self.other.url}/token"
        self.assertEqual(self.run_command("push", "a.wasm", self.reference).returncode, 0)
        ((path, authorization),) = self.other.seen
        self.assertEqual(authorization, f"Basic {LOGIN}")
        self.assertEqual(
            parse_qs(urlsplit(path).query), {"scope": ["repository:notes:pull,push"], "service": ["test"]}
        )

        self.registry.routes[f"/v2/notes/blobs/{digest(NOTES)}"] = (
            307,
            {"Location": f"{self.other.url}/a"},
            b"",
        )
        self.other.routes |= {"/a": (302, {"Location": "b"}, b""), "/b": NOTES}
        self.pulls(self.reference)
        self.assertEqual(self.other.seen[-2:], [("/a", None), ("/b", None)])
        self.assertEqual({it for _, it in self.registry.seen}, {None, "Bearer good"})

    def test_nothing_leads_from_https_to_http(self):
        self.image(("application/wasm", NOTES))
        self.registry.realm = f"{self.plain.url}/token"
        self.fails("does not use HTTPS")
        self.fails("does not use HTTPS", "push", "a.wasm", self.reference)

        downgrade = (307, {"Location": f"{self.plain.url}/token"}, b"")
        self.registry.realm = f"{self.registry.url}/token"
        for path in ("/token", "/v2/notes/manifests/1", f"/v2/notes/blobs/{digest(NOTES)}"):
            good, self.registry.routes[path] = self.registry.routes[path], downgrade
            self.fails(f"leads on to {self.plain.url}")
            self.registry.routes[path] = good
        self.registry.uploads = f"{self.plain.url}/upload"
        self.fails(f"leads on to {self.plain.url}", "push", "a.wasm", self.reference)
        self.assertEqual(self.plain.seen, [])

    def test_a_server_that_a_registry_redirects_to_cannot_ask_for_the_password(self):
        self.other.realm = f"{self.other.url}/token"
        self.registry.routes["/v2/notes/manifests/1"] = (307, {"Location": f"{self.other.url}/v2/a"}, b"")
        self.fails("refused access")
        self.assertEqual(self.other.seen, [("/v2/a", None)])

    def test_a_manifest_may_have_4_mib(self):
        self.image(("application/wasm", NOTES))
        full = self.registry.routes["/v2/notes/manifests/1"].ljust(4 << 20)
        for headers in ({}, {"Content-Length": None}):
            self.registry.routes["/v2/notes/manifests/1"] = (200, headers, full + b" ")
            self.fails("its manifest is larger than the limit of 4 MiB")
        self.registry.routes["/v2/notes/manifests/1"] = full
        self.pulls(self.reference)

    def test_wassettes_layers_are_pulled_also_from_an_index(self):
        layers = ("application/vnd.wasm.policy.v1+yaml", b"{}"), ("application/vnd.wasm.component.v1", NOTES)
        component = self.image(*layers)
        self.pulls(self.reference)

        container = self.image(("application/vnd.oci.image.layer.v1.tar", b"tar"), platform=LINUX)
        attestation = self.image(("application/vnd.in-toto+json", b"{}"))
        older = self.image(("application/wasm", b"core"), platform={"architecture": "wasm", "os": "wasip1"})
        for entries in [
            [container, older, component | {"platform": WASIP2}],
            [attestation, component],
            [container, component | {"platform": LINUX}],
            [self.publish({"manifests": [component]})],
        ]:
            index = self.publish({"manifests": entries})
            self.pulls(self.reference)
        self.assertIn(index["digest"], (self.host.plugins / "toolcell.lock").read_text())
        self.publish({"manifests": []})
        self.pulls()

    def test_an_index_must_lead_to_one_component_within_32_manifests(self):
        one, other = self.image(("application/wasm", NOTES)), self.image(("application/wasm", b"other"))
        container = self.image(("application/vnd.oci.image.layer.v1.tar", b"tar"))
        for entries, words in [
            ([container], "no WebAssembly artifact"),
            ([one, other], "several components"),
            ([container] * 32 + [one], "more than 32 manifests"),
            ([{"digest": "../../token"}], "not a SHA-256 digest"),
        ]:
            self.publish({"manifests": entries})
            self.fails(words)
        self.publish({"manifests": [container] * 31 + [one]})
        self.pulls(self.reference)

        (self.host.plugins / "toolcell.lock").unlink()
        self.registry.routes[f"/v2/notes/manifests/{one['digest']}"] += b" "
        self.fails("does not match its digest")
