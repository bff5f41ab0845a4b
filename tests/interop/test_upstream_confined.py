"""Real servers, launchers and HTTP clients in confinement. `npx` and `uvx` fetch from this machine's registries."""

import json
import os
import shutil
import ssl
import subprocess
import sys
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from host import HERE, NODE, PROGRAMS, Host, eventually, stop

PINNED = json.loads((HERE / "package.json").read_text())["devDependencies"]
MEMORY, FILESYSTEM = (f"@modelcontextprotocol/server-{it}" for it in ("memory", "filesystem"))
UVX = str(Path(sys.executable).with_name("uvx"))
SHELL_SERVER = str(HERE.parent / "e2e/upstream/server.py")


class Confined(unittest.TestCase):
    def setUp(self):
        self.host = self.enterContext(Host())

    def start(self, **entry):
        self.host.write("mcp.json", json.dumps({"mcpServers": {"s": {**entry, "shared": True}}}))
        self.host.listen()

    def call(self, tenant, tool, **arguments):
        """The status and the body of a call's answer, once the tenant's server has started."""

        def answer():
            path = f"/v1/tenants/{tenant}/envs/prod/tools/mcp__s/{tool}"
            status, body = self.host.request(path, arguments)
            self.assertNotIn("It is confined", self.host.log())
            return status != 503 and (status, json.loads(body))

        return eventually(answer, "the server to start")

    def passes(self, tenant, tool, **arguments):
        status, body = self.call(tenant, tool, **arguments)
        self.assertEqual(status, 200, body)
        return body


class Memory(Confined):
    def assert_each_tenant_has_a_graph(self, **entry):
        def names(tenant):
            return [it["name"] for it in self.passes(tenant, "read_graph")["entities"]]

        self.start(**entry)
        for tenant in ("acme", "globex"):
            self.assertEqual(names(tenant), [])
            entity = {"name": tenant, "entityType": "company", "observations": []}
            self.passes(tenant, "create_entities", entities=[entity])
        stop(self.host.process)
        self.host.listen()
        self.assertEqual([names("acme"), names("globex")], [["acme"], ["globex"]])
        self.assertEqual(list((HERE / "node_modules" / MEMORY).rglob("memory.json*")), [])

        self.assertEqual(self.host.run("tenants", "erase", "acme", "--yes").returncode, 0)
        self.assertFalse((self.host.home / "data/upstream/acme").exists())

    def test_an_installed_program(self):
        self.assert_each_tenant_has_a_graph(command=str(PROGRAMS / "mcp-server-memory"))

    def test_an_installed_script(self):
        script = HERE / "node_modules" / MEMORY / "dist/index.js"
        self.assert_each_tenant_has_a_graph(command=NODE, args=[str(script)])

    def test_npx_with_no_hosts_at_all(self):
        self.assert_each_tenant_has_a_graph(
            command="npx", args=["-y", f"{MEMORY}@{PINNED[MEMORY]}"], hosts=[]
        )


class Filesystem(Confined):
    def test_each_tenant_has_only_its_own_folder(self):
        files = self.host.home / "files"
        for tenant in ("acme", "globex"):
            (files / tenant).mkdir(parents=True)
        # The server is also told to allow what is closed, so that its own checks prove nothing.
        folders = [files / "{tenant}", self.host.plugins, self.host.home / "data"]
        self.start(command="npx", args=["-y", f"{FILESYSTEM}@{PINNED[FILESYSTEM]}", *map(str, folders)])
        for tenant in ("acme", "globex"):
            self.passes(tenant, "write_file", path=str(files / tenant / "note"), content=tenant)
            self.assertEqual((files / tenant / "note").read_text(), tenant)
        private = self.host.home / "data/upstream/globex/prod/note"
        self.passes("globex", "write_file", path=str(private), content="globex")

        self.assertEqual(
            self.passes("acme", "read_text_file", path=str(files / "acme/note"))["content"], "acme"
        )
        for closed in (files / "globex/note", private, self.host.plugins / "mcp.json"):
            self.assertTrue(closed.exists())
            self.assertEqual(self.call("acme", "read_text_file", path=str(closed))[0], 400)
        found = self.passes("acme", "search_files", path=str(self.host.home / "data"), pattern="**/*")
        self.assertNotRegex(found["content"], "globex|toolcell.db")
        planted = str(self.host.home / "data/planted")
        self.assertEqual(self.call("acme", "write_file", path=planted, content="")[0], 400)


class Uvx(Confined):
    def assert_tells_the_time(self, **more):
        self.start(command=UVX, args=["mcp-server-time==2026.10.19"], **more)
        self.assertIn(
            "Europe/Oslo", json.dumps(self.passes("acme", "get_current_time", timezone="Europe/Oslo"))
        )

    def test_with_an_open_network(self):
        self.assert_tells_the_time()

    def test_with_hosts(self):
        self.assert_tells_the_time(hosts=["api.example.com"])


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-length", "5")
        self.end_headers()
        self.wfile.write(b"hello")

    def log_message(self, *_):
        pass


class Clients(Confined):
    def site(self, scheme):
        site = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Greeter))
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.host.home / "site.pem", self.host.home / "site.key")
            site.socket = context.wrap_socket(site.socket, server_side=True)
        threading.Thread(target=site.serve_forever).start()
        self.addCleanup(site.shutdown)
        return f"{scheme}://localhost:{site.server_port}"

    def test_they_reach_the_listed_hosts_and_no_others(self):
        certify = "req -x509 -newkey rsa:2048 -nodes -subj /CN=site -addext subjectAltName=DNS:localhost"
        command = ["openssl", *certify.split(), "-keyout", "site.key", "-out", "site.pem"]
        subprocess.run(command, cwd=self.host.home, check=True, capture_output=True)
        listed, other = ([self.site("http"), self.site("https")] for _ in range(2))
        trust = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"]
        # Node reads the proxy's variables only from 22.21 on, and the machine's own release may be older.
        others = [it for it in os.get_exec_path() if Path(it) != PROGRAMS]
        nodes = {NODE, shutil.which("node", path=os.pathsep.join(others))}
        self.start(
            command=sys.executable,
            args=[SHELL_SERVER, *nodes],
            env=dict.fromkeys(trust, str(self.host.home / "site.pem")),
            hosts=[url.split("//")[1] for url in listed],
        )
        clients = [
            "curl --silent --fail URL",
            f"{sys.executable} -c 'import urllib.request as it; print(it.urlopen(\"URL\").read())'",
            f"{sys.executable} -c 'import requests; print(requests.get(\"URL\").text)'",
            f"{sys.executable} -c 'import httpx2; print(httpx2.get(\"URL\").text)'",
        ]
        for node in nodes:
            clients.append(f"{node} -e 'fetch(\"URL\").then((it) => it.text()).then(console.log)'")
            clients.append(f'{node} -e \'require("SCHEME").get("URL", (it) => it.pipe(process.stdout))\'')
        for client in clients:
            for url in listed + other:
                with self.subTest(client=client, url=url):
                    script = client.replace("URL", url).replace("SCHEME", url.split(":")[0])
                    outcome = self.passes("acme", "echo", shell=script)
                    self.assertEqual("hello" in outcome["stdout"], url in listed, outcome)
        for url in other:
            self.assertIn(f'"hosts": ["{url.split("//")[1]}"]', self.host.log())
