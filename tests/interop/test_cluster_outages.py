"""Three nodes whose database is stopped, frozen or crashed."""

import hashlib
import json
import time
import unittest

from cluster import Tenant, answering, at_once, cluster_for
from cluster_load import KEYVALUE, Load, Writes, send_sms, served, twilio_tool
from host import eventually, wasm
from providers.twilio import Twilio

GRACE = 15


class Outages(unittest.TestCase):
    def start(self, settings=""):
        self.cluster = cluster = cluster_for(self, settings)
        self.acme = cluster.tenant("acme")
        cluster.store("granted", wasm("granted"), KEYVALUE)
        cluster.store("edition", answering("everyone's"))
        cluster.wait_for_followers()
        self.on_each_node(self.check_healthy)

    def on_each_node(self, check):
        return at_once(check, self.cluster.nodes)

    def check_healthy(self, node):
        answers = [node.readiness(), node.call(self.acme, "edition/run")]
        answers += [node.call(self.acme, "granted/put", key=node.name, text="here")]
        self.assertEqual([(it.status, it.headers["Toolcell-Degraded"]) for it in answers], [(200, None)] * 3)
        self.assertEqual(self.gauge(node), "0")

    def check_degraded(self, node):
        eventually(node.is_degraded, "the node to miss its database")
        self.assertEqual(node.readiness().expect(200), {"ok": True, "degraded": True})
        self.assertEqual(self.gauge(node), "1")
        answer = node.call(self.acme, "edition/run")
        self.assertEqual(
            (answer.expect(200), answer.headers["Toolcell-Degraded"]), ("everyone's", "database")
        )

    def check_recovery(self, node):
        eventually(lambda: not node.is_degraded(), "the node to find its database")
        self.check_healthy(node)

    def check_unavailable(self, answer):
        self.assertEqual(answer.expect(503)["kind"], "unavailable")
        self.assertEqual(answer.headers["Toolcell-Degraded"], "database")

    def gauge(self, node):
        lines = node.request("GET", "/metrics", self.cluster.admin_key).body.decode().splitlines()
        return dict(it.rsplit(" ", 1) for it in lines if it.startswith("toolcell_"))["toolcell_degraded"]

    def test_an_outage_that_outlasts_the_grace(self):
        carrier = served(self, Twilio())
        self.start(f"database.grace = '{GRACE}s'\ndelivery.hosts = ['{carrier.address}']")
        cluster, acme = self.cluster, self.acme
        twilio_tool(cluster.nginx, acme, carrier, "sms")
        self.on_each_node(lambda it: eventually(lambda: send_sms(it, acme).status == 200, "the tool"))
        newcomer, unseen = Tenant("newcomer", cluster.admin_key), cluster.tenant("acme")

        def within_the_grace(node):
            self.check_degraded(node)
            for tenant in (acme, newcomer):
                self.assertEqual(node.call(tenant, "edition/run", on=node.name).expect(200), "everyone's")
            refused = [
                lambda: node.call(unseen, "edition/run"),
                lambda: node.call(Tenant("acme", unseen.key[:-4] + "0000"), "edition/run"),
                lambda: node.call(acme, "granted/put", key="refused", text="never"),
                lambda: node.call(acme, "granted/get", key=node.name),
                lambda: send_sms(node, acme),
            ]
            at_once(lambda call: self.check_unavailable(call()), refused)
            # The refusals have not made nginx give a node up.
            self.assertEqual(cluster.nginx.call(acme, "edition/run").expect(200), "everyone's")

        def past_the_grace(node):
            while (readiness := node.readiness()).status == 200:
                self.assertLess(time.time(), stop_began + 4 * GRACE)
                time.sleep(0.1)
            self.assertEqual(readiness.status, 503)
            # The grace period may count from the node's last contact with the database.
            self.assertGreater(readiness.ended - stop_began, GRACE - 2)
            for tenant in (acme, newcomer):
                self.check_unavailable(node.call(tenant, "edition/run"))
            self.assertEqual(node.request("GET", "/healthz").status, 200)

        stop_began = time.time()
        cluster.postgres.stop("fast")
        self.on_each_node(within_the_grace)
        self.on_each_node(past_the_grace)
        cluster.postgres.start()
        self.on_each_node(self.check_recovery)

        self.assertEqual(len(carrier.messages), 3)
        self.assertIsNone(cluster.nginx.call(acme, "granted/get", key="refused").expect(200))
        self.on_each_node(lambda it: send_sms(it, unseen).expect(200))
        for tenant in (acme, newcomer):
            self.on_each_node(lambda it, tenant=tenant: self.check_audited(it, tenant, {"on": it.name}))

    def check_audited(self, node, tenant, arguments):
        digest = hashlib.sha256(json.dumps(arguments).encode()).hexdigest()

        def outcomes():
            trail = node.get(tenant, "audit?limit=1000").expect(200)
            return [it["outcome"] for it in trail if it["argument_digest"].endswith(digest)]

        self.assertEqual(eventually(outcomes, "the audit trail"), ["ok"])

    def test_a_freeze_and_a_crash_lose_no_acknowledged_write(self):
        self.start()
        postgres, nginx = self.cluster.postgres, self.cluster.nginx

        def while_frozen(node):
            self.check_degraded(node)
            self.check_unavailable(node.call(self.acme, "granted/put", key="frozen", text="perhaps"))

        with Load() as load:
            editions = load.repeat(lambda _: nginx.call(self.acme, "edition/run"))
            writes = Writes(load, nginx, self.acme)
            load.go_on()
            with postgres.frozen():
                self.on_each_node(while_frozen)
            self.on_each_node(self.check_recovery)
            load.go_on()
            postgres.stop("immediate")
            self.on_each_node(self.check_degraded)
            postgres.start()
            self.on_each_node(self.check_recovery)
            load.go_on()

        self.assertIn("automatic recovery in progress", (postgres.home / "log").read_text())
        self.assertEqual({it.expect(200) for it in editions}, {"everyone's"})
        for failure in (it for it in load.answers() if it.status != 200):
            self.assertEqual(failure.expect(503)["kind"], "unavailable")
        writes.check(self, nginx)
