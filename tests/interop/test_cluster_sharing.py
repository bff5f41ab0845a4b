"""What three nodes share, such as quotas and stored plugins, and the sessions that they do not."""

import json
import time
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from cluster import LEASE, Cluster, answering, at_once, cluster_for
from cluster_load import Gate, served
from host import eventually, wasm

RATE, CONCURRENCY = 20, 4


class Quotas(unittest.TestCase):
    def test_they_hold_across_nodes_and_forget_a_dead_one(self):
        self.gate = served(self, Gate())
        settings = f"tenants.rated.calls = '{RATE}/h'\ntenants.narrow.concurrency = {CONCURRENCY}"
        self.cluster = cluster = cluster_for(self, settings)
        self.pool = ThreadPoolExecutor(32)
        self.addCleanup(self.pool.shutdown)
        self.addCleanup(self.gate.opened.set)
        rated, self.narrow = at_once(cluster.tenant, ["rated", "narrow"])
        self.gate.install(cluster)
        cluster.wait_for_followers()

        answers = at_once(lambda it: it.call(rated, "granted/variables"), cluster.nodes * RATE)
        self.assertEqual(Counter(it.status for it in answers), {200: RATE, 429: 2 * RATE})

        held = self.crowd(cluster.nodes * CONCURRENCY, admitted=CONCURRENCY)
        self.gate.opened.set()
        self.assertEqual([it.result().status for it in held], [200] * CONCURRENCY)
        self.gate.opened.clear()

        victim, *survivors = cluster.nodes
        for node in [*survivors, victim, victim]:
            self.hold_one(node)
        self.crowd(cluster.nodes, admitted=0)
        victim.kill()
        killed_at = time.time()
        self.hold_one(survivors[0], refused_until=killed_at + LEASE + 2)
        # By now the survivors' first calls are older than a lease, and they still count.
        time.sleep(max(0, killed_at + LEASE + 2 - time.time()))
        self.crowd(survivors * CONCURRENCY, admitted=1)

    def test_fuel_that_a_node_could_not_report_counts_later(self):
        cluster = cluster_for(self, "tenants.acme.fuel = '50000000/h'")
        acme, (first, second, _) = cluster.tenant("acme"), cluster.nodes
        cluster.store("unruly", wasm("unruly"))
        cluster.wait_for_followers()
        cluster.postgres.query("ALTER TABLE accounts RENAME TO away")
        first.call(acme, "unruly/burn", before=100_000_000, after=0).expect(200)
        # A call waits for a round, so the one that had the fuel has failed by the time of its answer.
        first.call(acme, "unruly/echo", value=1).expect(429)
        cluster.postgres.query("ALTER TABLE away RENAME TO accounts")
        eventually(lambda: "fuel" in second.call(acme, "none/none").json()["error"], "the other node to know")

    def crowd(self, nodes, admitted):
        """Makes a call on each node at once, and returns those that the gate holds."""
        before = len(self.gate.requests)
        calls = [self.pool.submit(self.gate.enter, it, self.narrow) for it in nodes]

        def all_are_placed():
            return sum(it.done() for it in calls) + len(self.gate.requests) - before == len(calls)

        eventually(all_are_placed, "each call to be held or refused")
        refusals = [it.result().expect(429)["kind"] for it in calls if it.done()]
        self.assertEqual(refusals, ["busy"] * (len(calls) - admitted))
        return [it for it in calls if not it.done()]

    def hold_one(self, node, refused_until=None):
        """Tries until there is room, since a call is counted out only after its answer."""
        before = len(self.gate.requests)

        def is_held():
            call = self.pool.submit(self.gate.enter, node, self.narrow)
            eventually(lambda: call.done() or len(self.gate.requests) > before, "a call")
            if call.done():
                call.result().expect(429)
                self.assertLess(call.result().began, refused_until or float("inf"))
                time.sleep(0.2)
            return not call.done()

        eventually(is_held, "room for a call")


class Sharing(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.cluster = cluster = Cluster()
        cls.addClassCleanup(cluster.close)
        cluster.start()
        cls.acme = cluster.tenant("acme")
        cluster.store("edition", answering("acme's first"))
        cluster.store("unruly", wasm("unruly"), "isolation = 'session'")
        cluster.wait_for_followers()

    def listeners(self):
        def of_all_nodes():
            polling = "SELECT pid FROM pg_stat_activity WHERE query = 'SELECT revision, purged FROM clock'"
            rows = self.cluster.postgres.query(polling)
            return len(rows) == len(self.cluster.nodes) and [pid for (pid,) in rows]

        return eventually(of_all_nodes, "a listener for each node")

    def test_nodes_follow_a_change_whose_notification_they_miss(self):
        cluster = self.cluster
        second = answering("acme's second")
        upload = cluster.plugins("PUT", "edition", second)
        cluster.follow(upload, self.acme, "edition/run", "acme's second")
        # A rollback behind the nodes' backs, with no NOTIFY.
        cluster.postgres.query(
            "WITH tick AS (UPDATE clock SET revision = revision + 1 RETURNING revision) "
            "UPDATE plugins SET revision = (SELECT revision FROM tick), "
            "document = CAST(CAST(document AS JSONB) #- '{versions,0}' AS TEXT) WHERE name = 'edition'"
        )
        cluster.follow(replace(upload, ended=time.time()), self.acme, "edition/run", "acme's first")

        ended = self.listeners()
        for pid in ended:
            self.assertEqual(cluster.postgres.query(f"SELECT pg_terminate_backend({pid})"), [[True]])
        cluster.follow(cluster.plugins("PUT", "edition", second), self.acme, "edition/run", "acme's second")
        eventually(lambda: set(ended).isdisjoint(self.listeners()), "new listeners")

    def test_a_session_stays_on_one_instance(self):
        nginx, texts = self.cluster.nginx, ["one", "two", "three", "four"]

        def converse(session):
            headers = {"Toolcell-Session": f"session {session}"}
            answers = [nginx.post(self.acme, "tools/unruly/note", {"text": it}, headers) for it in texts]
            self.assertEqual(answers[-1].expect(200), texts)
            return answers[-1]

        self.assertGreater(len(set(nginx.routes([converse(it) for it in range(24)]))), 1)

    def test_an_mcp_session_stays_on_the_node_of_its_handshake(self):
        headers, texts = {"Accept": "application/json, text/event-stream"}, ["one", "two", "three", "four"]

        def send(status, method, **message):
            message |= {"jsonrpc": "2.0", "method": method}
            answer = self.cluster.nginx.request("POST", "/mcp", self.acme.key, message, headers)
            self.assertEqual(answer.status, status, answer)
            return answer

        client = {"name": "interop", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        headers["Mcp-Session-Id"] = send(200, "initialize", id=0, params=hello).headers["Mcp-Session-Id"]
        send(202, "notifications/initialized")
        for number, text in enumerate(texts, 1):
            last = send(
                200, "tools/call", id=number, params={"name": "unruly__note", "arguments": {"text": text}}
            )
        reply = json.loads(last.body.rpartition(b"data:")[2].partition(b"\n")[0])
        self.assertEqual(reply["result"]["structuredContent"], {"result": texts})
