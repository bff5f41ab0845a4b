"""The AWS connectors, against moto and a fake Lambda. botocore checks the signature of every request."""

import base64
import json
import time
import unittest
from contextlib import ExitStack
from datetime import datetime, timezone

from moto.core import DEFAULT_ACCOUNT_ID
from moto.ses.models import ses_backends
from moto.sns.models import sns_backends

from delivery import Scope, pick, serving
from delivery_aws import KEY_ID, REGION, SECRET, SESSION, TEMPORARY_ID, Relay, client, is_signed, running_moto
from providers.aws_lambda import Lambda
from providers.base import Refuse

LASTING = {"access_key_id": KEY_ID, "secret_access_key": SECRET}
TEMPORARY = {"access_key_id": TEMPORARY_ID, "secret_access_key": SECRET, "session_token": SESSION}
BOTH = {"lasting": LASTING, "temporary": TEMPORARY}
AWKWARD = 'Zoë said "1+1=2 & 100%"\n{{ to }} \\ 🙂'
SMS = {"to": "+14155550123", "body": AWKWARD}
EMAIL = {"to": "ann@example.com", "subject": "Q&A + más", "body": AWKWARD}
SENDER = "help@example.com"
LAMBDA = Lambda(lambda request: is_signed(request, "lambda"))


def setUpModule():
    global HOST, RELAY, LOGS, S3
    stack = ExitStack()
    unittest.addModuleCleanup(stack.close)
    moto = stack.enter_context(running_moto())
    LOGS, S3, ses = (stack.enter_context(client(it, moto)) for it in ("logs", "s3", "ses"))
    ses.verify_email_identity(EmailAddress=SENDER)
    RELAY = Relay(moto)
    for provider in (RELAY, LAMBDA):
        stack.enter_context(provider.serving())
    HOST = stack.enter_context(serving(RELAY, LAMBDA))


class Case(unittest.TestCase):
    def setUp(self):
        self.scope = Scope(HOST, SECRET, SESSION)
        for state in (RELAY.requests, RELAY.verdicts, RELAY.script):
            state.clear()

    def tearDown(self):
        for secret in (SECRET, SESSION):
            self.assertNotIn(secret, HOST.log())

    def tool(self, intent, body_type, keys, **more):
        body = {"tool_body_type": body_type, "region": REGION, "endpoint": RELAY.url}
        return self.scope.tool(intent, body | keys | more)

    def sns(self, keys=LASTING, **more):
        return self.tool("sms", "sns", keys, **more)

    def ses(self, keys=LASTING):
        return self.tool("email", "email", keys, provider="ses", **{"from": SENDER})

    def poller(self, group, keys=LASTING):
        return self.tool("status_poller", "cloud_watch_log_group", keys, log_group_name=group)

    def s3(self, bucket, keys=LASTING, **more):
        operations = ["get", "put", "list", "delete"]
        return self.tool("data_exchange", "s3", keys, bucket=bucket, operations=operations, **more)


class RightlySigned(Case):
    def tearDown(self):
        self.assertEqual(set(RELAY.verdicts), {True})
        super().tearDown()


class WrongSecret(Case):
    def test_every_service_refuses_it(self):
        wrong = LASTING | {"secret_access_key": "another-secret"}
        for tool, arguments in [
            (self.sns(wrong), SMS),
            (self.ses(wrong), EMAIL),
            (self.s3("any", wrong), {"operation": "list"}),
            (self.poller("any", wrong), {}),
            (self.sns(TEMPORARY | {"session_token": "another-token"}), SMS),
        ]:
            self.assertIn("403 (SignatureDoesNotMatch)", self.scope.failure(tool, arguments)["error"])
        self.assertEqual(RELAY.verdicts, [False] * 5)
        self.assertEqual(self.scope.statuses(), ["failed"] * 3)


class Sending(RightlySigned):
    def test_sns_gets_the_text_and_its_attributes(self):
        for name, keys in BOTH.items():
            with self.subTest(name):
                row = self.scope.call(self.sns(keys, sms_type="Transactional"), SMS | {"from": "Acme"})
                taken = sns_backends[DEFAULT_ACCOUNT_ID][REGION].sms_messages[row["external_id"]]
                self.assertEqual((row["status"], taken), ("sent", (SMS["to"], AWKWARD)))
                form, entry = RELAY.requests[-1].form, "MessageAttributes.entry"
                self.assertEqual(
                    {form[f"{entry}.{it}.Name"]: form[f"{entry}.{it}.Value.StringValue"] for it in (1, 2)},
                    {"AWS.SNS.SMS.SenderID": "Acme", "AWS.SNS.SMS.SMSType": "Transactional"},
                )

    def test_ses_gets_the_mail(self):
        for name, keys in BOTH.items():
            with self.subTest(name):
                row = self.scope.call(self.ses(keys), EMAIL)
                taken = ses_backends[DEFAULT_ACCOUNT_ID][REGION].sent_messages[-1]
                self.assertEqual(pick(row, "status", "external_id"), ("sent", taken.id))
                self.assertEqual(
                    (taken.source, taken.destinations["ToAddresses"], taken.subject, taken.body),
                    (SENDER, [EMAIL["to"]], EMAIL["subject"], AWKWARD),
                )

    def test_a_refusal_fails_the_row_with_amazons_words(self):
        for tool, arguments, words in [
            (self.sns(), SMS | {"to": "nobody"}, "InvalidParameter"),
            (self.ses(), EMAIL | {"from": "stranger@other.example"}, "not verified"),
        ]:
            with self.subTest(words):
                row = self.scope.row(self.scope.failure(tool, arguments))
                self.assertEqual(row["status"], "failed")
                self.assertIn(words, row["error"])


def log(group, *events):
    """Makes the log group, with these events. Returns their time."""
    LOGS.create_log_group(logGroupName=group)
    LOGS.create_log_stream(logGroupName=group, logStreamName="1")
    second = int(time.time()) - 1
    texts = [it if isinstance(it, str) else json.dumps(it) for it in events]
    entries = [{"timestamp": second * 1000, "message": it} for it in texts]
    LOGS.put_log_events(logGroupName=group, logStreamName="1", logEvents=entries)
    return datetime.fromtimestamp(second, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def sns_event(row, status="SUCCESS", response="Message has been accepted by phone"):
    return {
        "notification": {"messageId": row["external_id"], "timestamp": "2024-03-01 10:30:00.000"},
        "delivery": {"phoneCarrier": "Acme Mobile", "priceInUSD": 0.00645, "providerResponse": response},
        "status": status,
    }


def ses_event(row, kind, **more):
    return {"eventType": kind, "mail": {"messageId": row["external_id"]}, **more}


class Updaters(RightlySigned):
    def updater(self, poller, sender, mapping, **more):
        return self.scope.updater(
            poller, sender, mapping, {"updater_body_type": "cloud_watch_request", **more}
        )

    def test_sns_tells_of_deliveries_in_one_group_and_of_failures_in_another(self):
        group, sender = f"sns/{REGION}/{DEFAULT_ACCOUNT_ID}/DirectPublishToPhoneNumber", self.sns()
        updater = self.updater(self.poller(group), sender, "sns", log_group_names=[group, f"{group}/Failure"])
        good, bad, _ = [self.scope.call(sender, SMS) for _ in range(3)]
        self.assertIn("does not exist", self.scope.run(updater, "error")["error"])
        self.assertEqual(self.scope.statuses(), ["sent"] * 3)

        # The second group does not exist until a message fails.
        logged_at = log(group, sns_event(good))
        self.scope.run(updater)
        self.assertEqual(self.scope.statuses(), ["delivered", "sent", "sent"])
        row = self.scope.row(good)
        self.assertEqual(row["delivered_at"], logged_at)
        self.assertEqual(pick(row["details"], "carrier", "price_usd"), ("Acme Mobile", 0.00645))

        log(f"{group}/Failure", sns_event(bad, "FAILURE", AWKWARD))
        self.assertEqual(pick(self.scope.run(updater), "updated", "unchanged"), (1, 1))
        self.assertEqual(self.scope.statuses(), ["delivered", "failed", "sent"])
        self.assertEqual(self.scope.row(bad)["error"], AWKWARD)

    def test_every_page_is_read_past_throttling_and_lines_that_are_no_events(self):
        sender = self.sns()
        events = [sns_event(self.scope.call(sender, SMS)) for _ in range(5)]
        log("paged", "not JSON", *events, events[0], sns_event({"external_id": "sent-elsewhere"}), "[1]")
        poller = self.poller("paged", TEMPORARY)
        self.assertEqual(self.scope.test(poller)["result"], {"reachable": True})
        RELAY.script.extend([Refuse(429, 0), Refuse(500)])
        run = self.scope.run(self.updater(poller, sender, "sns", limit=2))
        self.assertEqual(pick(run, "pages", "events", "missed", "skipped"), (5, 9, 1, 2))
        self.assertEqual(self.scope.statuses(), ["delivered"] * 5)

    def test_ses_events_count_in_each_of_their_envelopes(self):
        sender = self.ses()
        good, bounced, full, rejected = [self.scope.call(sender, EMAIL) for _ in range(4)]
        self.assertEqual(self.scope.statuses(), ["sent"] * 4)
        delivery = {"timestamp": "2024-03-01T10:30:00.123Z", "smtpResponse": "250 OK"}
        bounce = {"bounceType": "Permanent", "bouncedRecipients": [{"diagnosticCode": "550 no such user"}]}
        transient = {"bounceType": "Transient", "bounceSubType": "MailboxFull", "bouncedRecipients": [{}]}
        log(
            "ses",
            {"detail-type": "Email Delivered", "detail": ses_event(good, "Delivery", delivery=delivery)},
            ses_event(good, "Send"),
            ses_event(good, "Open"),
            {"Type": "Notification", "Message": json.dumps(ses_event(bounced, "Bounce", bounce=bounce))},
            ses_event(full, "Bounce", bounce=transient),
            ses_event(rejected, "Reject", reject={"reason": "Bad content"}),
        )
        run = self.scope.run(self.updater(self.poller("ses"), sender, "ses"))
        self.assertEqual(pick(run, "updated", "skipped", "malformed"), (5, 1, 0))
        self.assertEqual(
            [pick(it, "status", "error", "delivered_at") for it in self.scope.rows()],
            [
                ("delivered", None, delivery["timestamp"]),
                ("failed", "550 no such user", None),
                ("failed", "MailboxFull", None),
                ("failed", "Bad content", None),
            ],
        )

    def test_a_transient_bounce_is_final_unless_it_is_a_delay_or_an_automatic_reply(self):
        sender = self.ses()
        cases = [
            ("General", {"action": "failed", "diagnosticCode": "554 4.4.7 Message expired"}, "failed"),
            ("General", {"emailAddress": "away@example.com"}, "sent"),
            ("MailboxFull", {"action": "delayed"}, "sent"),
        ]
        events = [
            ses_event(
                self.scope.call(sender, EMAIL),
                "Bounce",
                bounce={"bounceType": "Transient", "bounceSubType": kind, "bouncedRecipients": [recipient]},
            )
            for kind, recipient, _ in cases
        ]
        log("transient", *events)
        self.assertEqual(self.scope.run(self.updater(self.poller("transient"), sender, "ses"))["updated"], 3)
        self.assertEqual(self.scope.statuses(), [status for *_, status in cases])


class Buckets(RightlySigned):
    def bucket(self, name, keys=LASTING, **more):
        S3.create_bucket(Bucket=name, CreateBucketConfiguration={"LocationConstraint": REGION})
        tool = self.s3(name, keys, **more)
        return lambda operation, **arguments: self.scope.call(tool, {"operation": operation, **arguments})

    def test_a_key_is_the_same_to_the_tool_and_to_boto3(self):
        names = sorted(
            ["a b.txt", "a+b.txt", "a%20b.txt", "été/日本語 🙂", "q?x=1&y#z", "~(it's)*!,;:@$", "a//b"]
        )
        for bucket, keys in BOTH.items():
            do = self.bucket(bucket, keys)
            for key in names:
                with self.subTest(bucket=bucket, key=key):
                    do("put", key=key, content=key)
                    self.assertEqual(S3.get_object(Bucket=bucket, Key=key)["Body"].read().decode(), key)
                    self.assertEqual(pick(do("get", key=key), "encoding", "content"), ("text", key))
                    self.assertEqual([it["key"] for it in do("list", prefix=key)["objects"]], [key])
            self.assertEqual([it["key"] for it in do("list")["objects"]], names)

    def test_a_listing_has_pages_and_folders_and_stays_below_the_prefix(self):
        do = self.bucket("listed", prefix="my files")
        for key in ["my files/1", "my files/2 +", "my files/3", "my files/é +/4", "my files-private/5"]:
            S3.put_object(Bucket="listed", Key=key, Body=b"12345")
        first = do("list", limit=2)
        second = do("list", limit=2, continuation_token=first["continuation_token"])
        self.assertEqual([pick(it, "key", "size") for it in first["objects"]], [("1", 5), ("2 +", 5)])
        self.assertEqual([it["key"] for it in second["objects"]], ["3", "é +/4"])
        self.assertIsNone(second["continuation_token"])
        self.assertEqual(do("list", delimiter="/")["prefixes"], ["é +/"])

    def test_any_bytes_come_back_until_they_are_deleted(self):
        do, every_byte = self.bucket("bytes"), bytes(range(256))
        content = base64.b64encode(every_byte).decode()
        # A signature covers a header with its runs of spaces made one.
        do("put", key="all", content=content, encoding="base64", content_type="image/png;  a=b")
        self.assertEqual(S3.get_object(Bucket="bytes", Key="all")["Body"].read(), every_byte)
        self.assertEqual(pick(do("get", key="all"), "encoding", "content"), ("base64", content))
        do("put", key="empty", content="")
        self.assertEqual(pick(do("get", key="empty"), "size", "content"), (0, ""))
        do("delete", key="all")
        failure = self.scope.failure(self.s3("bytes"), {"operation": "get", "key": "all"})
        self.assertIn("NoSuchKey", failure["error"])


class Functions(Case):
    """The fake runs nothing that is wrongly signed."""

    def setUp(self):
        super().setUp()
        LAMBDA.functions = {"greet": lambda event: {"greeting": f"Hello, {event['name']}"}}
        LAMBDA.invocations.clear()

    def function(self, keys=LASTING, name="greet", **more):
        return self.tool("data_exchange", "aws_lambda", keys, endpoint=LAMBDA.url, function_name=name, **more)

    def test_a_function_is_called_by_its_name_or_its_arn(self):
        # Unlike S3, Lambda signs a path's escapes escaped once more.
        arn = f"arn:aws:lambda:{REGION}:{DEFAULT_ACCOUNT_ID}:function:greet"
        for tool in (self.function(), self.function(TEMPORARY, arn, qualifier="$LATEST")):
            self.assertEqual(self.scope.call(tool, {"name": AWKWARD}), {"greeting": f"Hello, {AWKWARD}"})
        self.assertEqual(LAMBDA.requests[-1].query, {"Qualifier": "$LATEST"})

    def test_a_function_that_fails_is_an_error_in_spite_of_the_status_200(self):
        self.assertIn("ran and failed (KeyError): 'name'", self.scope.failure(self.function(), {})["error"])
        self.assertEqual(LAMBDA.invocations, [("greet", {})])

    def test_an_event_is_only_accepted(self):
        self.assertIs(self.scope.call(self.function(invocation_type="Event"), {"n": 1})["accepted"], True)
        self.assertEqual(LAMBDA.invocations, [("greet", {"n": 1})])

    def test_a_refusal_has_its_code_and_is_not_tried_again(self):
        LAMBDA.script.append(Refuse(429))
        for tool, code in [
            (self.function(), "TooManyRequestsException"),
            (self.function(name="missing"), "ResourceNotFoundException"),
            (self.function(LASTING | {"secret_access_key": "another-secret"}), "InvalidSignatureException"),
        ]:
            self.assertIn(code, self.scope.failure(tool, {"name": "Ann"})["error"])
        self.assertEqual(LAMBDA.invocations, [])
