"""The message log after a server was killed again and again, in the midst of sends and polls."""

import itertools
import os
import random
import secrets
import threading
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPException
from signal import SIGKILL
from urllib.parse import urlsplit

from pg8000.native import Connection

from delivery import Scope, pick, serving
from host import TIMEOUT
from providers import twilio

KILLS, SENDERS, SEED = 50, 3, 7
STATUSES = {"delivered": "delivered", "undelivered": "failed"}


class Carrier(twilio.Twilio):
    def accepted(self, message):
        (self.deliver if len(self.messages) % 4 else self.fail)(message["sid"])


class Trap:
    """Kills a server at its nth request of a method: before it has the answer, or a `delay` after."""

    def __init__(self, process, method, nth, delay):
        self.process, self.method, self.nth, self.delay = process, method, nth, delay
        self.count, self.sprung = itertools.count(1), threading.Event()
        # The request whose answer never arrived.
        self.held = None

    def __call__(self, request):
        if request.method != self.method or next(self.count) != self.nth:
            return
        if self.delay is None:
            self.held = request
            self.spring()
        else:
            threading.Timer(self.delay, self.spring).start()

    def spring(self):
        self.sprung.set()
        self.process.kill()
        self.process.wait()


class Kills(unittest.TestCase):
    def test_on_sqlite(self):
        self.survive(database=None, updaters=1)

    def test_on_postgres(self):
        server, name = urlsplit(os.environ["TOOLCELL_TEST_POSTGRES"]), f"test_{secrets.token_hex(8)}"
        with Connection(
            server.username, server.hostname, server.path[1:], server.port or 5432, server.password
        ) as connection:
            connection.run(f"CREATE DATABASE {name}")
        # A dead node keeps an updater's lease for 10 s, so each restart has an updater of its own.
        self.survive(server._replace(path=f"/{name}").geturl(), updaters=KILLS)

    def survive(self, database, updaters):
        stack, self.carrier = ExitStack(), Carrier()
        self.addCleanup(stack.close)
        stack.enter_context(self.carrier.serving())
        self.host = stack.enter_context(serving(self.carrier, database=database))
        self.scope, self.random = Scope(self.host), random.Random(SEED)
        body = {"tool_body_type": "twilio", "endpoint": self.carrier.url, "from": "+14155550100"}
        body |= {"account_sid": twilio.ACCOUNT, "auth_token": twilio.TOKEN}
        self.sender, poller = (self.scope.tool(it, body) for it in ("sms", "status_poller"))
        updaters = [
            self.scope.updater(poller, self.sender, "twilio", {"updater_body_type": "twilio"})
            for _ in range(updaters)
        ]
        # Each key that was ever used, and the rows that its calls were answered with.
        self.answers, self.numbers = {}, itertools.count()
        # Everything is compiled before the first kill.
        self.send_new()
        self.scope.run(updaters[0])

        places = list(itertools.product(["POST", "GET"], [True, False]))
        places = (places * KILLS)[:KILLS]
        self.random.shuffle(places)
        held = []
        for (method, holds), updater in zip(places, itertools.cycle(updaters)):
            # A poll writes what it has learnt after 10 requests, so some get that far.
            nth = self.random.randint(1, 4 if method == "POST" else 12)
            trap = Trap(self.host.process, method, nth, None if holds else self.random.uniform(0, 0.03))
            self.live_until(trap, updater)
            held += [trap.held] if holds else []
            self.host.listen()

        self.assertGreater(self.scope.expect(200, "messages/counts")["delivered"], 1)
        with ThreadPoolExecutor(SENDERS) as pool:
            list(pool.map(self.send, self.unanswered()))
        # This updater was running at the last kill, so its lease has to end first.
        self.scope.run(updater)
        self.check(held)

    def send(self, key):
        answers = self.answers.setdefault(key, [])
        answers.append(
            self.scope.call(self.sender, {"to": "+14155550123", "body": key, "idempotency_key": key})
        )

    def send_new(self):
        self.send(f"message {next(self.numbers)}")

    def unanswered(self):
        return [key for key, answers in self.answers.items() if not answers]

    def live_until(self, trap, updater):
        def do(work, *arguments):
            try:
                work(*arguments)
            except (OSError, HTTPException):
                if not trap.sprung.is_set():
                    raise

        def keep_doing(*work):
            while not trap.sprung.is_set():
                do(*work)

        # On PostgreSQL a repeat waits for the dead node's lease, so it must not hold new messages up.
        repeats = self.unanswered()[-2 * SENDERS :] + [self.random.choice(list(self.answers))]
        self.carrier.before_reply = trap
        with ThreadPoolExecutor(len(repeats) + SENDERS + 1) as pool:
            tasks = [pool.submit(do, self.send, key) for key in repeats]
            tasks += [pool.submit(keep_doing, self.send_new) for _ in range(SENDERS)]
            tasks += [pool.submit(keep_doing, self.scope.run, updater)]
            has_sprung = trap.sprung.wait(TIMEOUT)
            if not has_sprung:
                trap.spring()
        for task in tasks:
            task.result()
        self.assertTrue(has_sprung, self.host.log())
        self.assertEqual(trap.process.wait(), -SIGKILL, self.host.log())

    def check(self, held):
        rows, taken = self.scope.rows(), self.carrier.messages.values()
        self.assertCountEqual([it["idempotency_key"] for it in rows], self.answers)
        self.assertEqual(set(Counter(it["body"] for it in taken).values()), {1})
        rows, taken = {it["idempotency_key"]: it for it in rows}, {it["body"]: it for it in taken}
        for key, row in rows.items():
            for answer in self.answers[key]:
                self.assertEqual(pick(answer, "id", "external_id"), pick(row, "id", "external_id"))
                self.assertEqual(answer["status"] == "unknown", row["status"] == "unknown", (answer, row))
            if row["status"] != "unknown":
                self.assertIn(key, taken, row)
                truth = (taken[key]["sid"], STATUSES[taken[key]["status"]])
                self.assertEqual((*pick(row, "external_id", "status"), len(row["history"])), (*truth, 1))

        # A kill can leave unknown only the calls that were under way.
        counts = Counter(it["status"] for it in rows.values())
        self.assertEqual(set(counts), {"delivered", "failed", "unknown"})
        self.assertLessEqual(counts["unknown"], KILLS * SENDERS)
        sends = [it.form["Body"] for it in held if it.method == "POST"]
        self.assertGreaterEqual(min(len(sends), len(held) - len(sends)), KILLS // 4)
        self.assertEqual({(rows[key]["status"], key in taken) for key in sends}, {("unknown", True)})
