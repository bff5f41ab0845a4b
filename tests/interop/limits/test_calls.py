"""A call, its instance and what it is granted."""

from limits import site
from limits.probing import EXTREME_DEPTH, SCOPE, Probes, Server, nested, probes

SETTINGS = """
tenants.hasty.calls = "2/h"
tenants.greedy.fuel = "100/h"
"""


class Calls(Probes):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.shared(Server("unruly"))
        cls.server.write("tenants/frugal/unruly.toml", "limits.fuel = 1_000_000")
        cls.server.write("tenants/relaying/unruly.toml", "allow.calls = ['unruly__relay', 'unruly__echo']")
        cls.server.start(SETTINGS)

    def misbehave(self, how, tenant="default"):
        return self.server.call("unruly/note", {"text": "", "then": how}, tenant)

    @probes("Call", "Nesting of arguments")
    def test_deep_arguments_burn_no_fuel(self, limit):
        def echo(levels):
            return self.server.call("unruly/echo?full=true", f'{{"value": {nested(levels - 1)}}}')

        self.passes(echo(limit.figure))
        for refused in map(echo, [limit.figure + 1, EXTREME_DEPTH]):
            self.assert_refused(limit, refused)
            self.assertEqual(refused.body["usage"]["fuel"], 0)

    @probes("Call", "Faults in `fields`")
    def test_faults(self, limit):
        refused = self.server.call("unruly/steps", {"steps": ["no number"] * (limit.figure + 1)})
        self.assertEqual(len(refused.body["fields"]), limit.figure)

    @probes("Call", "Fuel")
    def test_fuel(self, limit):
        [unruly] = self.passes(self.server.get(f"{SCOPE}/plugins"))["plugins"]
        self.assertEqual(unruly["limits"]["fuel"], limit.figure)
        self.assert_refused(limit, self.misbehave("loop", "frugal"), 1_000_000)

    @probes("Call", "Memory")
    def test_memory(self, limit):
        self.assert_refused(limit, self.server.call("unruly/hold", {"mebibytes": limit.figure >> 20}))

    @probes("Call", "A result with its attachments")
    def test_output(self, limit):
        text = limit.figure - len('""')
        self.passes(self.server.call("unruly/flood", {"text": text}))
        self.assert_refused(limit, self.server.call("unruly/flood", {"text": text + 1}))
        self.assert_refused(limit, self.server.call("unruly/flood", {"text": text, "attached": 1}))

    @probes("Call", "Tools that call tools")
    def test_nested_calls(self, limit):
        def descend(levels):
            tool, arguments = "unruly__echo", {"value": "reached"}
            for _ in range(levels):
                tool, arguments = "unruly__relay", {"tool": tool, "arguments": arguments}
            return self.server.call("unruly/relay", arguments, "relaying")

        self.assertEqual(descend(limit.figure).body, "reached")
        self.assert_refused(limit, descend(limit.figure + 1))

    @probes("Load", "A tenant's rate of calls")
    def test_rate_of_calls(self, limit):
        for _ in range(2):
            self.passes(self.misbehave("", "hasty"))
        self.assert_refused(limit, self.misbehave("", "hasty"), 2)

    @probes("Load", "A tenant's rate of fuel")
    def test_rate_of_fuel(self, limit):
        self.passes(self.misbehave("", "greedy"))
        self.assert_refused(limit, self.misbehave("", "greedy"), 100)

    @probes("Instance", "Stack")
    def test_stack(self, limit):
        refused = self.misbehave("recurse")
        self.assert_outcome(limit, refused)
        self.assertIn("stack overflowed", refused.body["error"])

    @probes("Instance", "Handles")
    def test_handles(self, limit):
        self.assert_refused(limit, self.misbehave("hoard_handles"))


class LoweredSettings(Probes):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.shared(Server("unruly"))
        cls.server.write(
            "unruly.toml", "isolation = 'session'\nlimits = { memory = '1GiB', output = '1GiB' }"
        )
        cls.server.start(
            "ceilings.output = '1KiB'\ncapacity.tenant_memory = '32MiB'\ninstances.session_memory = '24MiB'"
        )

    @probes("Call", "The most output for any call")
    def test_ceiling_of_output(self, _):
        refused = self.server.call("unruly/flood", {"text": 1 << 10})
        self.assertEqual(refused.body["kind"], "output")
        self.assert_names(1 << 10, refused.body["error"])

    @probes("Load", "Memory of a tenant's calls")
    def test_memory_of_a_tenant(self, _):
        refused = self.server.call("unruly/hold", {"mebibytes": 32})
        self.assertEqual(refused.body["kind"], "memory")
        self.assert_names(32 << 20, refused.body["error"])

    @probes("Instance", "Memory of sessions")
    def test_memory_of_sessions(self, _):
        def hold(session, mebibytes):
            return self.server.call(
                "unruly/hold", {"mebibytes": mebibytes}, headers={"Toolcell-Session": session}
            )

        for session, mebibytes in [("first", 12), ("first", 0), ("second", 12)]:
            self.passes(hold(session, mebibytes))
        self.assertIn("the session was lost, since there was no room", hold("first", 0).body["error"])


class Grants(Probes):
    @classmethod
    def setUpClass(cls):
        cls.site, cls.server = cls.shared(site.serving()), cls.shared(Server("granted"))
        cls.secret, hosts = cls.server.home / "secret", [cls.site.address]
        cls.server.write("granted.toml", f"allow = {{ hosts = {hosts}, keyvalue = true }}")
        cls.server.write("tenants/leaky/granted.toml", "isolation = 'session'")
        secret = f"secrets.token = {{ file = '{cls.secret}', hosts = {hosts}, as = 'bearer' }}"
        cls.server.write("tenants/secretive/granted.toml", secret)
        cls.server.start()

    def request(self, path="/", tenant="default", **more):
        return self.server.call("granted/request", {"url": self.site.url + path, **more}, tenant)

    def assert_fails(self, figure, reply):
        self.assertGreaterEqual(reply.status, 400)
        self.assert_names(figure, reply.body["error"])

    @probes("Grant", "An HTTP reply")
    def test_a_long_reply_is_refused_by_its_head(self, limit):
        self.site.answers(lambda it: it.reply(headers={"Content-Length": limit.figure + 1}))
        self.assert_refused(limit, self.request())

    @probes("Grant", "Headers of a request or reply")
    def test_headers(self, limit):
        self.site.answers(lambda it: it.reply(headers={"X": "x" * int(it.path[1:])}))
        self.passes(self.request(f"/{limit.figure - 100}", headers={"X": "x" * (limit.figure - 1000)}))
        self.assert_refused(limit, self.request("/0", headers={"X": "x" * limit.figure}))
        self.assertEqual(self.site.requests, 1)
        self.assertIn("header", self.request(f"/{limit.figure}").body["error"].lower())

    @probes("Instance", "Handles left open by a call")
    def test_leaked_handles(self, limit):
        def leak(count):
            arguments = {"url": self.site.url, "count": count}
            return self.server.call("granted/abandon", arguments, "leaky", {"Toolcell-Session": "one"})

        self.site.answers(lambda it: it.rfile.read())
        leaked = 0
        while leaked < limit.figure:
            leaked += self.passes(leak(limit.figure - leaked))
        self.assertEqual(self.passes(leak(1)), 1)
        self.assertIn("the session was lost", leak(0).body["error"])

    @probes("Grant", "Redirects that an SDK follows")
    def test_redirects(self, limit):
        def count_down(request):
            left = int(request.path[1:])
            request.reply(status=302 if left else 200, headers={"Location": f"/{left - 1}"})

        self.site.answers(count_down)
        self.passes(self.request(f"/{limit.figure}"))
        self.assert_fails(limit.figure, self.request(f"/{limit.figure + 1}"))

    @probes("Grant", "A secret's file")
    def test_secret(self, limit):
        self.site.answers(lambda it: it.reply())
        self.secret.write_text("s" * (limit.figure + 1))
        self.assert_outcome(limit, self.request(tenant="secretive"))
        self.assertEqual(self.site.requests, 0)
        self.secret.write_text("s" * limit.figure)
        self.passes(self.request(tenant="secretive"))

    @probes("Grant", "A key in a bucket")
    def test_key(self, limit):
        # `increment` goes past the SDK, which would refuse the key itself.
        self.passes(self.server.call("granted/increment", {"key": "k" * limit.figure, "delta": 1}))
        refused = self.server.call("granted/increment", {"key": "k" * (limit.figure + 1), "delta": 1})
        self.assert_fails(limit.figure, refused)

    def put(self, key, size, tenant="default"):
        return self.server.call("granted/put", {"key": key, "text": "x" * (size - len('""'))}, tenant)

    @probes("Grant", "A value in a bucket")
    def test_value(self, limit):
        self.passes(self.put("k", limit.figure))
        self.assert_fails(limit.figure, self.put("k", limit.figure + 1))

    @probes("Grant", "A bucket, with 64 bytes more for each entry")
    def test_bucket(self, limit):
        for entry in range(limit.figure >> 20):
            self.passes(self.put(f"{entry:04}", (1 << 20) - 4 - 64, "hoarder"))
        self.assert_fails(limit.figure, self.put("k", 2, "hoarder"))
