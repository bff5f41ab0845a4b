"""The server's own HTTPS, with clients on OpenSSL and certificates that are made for the test."""

import asyncio
import ssl
import subprocess
import unittest
from http.client import HTTPException
from urllib.error import URLError

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from host import DIRECT, TIMEOUT, Host, eventually

CURVE = "ec -pkeyopt ec_paramgen_curve:P-256"


class Https(unittest.IsolatedAsyncioTestCase):
    def setUp(self):
        self.host = self.enterContext(Host("granted"))

    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)

    def openssl(self, command):
        subprocess.run(["openssl", *command.split()], cwd=self.host.home, check=True, capture_output=True)

    def certify(self, name, key=CURVE):
        """Makes NAME.pem and NAME.key, and returns a client's context that trusts only that certificate."""
        self.openssl(
            f"req -x509 -newkey {key} -nodes -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 "
            f"-keyout {name}.key -out {name}.pem"
        )
        return ssl.create_default_context(cafile=self.host.home / f"{name}.pem")

    def listen(self, trusted):
        self.host.serve += [
            "--tls-cert",
            self.host.home / "site.pem",
            "--tls-key",
            self.host.home / "site.key",
        ]
        self.host.listen(tls=trusted)

    async def test_the_official_client_calls_a_tool(self):
        trusted = self.certify("site")
        headers = {"Authorization": f"Bearer {self.host.create_key('--user', 'ada')}"}
        self.listen(trusted)
        self.assertIn(f"listening on {self.host.url}", self.host.log())
        with self.assertRaises((OSError, HTTPException)):
            DIRECT.open(self.host.url.replace("https", "http") + "/healthz", timeout=TIMEOUT)
        for mode in ("auto", "legacy"):
            http = httpx2.AsyncClient(headers=headers, verify=trusted, timeout=TIMEOUT, trust_env=False)
            transport = streamable_http_client(f"{self.host.url}/mcp", http_client=http)
            async with http, Client(transport, mode=mode, read_timeout_seconds=TIMEOUT) as client:
                answer = await client.call_tool("granted__user", {})
                self.assertEqual(answer.structured_content, {"result": "ada"})

    def test_a_renewed_certificate_is_served_without_a_restart(self):
        self.listen(self.certify("site"))
        renewed = self.certify("site", "rsa:2048")

        def is_served():
            try:
                return httpx2.get(f"{self.host.url}/healthz", verify=renewed, trust_env=False).is_success
            except httpx2.TransportError:
                return False

        eventually(is_served, "the new certificate")
        with self.assertRaisesRegex(URLError, "CERTIFICATE_VERIFY_FAILED"):
            self.host.request("/healthz")

    def test_bad_files_are_named(self):
        self.certify("site")
        self.certify("other")
        self.openssl("pkey -in site.key -aes256 -passout pass:secret -out locked.key")
        self.openssl("x509 -in site.pem -outform DER -out site.der")
        for flags, error in [
            ("--tls-cert site.pem", "--tls-key"),
            ("--tls-key site.key", "--tls-cert"),
            ("--tls-cert missing.pem --tls-key site.key", "missing.pem: "),
            ("--tls-cert site.pem --tls-key missing.key", "missing.key: "),
            ("--tls-cert site.der --tls-key site.key", "site.der"),
            ("--tls-cert site.key --tls-key site.pem", "site.key has no certificate"),
            ("--tls-cert site.pem --tls-key site.pem", "site.pem has no private key"),
            (
                "--tls-cert site.pem --tls-key locked.key",
                "locked.key has no private key in PEM, without a passphrase",
            ),
            ("--tls-cert site.pem --tls-key other.key", "other.key cannot serve as the key of site.pem"),
        ]:
            with self.subTest(flags):
                ran = self.host.run("serve", "--listen", "127.0.0.1:0", *flags.split())
                self.assertNotEqual(ran.returncode, 0)
                self.assertIn(error, ran.stderr)
