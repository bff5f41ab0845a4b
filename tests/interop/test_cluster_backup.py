"""A dump of a busy cluster's database, restored for a new node, by the commands of docs/backup.md."""

import time
import unittest

from cluster import answering, at_once, cluster_for
from cluster_load import KEYVALUE, Load, Writes, send_sms, served, twilio_tool
from host import wasm
from providers.twilio import Twilio


class Backup(unittest.TestCase):
    def test_a_dump_under_load_restores_everything(self):
        carrier = served(self, Twilio())
        cluster = cluster_for(self, f"delivery.hosts = ['{carrier.address}']")
        postgres, first = cluster.postgres, cluster.nodes[0]
        acme, leaver = at_once(cluster.tenant, ["acme", "acme"])
        cluster.keys("revoke", leaver.key_id)
        cluster.store("granted", wasm("granted"), f"{KEYVALUE}\nconfig.motto = 'keep a copy'")
        cluster.store("edition", answering("acme's first"), tenant=acme)
        edition = cluster.plugins("PUT", "edition?tenant=acme", answering("acme's second")).expect(200)
        twilio_tool(first, acme, carrier, "sms")
        message = send_sms(first, acme).expect(200)
        cluster.wait_for_followers()

        with Load() as load:
            writes = Writes(load, cluster.nginx, acme)
            load.go_on()
            dump_began = time.time()
            postgres.run("pg_dump", "--format=custom", "--file", "dump", postgres.url())
            load.go_on()
        self.assertEqual({it.status for it in load.answers()}, {200})

        postgres.query("CREATE DATABASE restored")
        postgres.run(
            "pg_restore", "--no-owner", "--single-transaction", "-d", postgres.url("restored"), "dump"
        )
        node = cluster.start_node("restored", database="restored")

        writes.check(self, node, until=dump_began)
        # The node is on the copy, which lacks what came after the dump.
        self.assertIsNone(node.call(acme, "granted/get", key=f"put {len(writes.puts) - 1}").expect(200))
        self.assertEqual(node.call(leaver, "edition/run").status, 401)
        self.assertEqual(node.call(acme, "granted/config").expect(200)["motto"], "keep a copy")
        self.assertEqual(cluster.plugins("GET", "edition?tenant=acme", via=node).expect(200), edition)
        self.assertEqual(node.call(acme, "edition/run").expect(200), "acme's second")
        cluster.plugins("POST", "edition/rollback?tenant=acme", via=node).expect(200)
        self.assertEqual(node.call(acme, "edition/run").expect(200), "acme's first")

        # The carrier takes a message only with the right credentials.
        self.assertEqual(node.get(acme, f"messages/{message['id']}").expect(200), message)
        self.assertEqual(send_sms(node, acme).expect(200)["status"], "sent")
        self.assertEqual(len(carrier.messages), 2)
