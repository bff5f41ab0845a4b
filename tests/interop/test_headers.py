"""What the `Mcp-*` headers must not get past. No official client sends these requests."""

import json
import unittest

from host import Host

MAX_SESSIONS = 1000
HEADER_MISMATCH, INVALID_PARAMS = -32020, -32602


class Headers(unittest.TestCase):
    def setUp(self):
        self.host = Host()
        self.addCleanup(self.host.close)
        self.host.listen()

    def post(self, method, params, headers):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        headers = {"Accept": "application/json, text/event-stream", "Mcp-Method": method, **headers}
        return self.host.request("/mcp", message, headers)

    def error_code(self, tenant, region_header):
        name, revision = "conformance__test_custom_headers", "2026-07-28"
        meta = {"protocolVersion": revision, "clientCapabilities": {}}
        meta = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
        headers = {"Mcp-Protocol-Version": revision, "Mcp-Name": name, "Mcp-Param-Region": region_header}
        params = {"name": name, "arguments": {"region": "north"}, "_meta": meta}
        _, body = self.post("tools/call", params, {**headers, "Toolcell-Tenant": tenant})
        return json.loads(body).get("error", {}).get("code")

    def test_a_parameter_is_checked_against_the_scopes_newest_tools(self):
        self.assertEqual(self.error_code("acme", "south"), INVALID_PARAMS)
        self.host.add("conformance", "tenants/acme")
        self.host.reload()
        self.assertEqual(self.error_code("acme", "south"), HEADER_MISMATCH)
        self.assertIsNone(self.error_code("acme", "north"))
        self.assertEqual(self.error_code("other", "south"), INVALID_PARAMS)

    def test_a_handshake_that_names_its_method_is_held_to_the_session_limit(self):
        client = {"name": "interop", "version": "1"}
        params = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        statuses = [self.post("initialize", params, {})[0] for _ in range(MAX_SESSIONS + 1)]
        self.assertEqual((statuses.count(200), statuses[-1]), (MAX_SESSIONS, 429))
