"""The official Python client is given only the server's address, and signs in with a browser."""

import asyncio
import json
import subprocess
import unittest
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

from host import HERE, NODE, TIMEOUT, Host, free_port

MODES = {"2026-07-28": "auto", "2025-11-25": "legacy"}
SETTINGS = """
auth.url = "http://127.0.0.1:{port}"
[auth.issuers.corp]
issuer = "{issuer}"
tenant_claim = "org_id"
env = "prod"
manage = {{ claim = "groups", value = "agent-admins" }}
"""


def direct(**options):
    return httpx2.AsyncClient(timeout=TIMEOUT, trust_env=False, **options)


class SignIn(unittest.IsolatedAsyncioTestCase):
    @classmethod
    def setUpClass(cls):
        command, pipe = [NODE, HERE / "oidc_person.js"], subprocess.PIPE
        cls.person = cls.enterClassContext(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
        issuer, port = cls.person.stdout.readline().strip(), free_port()
        assert issuer, "the provider or the browser did not start"
        cls.host = cls.enterClassContext(Host("granted", "unruly"))
        cls.host.configure(SETTINGS.format(port=port, issuer=issuer))
        cls.host.listen(port)

    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)

    @asynccontextmanager
    async def signed_in(self, user, revision):
        links = []

        async def open_url(link):
            links.append(link)
            print(json.dumps({"link": link, "user": user}), file=self.person.stdin, flush=True)

        http = direct(auth=BrowserAuth("interop", open_url=open_url, http_client_factory=direct))
        transport = streamable_http_client(f"{self.host.url}/mcp", http_client=http)
        async with asyncio.timeout(TIMEOUT), http, Client(transport, mode=MODES[revision]) as client:
            self.assertEqual(client.protocol_version, revision)
            yield client
            self.assertEqual(len(links), 1)
            self.assertEqual(await asyncio.to_thread(self.person.stdout.readline), "done\n")

    async def test_the_token_gives_the_user_the_tenant_and_the_role(self):
        for revision, user, tenant, manages in [
            ("2026-07-28", "auth0|ada", "acme", True),
            ("2025-11-25", "bob", "acme", False),
            ("2025-11-25", "cleo", "globex", True),
        ]:
            async with self.signed_in(user, revision) as client:
                answer = await client.call_tool("granted__user", {})
                self.assertEqual(answer.structured_content, {"result": user})
                said = (await client.call_tool("unruly__whoami", {})).structured_content
                self.assertEqual((said["tenant"], said["env"]), (tenant, "prod"))
                offered = [tool.name for tool in (await client.list_tools()).tools]
                self.assertEqual("reload_tools" in offered, manages, user)
