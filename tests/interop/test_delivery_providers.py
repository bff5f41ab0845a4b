"""The Twilio and Mailgun connectors, against fakes that have those providers' paging, ids and errors."""

import time
import unittest
from contextlib import ExitStack
from datetime import datetime
from email.utils import parsedate_to_datetime

from delivery import Scope, pick, serving
from providers import mailgun, twilio
from providers.base import Accept, Refuse, basic

TWILIO, MAILGUN = twilio.Twilio(), mailgun.Mailgun()
SECRETS = (twilio.TOKEN, basic(twilio.ACCOUNT, twilio.TOKEN), mailgun.KEY, basic("api", mailgun.KEY))
AWKWARD = 'Zoë said "1+1=2 & 100%"\n{{ to }} \\ 🙂'
SMS = {"to": "+14155550123", "body": AWKWARD}
EMAIL = {"to": "ann@example.com", "subject": "Q&A + más", "body": AWKWARD}


def setUpModule():
    global HOST
    stack = ExitStack()
    unittest.addModuleCleanup(stack.close)
    for provider in (TWILIO, MAILGUN):
        stack.enter_context(provider.serving())
    HOST = stack.enter_context(serving(TWILIO, MAILGUN))


def seconds(rfc_3339):
    """Python 3.10 reads neither the Z nor every length of fraction."""
    return datetime.fromisoformat(f"{rfc_3339[:19]}+00:00").timestamp()


class Case(unittest.TestCase):
    def setUp(self):
        self.scope = Scope(HOST, *SECRETS)
        for provider in (TWILIO, MAILGUN):
            for state in (provider.requests, provider.script, provider.messages):
                state.clear()
        MAILGUN.events.clear()
        TWILIO.calls.clear()

    def tearDown(self):
        for secret in SECRETS:
            self.assertNotIn(secret, HOST.log())


class Twilio(Case):
    def tool(self, intent="sms", scope=None, timeout="20s", **more):
        body = {"tool_body_type": "twilio", "endpoint": TWILIO.url, "from": "+14155550100"}
        body |= {"account_sid": twilio.ACCOUNT, "auth_token": twilio.TOKEN}
        return (scope or self.scope).tool(intent, body | more, timeout=timeout)

    def updater(self, sender, **more):
        poller = self.tool("status_poller", **more)
        return self.scope.updater(poller, sender, "twilio", {"updater_body_type": "twilio"})

    def test_a_message_is_sent_until_twilio_says_more(self):
        sender = self.tool()
        updater = self.updater(sender)
        good, bad, slow = rows = [self.scope.call(sender, SMS) for _ in range(3)]
        self.assertEqual([it["external_id"] for it in rows], list(TWILIO.messages))
        taken = TWILIO.messages[good["external_id"]]
        self.assertEqual(pick(taken, "to", "from", "body"), (SMS["to"], "+14155550100", AWKWARD))
        self.scope.run(updater)
        self.assertEqual(self.scope.statuses(), ["sent"] * 3)

        TWILIO.deliver(good["external_id"])
        TWILIO.fail(bad["external_id"])
        self.assertEqual(pick(self.scope.run(updater), "events", "updated", "unchanged"), (3, 2, 1))
        self.assertEqual(self.scope.statuses(), ["delivered", "failed", "sent"])
        delivered_at = parsedate_to_datetime(taken["date_updated"]).timestamp()
        self.assertEqual(seconds(self.scope.row(good)["delivered_at"]), delivered_at)
        self.assertEqual(
            pick(self.scope.row(bad), "provider_status", "error", "delivered_at"),
            ("undelivered", "Twilio error 30003: Unreachable destination handset", None),
        )

        TWILIO.requests.clear()
        self.scope.run(updater)
        self.assertEqual(
            [it.path for it in TWILIO.requests], [f"{twilio.MESSAGES}/{slow['external_id']}.json"]
        )

    def test_media_go_out_with_a_text_or_without_and_count_for_a_repeat(self):
        sender = self.tool()
        media = [f"https://cdn.example/{it}.png?a=1&b=%20é" for it in range(10)]
        both = self.scope.call(sender, SMS | {"media_urls": media, "idempotency_key": "k"})
        alone = self.scope.call(sender, {"to": SMS["to"], "media_urls": media[:1]})
        for row, urls, body in [(both, media, AWKWARD), (alone, media[:1], "")]:
            sid = row["external_id"]
            self.assertEqual((row["media_urls"], TWILIO.media[sid]), (urls, urls))
            self.assertEqual(TWILIO.messages[sid]["body"], body)
        self.assertEqual(self.scope.call(sender, SMS | {"media_urls": media, "idempotency_key": "k"}), both)
        for arguments, word in [
            (SMS | {"media_urls": media[:1], "idempotency_key": "k"}, "idempotency_key"),
            (SMS | {"media_urls": [*media, media[0]]}, "media_urls"),
            (SMS | {"media_urls": ["cat.png"]}, "media_urls"),
            ({"to": SMS["to"], "media_urls": []}, "body"),
            ({"to": SMS["to"]}, "body"),
        ]:
            failure = self.scope.failure(sender, arguments)
            self.assertEqual(failure["kind"], "invalid_arguments")
            self.assertIn(word, failure["error"])
        self.assertEqual(len(TWILIO.requests), 2)
        TWILIO.deliver(both["external_id"])
        self.scope.run(self.updater(sender))
        self.assertEqual(self.scope.statuses()[:2], ["delivered", "sent"])

    def test_a_call_speaks_its_text_as_text_and_once(self):
        caller = self.tool("voice", voice="Polly.Joanna", language="en-US")
        text = f"{AWKWARD} </Say><Dial>+1900</Dial><Say> ]]> &amp;"
        arguments = {"to": SMS["to"], "body": text, "language": 'de" loop="0', "idempotency_key": "k"}
        row = self.scope.call(caller, arguments)
        self.assertEqual(
            pick(row, "channel", "status", "from", "body"), ("voice", "sent", "+14155550100", text)
        )
        self.assertEqual(self.scope.call(caller, arguments), row)
        self.assertEqual(list(TWILIO.calls), [row["external_id"]])
        response = TWILIO.twiml[row["external_id"]]
        self.assertEqual([it.tag for it in response.iter()], ["Response", "Say"])
        self.assertEqual(response[0].text, text)
        self.assertEqual(response[0].attrib, {"voice": "Polly.Joanna", "language": 'de" loop="0'})
        for more in [{"body": "&" * 800}, {"body": "a\0"}, {"media_urls": ["https://cdn.example/a.png"]}]:
            self.assertEqual(self.scope.failure(caller, SMS | more)["kind"], "invalid_arguments")
        self.assertEqual(len(TWILIO.requests), 1)

    def test_a_call_is_delivered_once_it_was_answered_and_has_ended(self):
        caller = self.tool("voice")
        updater = self.updater(caller)
        ends = ["completed", "busy", "no-answer", "failed", "canceled", "ringing", "in-progress"]
        for status in ends:
            TWILIO.end_call(self.scope.call(caller, SMS)["external_id"], status)
        self.assertEqual(pick(self.scope.run(updater), "updated", "malformed"), (7, 0))
        self.assertEqual(self.scope.statuses(), ["delivered", *["failed"] * 4, "sent", "sent"])
        answered, busy, *_ = rows = self.scope.rows()
        self.assertEqual([it["provider_status"] for it in rows], ends)
        ended_at = parsedate_to_datetime(TWILIO.calls[answered["external_id"]]["end_time"]).timestamp()
        self.assertEqual(
            (seconds(answered["delivered_at"]), answered["details"]["duration"]), (ended_at, "7")
        )
        self.assertEqual(pick(busy, "error", "delivered_at"), ("the call ended as busy", None))

    def test_the_same_id_in_another_senders_row_or_another_tenants_is_left_alone(self):
        sender, neighbour = self.tool(), Scope(HOST, *SECRETS)
        sid = self.scope.call(sender, SMS)["external_id"]
        others = [
            (
                scope,
                scope.expect(201, "messages", {"tool_id": self.tool(scope=scope)["id"], "external_id": sid}),
            )
            for scope in (self.scope, neighbour)
        ]
        TWILIO.deliver(sid)
        self.scope.run(self.updater(sender))
        self.assertEqual(self.scope.statuses(), ["delivered", "sent"])
        for scope, row in others:
            self.assertEqual(scope.row(row), row)

    def test_a_refusal_fails_the_row_with_twilios_code(self):
        sender = self.tool()
        for tool, arguments, code in [
            (sender, SMS | {"to": "+1"}, "21211"),
            (sender, SMS | {"body": "x" * 1601}, "21617"),
            (self.tool(auth_token="not-the-token"), SMS, "20003"),
        ]:
            with self.subTest(code):
                failure = self.scope.failure(tool, arguments)
                self.assertIn(code, failure["error"])
                self.assertEqual(
                    pick(self.scope.row(failure), "status", "error", "external_id"),
                    ("failed", failure["error"], None),
                )
        self.assertEqual((len(TWILIO.requests), TWILIO.messages), (3, {}))

    def test_a_throttled_send_passes_the_wait_on_and_is_not_repeated(self):
        TWILIO.script.append(Refuse(429, retry_after=7))
        failure = self.scope.failure(self.tool(), SMS)
        self.assertIn("20429", failure["error"])
        self.assertEqual(failure["retry_after_ms"], 7000)
        self.assertEqual((self.scope.statuses(), len(TWILIO.requests)), (["failed"], 1))

    def test_a_send_without_an_answer_is_unknown_and_its_key_sends_no_other(self):
        for step, timeout in [(Accept.DROP, "20s"), (Refuse(504), "20s"), (Accept.HANG, "3s")]:
            with self.subTest(step):
                TWILIO.requests.clear()
                TWILIO.script.append(step)
                sender, arguments = self.tool(timeout=timeout), SMS | {"idempotency_key": "once"}
                failure = self.scope.failure(sender, arguments)
                self.assertIn("may have gone out", failure["error"])
                again = self.scope.call(sender, arguments)
                self.assertEqual(pick(again, "id", "status"), (failure["message_id"], "unknown"))
                self.assertEqual(len(TWILIO.requests), 1)

    def test_a_run_outlasts_throttling_a_server_error_and_a_deleted_message(self):
        sender = self.tool()
        deleted, *others = [self.scope.call(sender, SMS)["external_id"] for _ in range(23)]
        del TWILIO.messages[deleted]
        for sid in others:
            TWILIO.deliver(sid)
        TWILIO.script.extend([Refuse(500), Refuse(429, 0), Accept.ANSWER, Accept.ANSWER, Refuse(429, 0)])
        self.assertEqual(
            pick(self.scope.run(self.updater(sender)), "events", "updated", "not_found"), (22, 22, 1)
        )
        self.assertEqual(self.scope.statuses(), ["sent"] + ["delivered"] * 22)
        self.assertFalse(TWILIO.script)

    def test_a_run_fails_if_twilio_knows_none_of_the_messages(self):
        sender = self.tool()
        for _ in range(3):
            self.scope.call(sender, SMS)
        TWILIO.messages.clear()
        run = self.scope.run(self.updater(sender), "error")
        self.assertEqual(run["not_found"], 3)
        self.assertIn("account", run["error"])

    def test_a_pollers_wrong_token_shows_in_its_test_and_on_the_updater(self):
        self.assertEqual(self.scope.test(self.tool("status_poller"))["result"], {"reachable": True})
        tested = self.scope.test(self.tool("status_poller", auth_token="not-the-token"))
        self.assertEqual(tested["status"], "error")
        self.assertIn("20003", tested["error_message"])

        sender = self.tool()
        TWILIO.deliver(self.scope.call(sender, SMS)["external_id"])
        updater = self.updater(sender, auth_token="not-the-token")
        self.scope.run(updater, "error")
        self.assertIn("20003", self.scope.expect(200, f"status-updaters/{updater['id']}")["last_run_error"])
        self.assertEqual(self.scope.statuses(), ["sent"])


def mailgun_sender(scope, **more):
    body = {"tool_body_type": "email", "provider": "mailgun", "endpoint": MAILGUN.url}
    body |= {"domain": mailgun.DOMAIN, "api_key": mailgun.KEY, "from": f"Help <help@{mailgun.DOMAIN}>"}
    return scope.tool("email", body | more)


class MailgunSending(Case):
    def test_every_field_arrives_and_the_id_loses_its_brackets(self):
        sender = mailgun_sender(self.scope, reply_to="desk@example.com")
        row = self.scope.call(sender, EMAIL | {"html": "<p>Hi</p>", "from": "bo@example.com"})
        fields = {"from": "bo@example.com", "to": EMAIL["to"], "subject": EMAIL["subject"], "text": AWKWARD}
        fields |= {"html": "<p>Hi</p>", "h:Reply-To": "desk@example.com"}
        self.assertEqual(MAILGUN.messages, {row["external_id"]: fields})
        self.assertEqual(pick(row, "status", "from"), ("sent", "bo@example.com"))

    def test_a_refusal_fails_the_row_with_mailguns_words(self):
        for wrong, words in [
            ({"api_key": "not-the-key"}, "Forbidden"),
            ({"domain": "b.example"}, "not found"),
        ]:
            with self.subTest(words):
                row = self.scope.row(self.scope.failure(mailgun_sender(self.scope, **wrong), EMAIL))
                self.assertEqual(row["status"], "failed")
                self.assertIn(words, row["error"])
        self.assertEqual(MAILGUN.messages, {})


class MailgunPolling:
    """What holds for both of Mailgun's APIs."""

    def setUp(self):
        super().setUp()
        self.sender = mailgun_sender(self.scope)
        auth = {"type": "basic", "user": "api", "password": mailgun.KEY}
        poller = self.scope.tool(
            "status_poller", {"tool_body_type": "rest_api", "url": MAILGUN.url, "auth": auth}
        )
        body = {"updater_body_type": "restapi", "request": {"type": self.api, "domain": mailgun.DOMAIN}}
        self.updater = self.scope.updater(poller, self.sender, "mailgun", body)

    def send(self):
        return self.scope.call(self.sender, EMAIL)["external_id"]

    def test_every_page_is_read_and_a_replay_changes_nothing(self):
        self.assertEqual(pick(self.scope.run(self.updater), "pages", "events"), (1, 0))
        for message_id in [self.send() for _ in range(5)]:
            MAILGUN.deliver(message_id)
        self.assertEqual(self.scope.statuses(), ["sent"] * 5)
        MAILGUN.requests.clear()
        MAILGUN.script.extend([Accept.ANSWER, Refuse(429, 0), Accept.ANSWER, Refuse(500)])
        run = self.scope.run(self.updater)
        self.assertEqual(pick(run, "pages", "events", "updated"), (self.pages_of_ten, 10, 10))
        self.assertEqual({it.method for it in MAILGUN.requests}, {self.method})
        rows = self.scope.rows()
        self.assertEqual([it["status"] for it in rows], ["delivered"] * 5)
        self.assertAlmostEqual(seconds(rows[-1]["delivered_at"]), MAILGUN.events[-1]["timestamp"], delta=1.01)

        self.assertEqual(pick(self.scope.run(self.updater), "updated", "unchanged"), (0, 10))
        self.assertEqual(self.scope.rows(), rows)

    def test_only_a_permanent_failure_is_final(self):
        recovers, bounces = self.send(), self.send()
        for message_id in (recovers, bounces):
            MAILGUN.fail(message_id, "temporary")
        self.assertEqual(self.scope.run(self.updater)["updated"], 4)
        self.assertEqual(self.scope.statuses(), ["sent", "sent"])
        MAILGUN.deliver(recovers)
        MAILGUN.fail(bounces, "permanent")
        # Events become visible out of order.
        for message_id in (recovers, bounces):
            MAILGUN.fail(message_id, "temporary")
        self.scope.run(self.updater)
        self.assertEqual(
            [pick(it, "status", "error") for it in self.scope.rows()],
            [("delivered", None), ("failed", "No such mailbox")],
        )

    def test_an_id_matches_with_or_without_brackets_and_other_events_do_no_harm(self):
        bare, bracketed = self.send(), self.send()
        MAILGUN.deliver(bare)
        event = MAILGUN.events[-1]
        MAILGUN.events += [
            event | {"message": {"headers": {"message-id": "sent-elsewhere@example.com"}}},
            event | {"event": "opened"},
            {"event": "list_uploaded", "timestamp": event["timestamp"]},
            event | {"message": {"headers": {"message-id": f"<{bracketed}>"}}},
        ]
        run = self.scope.run(self.updater)
        self.assertEqual(pick(run, "updated", "missed", "skipped", "malformed"), (4, 1, 2, 0))
        self.assertEqual(self.scope.statuses(), ["delivered"] * 2)


class MailgunEvents(MailgunPolling, Case):
    # Only an empty page tells that the end has come.
    api, method, pages_of_ten = "mailgun_events", "GET", 5


class MailgunLogs(MailgunPolling, Case):
    api, method, pages_of_ten = "mailgun_logs", "POST", 4

    def test_a_start_past_the_retention_moves_and_no_other_refusal_moves_it(self):
        for message_id in [self.send() for _ in range(5)]:
            MAILGUN.deliver(message_id)
        for event in MAILGUN.events:
            event["timestamp"] -= 86_000
        for script in ([Refuse(400)], [Refuse(400)] * 2, [Accept.ANSWER, Refuse(400)]):
            MAILGUN.script.extend(script)
            self.assertIn("400", self.scope.run(self.updater, "error")["error"])

        self.addCleanup(setattr, MAILGUN, "retention", MAILGUN.retention)
        MAILGUN.retention = 86_400
        run = self.scope.run(self.updater)
        self.assertEqual(self.scope.statuses(), ["delivered"] * 5)
        self.assertAlmostEqual(seconds(run["window_start"]), time.time() - 86_400, delta=300)
