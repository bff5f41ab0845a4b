"""Three nodes behind nginx, under load: upload, roll back, revoke a key, kill a node, restart the database."""

import itertools
import sys
import threading
import time
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from cluster import FOLLOWING, LEASE, OUTAGE_WAIT, answering, at_once, cluster_for
from cluster_load import Gate, Load, Writes, send_sms, served, twilio_tool
from host import TIMEOUT, eventually
from providers.twilio import Twilio

TICK = 2


def seconds(timestamp):
    whole, _, fraction = timestamp.removesuffix("Z").partition(".")
    return datetime.fromisoformat(f"{whole}+00:00").timestamp() + float(f"0.{fraction}0")


class Scenario(unittest.TestCase):
    def setUp(self):
        self.carrier, self.gate = served(self, Twilio()), served(self, Gate())
        settings = f"delivery = {{ hosts = ['{self.carrier.address}'], min_interval = '1s' }}"
        self.cluster = cluster = cluster_for(self, settings, own_caches=True)
        self.addCleanup(self.gate.opened.set)
        self.nginx, self.victim = cluster.nginx, cluster.nodes[1]
        self.acme, self.other, self.leaver = at_once(cluster.tenant, ["acme", "other", "acme"])
        self.gate.install(cluster)
        cluster.store("edition", answering("everyone's"))
        cluster.store("edition", answering("acme's first"), tenant=self.acme)
        cluster.wait_for_followers()
        self.create_updater()

    def create_updater(self):
        """Sets up an updater whose one message is never delivered, so each run polls once."""
        sender, poller = (
            twilio_tool(self.victim, self.acme, self.carrier, it) for it in ("sms", "status_poller")
        )
        send_sms(self.victim, self.acme).expect(200)
        record = {"name": "statuses", "status": "inactive", "cron_expression": f"*/{TICK} * * * * *"}
        record |= {"updater_tool_id": poller["id"], "sender_tool_ids": [sender["id"]]}
        record |= {"updater_body": {"updater_body_type": "twilio"}, "message_config": {"type": "twilio"}}
        self.updater = (
            "status-updaters/" + self.victim.post(self.acme, "status-updaters", record).expect(201)["id"]
        )
        # No tick is to wait for a compiler.
        for node in self.cluster.nodes:
            eventually(lambda node=node: node.get(self.acme, self.updater).status == 200, "the updater")
            self.assertEqual(node.post(self.acme, f"{self.updater}/run", {}).expect(200)["status"], "success")
        self.assertEqual(self.polls(), 3)
        active = record | {"status": "active"}
        self.nginx.request("PUT", self.acme.path(self.updater), self.acme.key, active).expect(200)

    def polls(self):
        return sum(it.method == "GET" for it in self.carrier.requests)

    def runs(self):
        page = self.cluster.nodes[0].get(self.acme, f"{self.updater}/runs?limit=200").expect(200)
        self.assertIsNone(page["next"])
        return page["items"]

    def ticks(self):
        return sorted(seconds(it["tick_at"]) for it in self.runs() if it["trigger"] == "tick")

    def wait_for_ticks(self, count, after):
        def have_run():
            time.sleep(0.2)
            return sum(it > after for it in self.ticks()) >= count

        eventually(have_run, "ticks")

    def test_changes_a_kill_and_a_restart_under_load(self):
        cluster, nginx, acme = self.cluster, self.nginx, self.acme
        with Load() as load:
            editions = load.repeat(lambda _: nginx.call(acme, "edition/run"))
            others = load.repeat(lambda _: nginx.call(self.other, "edition/run"))
            writes = Writes(load, nginx, acme)
            load.go_on()

            upload = cluster.plugins("PUT", "edition?tenant=acme", answering("acme's second"))
            lags = [cluster.follow(upload, acme, "edition/run", "acme's second")]
            load.go_on()
            rollback = cluster.plugins("POST", f"edition/rollback?tenant=acme&from={upload.json()['digest']}")
            lags += [cluster.follow(rollback, acme, "edition/run", "acme's first")]
            self.revoke_a_key()

            self.kill_a_node()
            self.wait_for_ticks(2, after=self.killed_at)
            load.go_on()

            self.restart_began = time.time()
            cluster.postgres.restart("fast")
            self.restart_ended = time.time()
            load.go_on()
            self.wait_for_ticks(2, after=self.restart_ended)

        failures = self.check_failures(load.answers(), writes)
        self.check_editions(editions, upload, rollback)
        self.assertEqual({it.json() for it in others if it.status == 200}, {"everyone's"})
        writes.check(self, nginx)
        ticks = self.check_ticks()
        self.check_a_newcomer()
        print(
            f"{len(load.answers())} calls, {failures}; {ticks}; the last old answer began {lags[0]:.2f} s after "
            f"the upload and {lags[1]:.2f} s after the rollback",
            file=sys.stderr,
        )

    def revoke_a_key(self):
        def statuses():
            return at_once(lambda it: it.call(self.leaver, "edition/run").status, self.cluster.nodes)

        self.assertEqual(statuses(), [200] * 3)
        self.cluster.keys("revoke", self.leaver.key_id)
        self.assertEqual(statuses(), [401] * 3)

    def kill_a_node(self):
        """Kills a node that has a call in flight, a poll under way, and the updater's lease."""
        polling = threading.Event()

        def hold(_):
            polling.set()
            self.gate.opened.wait(TIMEOUT)

        with ThreadPoolExecutor(64) as pool:
            held = []
            while self.victim.name not in self.gate.callers():
                held.append(pool.submit(self.gate.enter, self.nginx, self.other))
                eventually(lambda: len(self.gate.requests) >= len(held), "a held call")
            # Wait until just after a tick, so that the next poll is the victim's.
            polls = self.polls()
            eventually(lambda: self.polls() > polls, "a tick")
            self.leased_at = time.time()
            time.sleep(0.1)
            self.carrier.before_reply = hold
            run = pool.submit(self.victim.post, self.acme, f"{self.updater}/run", {})
            self.assertTrue(polling.wait(TIMEOUT))
            self.kill_began = time.time()
            self.victim.kill()
            self.killed_at = time.time()
            self.gate.opened.set()
        self.assertIsInstance(run.exception(), ConnectionError)
        # nginx did not run the victim's call again elsewhere.
        self.assertEqual(len(self.gate.requests), len(held))
        self.assertEqual([it.result().status for it in held], [200] * (len(held) - 1) + [502])

    def check_failures(self, answers, writes):
        # The host adds to a counter by a swap too.
        swapping = writes.swaps + writes.increments
        swaps, causes = {it.mark for it in itertools.chain(*swapping)}, Counter()
        routes = self.nginx.routes(answers)
        self.assertCountEqual(set(routes), [it.address for it in self.cluster.nodes])
        for answer, node in zip(answers, routes):
            if answer.status == 200:
                continue
            if node == self.victim.address:
                self.assertEqual(answer.status, 502, answer)
                self.assertTrue(answer.began < self.killed_at and answer.ended > self.kill_began, answer)
                causes["kill"] += 1
                continue
            self.assertEqual((answer.status, answer.json()["kind"]), (503, "unavailable"), answer)
            self.assertGreater(answer.ended, self.restart_began, answer)
            if answer.ended - self.restart_began > OUTAGE_WAIT:
                # On this machine the restart took longer than a call waits for the database.
                self.assertLess(answer.began, self.restart_ended + FOLLOWING, answer)
                self.assertGreater(self.restart_ended - self.restart_began, OUTAGE_WAIT - FOLLOWING, answer)
                causes["slow restart"] += 1
            else:
                self.assertIn(answer.mark, swaps, answer)
                self.assertLess(answer.began, self.restart_ended, answer)
                causes["commit"] += 1
        # A thread has one COMMIT under way at most.
        self.assertLessEqual(causes["commit"], len(swapping))
        return f"failed by cause: {dict(causes)}"

    def check_editions(self, answers, upload, rollback):
        seen = Counter()
        for answer in (it for it in answers if it.status == 200):
            allowed = set()
            if answer.began < upload.ended + FOLLOWING or answer.ended > rollback.began:
                allowed.add("acme's first")
            if answer.ended > upload.began and answer.began < rollback.ended + FOLLOWING:
                allowed.add("acme's second")
            self.assertIn(answer.json(), allowed, answer)
            seen[answer.json()] += 1
        self.assertEqual(len(seen), 2)

    def check_ticks(self):
        # A poll is counted before its run is, so the polls are read first.
        polls, read_at = self.polls(), time.time()
        self.wait_for_ticks(1, after=read_at)
        runs, ticks = self.runs(), self.ticks()
        self.assertEqual(len(set(ticks)), len(ticks), ticks)
        self.assertEqual([it for it in runs if it["status"] != "success"], [])
        self.assertEqual({it["tick_at"] for it in runs if it["trigger"] == "request"}, {None})
        begun = sum(seconds(it["started_at"]) < read_at for it in runs)
        self.assertLessEqual(polls, begun + 1)

        # Ticks are folded into one while a lease is held or the database is down.
        pauses = [(self.leased_at, self.killed_at + LEASE), (self.restart_began, self.restart_ended)]
        pauses += [
            (began, ended)
            for began, ended in ((seconds(it["started_at"]), seconds(it["finished_at"])) for it in runs)
            if ended - began > TICK
        ]
        missing = sorted(set(range(int(ticks[0]), int(ticks[-1]), TICK)) - set(ticks))
        unexplained = [
            it for it in missing if not any(began <= it <= ended + TICK for began, ended in pauses)
        ]
        self.assertEqual(unexplained, [], (ticks, pauses))
        return f"{len(ticks)} ticks ran and {len(missing)} were folded, with {polls} polls for {begun} runs"

    def check_a_newcomer(self):
        node = self.cluster.start_node("node-4")
        self.assertEqual(node.call(self.acme, "edition/run").expect(200), "acme's first")
        self.assertEqual(node.call(self.other, "edition/run").expect(200), "everyone's")
        self.assertGreater(int(node.call(self.acme, "granted/get", key="added").expect(200)), 0)
        self.assertEqual(node.call(self.leaver, "edition/run").status, 401)
