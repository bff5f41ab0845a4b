"""Who gets a database and at which address, and what a server that misbehaves can do to the host."""

import json
import socket
import struct
import threading
import unittest
from urllib.error import HTTPError
from urllib.request import Request

from databases import GrantingHost, PostgresShop, started, url_of
from host import Host, wasm


class Grants(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.server = started(PostgresShop, cls)
        cls.url, cls.address = url_of(cls.server), f"127.0.0.1:{cls.server.port}"

    def setUp(self):
        self.host = self.enterContext(GrantingHost())

    def call(self, *options, sql="SELECT 1", **variables):
        """What the command prints for a query on `shop`."""
        arguments = json.dumps({"database": "shop", "sql": sql})
        done = self.host.run("call", "granted", "sql", arguments, *options, **variables)
        return done.stdout + done.stderr

    def test_the_command_grants_and_revokes(self):
        def grant(*words):
            done = self.host.run("grant", "granted", "--db", *words)
            return done.returncode, done.stderr

        self.assertIn('[allow] databases = [{ name = "shop", env = "VARIABLE" }]', self.call())
        status, refusal = grant(f"shop={self.url}")
        self.assertTrue(status and "never the URL itself" in refusal and "clerk" not in refusal, refusal)
        self.assertIn("is Toolcell's own", grant("shop=TOOLCELL_DATABASE")[1])
        self.assertEqual(grant("shop=SHOP_URL")[0], 0)
        self.assertIn("its URL is not set", self.call())
        self.assertIn("its URL must have the form", self.call(SHOP_URL="host=db"))
        update = {"sql": "UPDATE orders SET total = total", "SHOP_URL": self.url}
        self.assertIn("write = true", self.call(**update))
        self.assertEqual(grant("shop=SHOP_URL:rw")[0], 0)
        self.assertEqual(json.loads(self.call(**update))["affected"], 2)
        self.assertIn("Keep them apart", self.host.run("grant", "granted", "--var", "SHOP_URL").stderr)
        self.assertEqual(grant("shop", "--revoke")[0], 0)
        self.assertIn("was refused the database 'shop'", self.call(**update))

    def test_a_url_at_the_root_is_one_tenants_unless_it_names_the_tenant(self):
        self.host.write("granted.toml", "allow.databases = [{ name = 'shop', env = 'URL' }]")
        self.assertIn("was refused the database", self.call("--tenant", "acme", URL=self.url))
        self.host.write("granted.toml", "allow.databases = [{ name = 'shop', env = 'URL_{tenant}' }]")
        self.assertIn('"truncated"', self.call("--tenant", "acme", URL_acme=self.url))
        self.assertIn("is not set", self.call("--tenant", "globex", URL_acme=self.url))

    def put(self, path, body):
        data = body.encode() if isinstance(body, str) else body
        self.host.opener.open(Request(self.host.url + path, data, method="PUT")).close()

    def test_a_stored_url_reaches_only_what_the_operator_opened(self):
        port = self.server.port
        entries = {"closed": "", "open": f", hosts = ['{self.address}', '0.0.0.0:{port}']"}
        entries = [
            f"{{ name = '{it}', stored = 'scope', secret = 'url'{more} }}" for it, more in entries.items()
        ]
        self.host.write("granted.toml", f"allow.databases = [{', '.join(entries)}]")
        self.host.listen()
        for database, secret, expected in [
            ("closed", {"value": self.url}, f'hosts = ["{self.address}"]'),
            ("closed", {"value": url_of(self.server, host="localhost")}, "which has a private address"),
            ("closed", {"value": url_of(self.server, host="2130706433")}, "which has a private address"),
            (
                "open",
                {"value": url_of(self.server, host="0.0.0.0", options="?sslmode=disable")},
                "verified TLS",
            ),
            ("open", {"value": self.url, "hosts": ["127.0.0.1:1"]}, "the stored secret's `hosts` lack"),
        ]:
            self.put("/v1/tenants/default/envs/default/secrets/url", json.dumps(secret))
            kind, message = self.host.failure(database, "SELECT 1")
            self.assertEqual(kind, "denied", message)
            self.assertIn(expected, message)
        self.put("/v1/tenants/default/envs/default/secrets/url", json.dumps({"value": self.url}))
        self.assertEqual(self.host.value("open", "SELECT 1"), 1)

    def test_an_uploaded_plugin_gets_only_a_stored_url_at_allowed_hosts(self):
        self.host.configure(f"[uploads]\ntenants = ['*']\nstored_secrets = true\nhosts = ['{self.address}']")
        self.host.listen()
        scope = "/v1/tenants/acme/envs/default"
        self.put(f"{scope}/plugins/own", wasm("granted"))
        for source in ("env = 'URL'", "stored = 'scope'", "stored = 'scope', hosts = ['127.0.0.1:*']"):
            with self.assertRaises(HTTPError) as raised:
                self.put(
                    f"{scope}/plugins/own/settings", f"allow.databases = [{{ name = 'shop', {source} }}]"
                )
            with raised.exception as refusal:
                self.assertIn(b"does not allow the database 'shop'", refusal.read())
        entry = f"{{ name = 'shop', stored = 'scope', hosts = ['{self.address}'] }}"
        self.put(f"{scope}/plugins/own/settings", f"allow.databases = [{entry}]")
        self.put(f"{scope}/secrets/shop", json.dumps({"value": self.url}))
        self.assertTrue(self.host.call("own/sql", {"database": "shop", "sql": "SELECT 1"}, "acme")[0])

    def test_toolcells_own_database_is_refused_under_any_name(self):
        self.server.query("CREATE DATABASE own")
        with Host() as owner:
            self.assertEqual(
                owner.run("keys", "create", "--admin", "--database", self.server.url("own")).returncode, 0
            )
        self.host.grant(
            "granted", shop=(url_of(self.server, "admin").replace("/shop", "/own"), "write = true")
        )
        self.assertIn("can reach Toolcell's own tables", self.call(sql="SELECT * FROM keys"))
        self.host.grant("granted", shop=self.url.replace("/shop", "/own"))
        self.assertNotIn("own tables", self.call(sql="SELECT 1"))
        self.server.admin("GRANT SELECT (name) ON uploads TO clerk", database="own")
        self.assertIn("can reach Toolcell's own tables", self.call(sql="SELECT 1"))

    def test_the_profile_names_the_databases_and_not_their_urls(self):
        self.host.grant("granted", shop=self.url, writer=(self.url, "write = true"))
        self.host.listen()
        _, reply = self.host.request("/v1/tenants/default/envs/default/plugins")
        self.assertNotIn(b"shop.url", reply)
        (granted,) = (it["granted"] for it in json.loads(reply)["plugins"] if it["name"] == "granted")
        self.assertEqual(
            (granted["databases"], granted["writable_databases"]), (["shop", "writer"], ["writer"])
        )


def packet(body):
    return len(body).to_bytes(3, "little") + b"\0" + body


GREETING = packet(b"\x0a8.0\0" + bytes(13) + b"\x01\x82" + bytes(16) + bytes(13))
OK = packet(bytes(7))


class BrokenServers(unittest.TestCase):
    def test_each_gets_a_clear_error(self):
        host = self.enterContext(GrantingHost(shop=("", "timeout = '2s'")))
        host.listen()
        for scheme, options, script, expected in [
            ("postgres", "", b"HTTP/1.1 400 Bad Request\r\n\r\n", "Check the scheme and the port"),
            ("postgres", "", b"", "did not answer in time"),
            ("postgres", "?sslmode=require", b"N", "does not offer TLS, so the password was not sent"),
            ("postgres", "", b"NR" + struct.pack(">I", 0), "Check the scheme and the port"),
            ("postgres", "", b"NN" + struct.pack(">I", 2**32 - 1) + bytes(1 << 16), "did not answer in time"),
            ("mysql", "", packet(b"\x0a8.0"), "Check the scheme and the port"),
            ("mysql", "?sslmode=require", GREETING, "does not offer TLS, so the password was not sent"),
            ("mysql", "", GREETING + packet(b"\xfemysql_clear_password\0"), "sent only over TLS"),
            ("mysql", "", GREETING + packet(b"\xff\x15\x04#28000hunter2 is wrong"), "****** is wrong"),
            ("mysql", "", GREETING + OK + packet(b"\xfe" + b"\xff" * 8), "the limit is 4096"),
            (
                "mysql",
                "",
                GREETING + OK + packet(b"\xfb" + bytes(host.home / "shop.url")),
                "Check the scheme",
            ),
        ]:
            with self.subTest(script=script[:40]), socket.create_server(("127.0.0.1", 0)) as listener:
                heard = []
                thread = threading.Thread(target=play, args=(listener, script, heard), daemon=True)
                thread.start()
                host.set_url("shop", f"{scheme}://u:hunter2@127.0.0.1:{listener.getsockname()[1]}/d{options}")
                self.assertIn(expected, host.failure("shop", "SELECT 1")[1])
                thread.join()
                self.assertNotIn(b"hunter2", b"".join(heard))


def play(listener, script, heard):
    """Says the script to one client, and notes all that the client says."""
    with listener.accept()[0] as client:
        client.sendall(script)
        try:
            heard.extend(iter(lambda: client.recv(1 << 16), b""))
        except ConnectionResetError:
            return
