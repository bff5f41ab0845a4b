"""Twilio's Messages (send, fetch, list) and Calls (make, fetch). This is not Twilio's software, and it sends nothing.

Run as a program, it marks each message delivered a moment after it was sent.
"""

import argparse
import re
import secrets
import threading
from contextlib import suppress
from datetime import datetime, timezone
from email.utils import format_datetime
from urllib.parse import urlencode
from xml.etree import ElementTree

from .base import Json, Provider, Reply, Request, json_reply

ACCOUNT = "AC" + "0" * 32
TOKEN = "emulator-token"
MESSAGES = f"/2010-04-01/Accounts/{ACCOUNT}/Messages"
CALLS = f"/2010-04-01/Accounts/{ACCOUNT}/Calls"
NUMBER = re.compile(r"\+[1-9]\d{6,14}")


def error(status: int, code: int, message: str) -> Reply:
    more = f"https://www.twilio.com/docs/errors/{code}"
    return json_reply(status, {"code": code, "message": message, "more_info": more, "status": status})


def now() -> str:
    return format_datetime(datetime.now(timezone.utc))


def fault_in(form: dict[str, str], media: list[str]) -> Reply | None:
    if "To" not in form:
        return error(400, 21604, "A 'To' phone number is required.")
    if not NUMBER.fullmatch(form["To"]):
        return error(400, 21211, f"Invalid 'To' Phone Number: {form['To']}")
    if "From" not in form and "MessagingServiceSid" not in form:
        return error(400, 21603, "A 'From' or 'MessagingServiceSid' parameter is required.")
    if len(media) > 10:
        return error(400, 21623, "Number of media files exceeds allowed limit.")
    if "Body" not in form and not media:
        return error(400, 21602, "Message body is required.")
    if len(form.get("Body", "")) > 1600:
        return error(400, 21617, "The concatenated message body exceeds the 1600 character limit.")
    return None


def fault_in_call(form: dict[str, str]) -> Reply | None:
    if not NUMBER.fullmatch(form.get("To", "")):
        return error(400, 21211, "Invalid 'To' Phone Number")
    if "From" not in form:
        return error(400, 21213, "No 'From' number is specified.")
    if "Twiml" not in form:
        return error(400, 21205, "Url parameter is required.")
    if len(form["Twiml"]) > 4000:
        return error(400, 32018, "Twiml size exceeded the maximum of 4000 characters.")
    return None


class Twilio(Provider):
    def __init__(self) -> None:
        super().__init__()
        # The accepted messages, by sid, oldest first.
        self.messages: dict[str, Json] = {}
        self.calls: dict[str, Json] = {}
        # What came with each message or call, by sid.
        self.media: dict[str, list[str]] = {}
        self.twiml: dict[str, ElementTree.Element] = {}

    def end_call(self, sid: str, status: str) -> None:
        self.calls[sid] |= {"status": status, "date_updated": now(), "duration": "0"}
        if status == "completed":
            self.calls[sid] |= {"start_time": now(), "end_time": now(), "duration": "7"}

    def deliver(self, sid: str) -> None:
        self.messages[sid] |= {"status": "delivered", "date_sent": now(), "date_updated": now()}

    def fail(self, sid: str) -> None:
        why = {"error_code": 30003, "error_message": "Unreachable destination handset"}
        self.messages[sid] |= {"status": "undelivered", "date_sent": now(), "date_updated": now(), **why}

    def accepted(self, message: Json) -> None:
        """A hook for a subclass that plays the carrier. By default a message stays queued."""

    def refusal(self, status: int) -> Reply:
        return error(
            status, 20000 + status, "Too Many Requests" if status == 429 else "Internal Server Error"
        )

    def answer(self, request: Request) -> Reply:
        if not request.is_from(ACCOUNT, TOKEN):
            return error(401, 20003, "Authenticate")
        if request.path == f"{MESSAGES}.json":
            return self._send(request) if request.method == "POST" else self._list(request.query)
        if request.path == f"{CALLS}.json" and request.method == "POST":
            return self._call(request.form)
        for path, resources in [(MESSAGES, self.messages), (CALLS, self.calls)]:
            one = re.fullmatch(rf"{path}/(\w+)\.json", request.path)
            if one and one[1] in resources and request.method == "GET":
                return json_reply(200, resources[one[1]])
        return error(404, 20404, f"The requested resource {request.path} was not found")

    def _call(self, form: dict[str, str]) -> Reply:
        if fault := fault_in_call(form):
            return fault
        sid = f"CA{secrets.token_hex(16)}"
        self.twiml[sid] = ElementTree.fromstring(form["Twiml"])
        self.calls[sid] = {
            "account_sid": ACCOUNT,
            "answered_by": None,
            "api_version": "2010-04-01",
            "date_created": now(),
            "date_updated": now(),
            "direction": "outbound-api",
            "duration": None,
            "end_time": None,
            "from": form["From"],
            "price": None,
            "price_unit": "USD",
            "sid": sid,
            "start_time": None,
            "status": "queued",
            "to": form["To"],
            "uri": f"{CALLS}/{sid}.json",
        }
        return json_reply(201, self.calls[sid])

    def _send(self, request: Request) -> Reply:
        form, media = request.form, [value for name, value in request.fields if name == "MediaUrl"]
        if fault := fault_in(form, media):
            return fault
        sid, service = f"{'MM' if media else 'SM'}{secrets.token_hex(16)}", form.get("MessagingServiceSid")
        self.media[sid] = media
        message = self.messages[sid] = {
            "account_sid": ACCOUNT,
            "api_version": "2010-04-01",
            "body": form.get("Body", ""),
            "date_created": now(),
            "date_sent": None,
            "date_updated": now(),
            "direction": "outbound-api",
            "error_code": None,
            "error_message": None,
            "from": form.get("From"),
            "messaging_service_sid": service,
            "num_media": str(len(media)),
            "num_segments": "1",
            "price": None,
            "price_unit": "USD",
            "sid": sid,
            "status": "accepted" if service else "queued",
            "to": form["To"],
            "uri": f"{MESSAGES}/{sid}.json",
        }
        reply = json_reply(201, message)
        self.accepted(message)
        return reply

    def _list(self, query: dict[str, str]) -> Reply:
        size, page = min(int(query.get("PageSize", 50)), 1000), int(query.get("Page", 0))
        wanted = {name.lower(): query[name] for name in ("To", "From") if name in query}
        found = [it for it in reversed(self.messages.values()) if wanted.items() <= it.items()]

        def link(number: int) -> str:
            return f"{MESSAGES}.json?{urlencode(query | {'PageSize': size, 'Page': number})}"

        listing = {
            "messages": found[page * size : (page + 1) * size],
            "page": page,
            "page_size": size,
            "uri": link(page),
            "first_page_uri": link(0),
            "previous_page_uri": link(page - 1) if page else None,
            "next_page_uri": link(page + 1) if (page + 1) * size < len(found) else None,
        }
        return json_reply(200, listing)


class Emulator(Twilio):
    def accepted(self, message: Json) -> None:
        print(f"{message['sid']} to {message['to']}: {message['body']!r}", flush=True)
        threading.Timer(0.2, self.deliver, [message["sid"]]).start()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="on 127.0.0.1; a free one by default")
    emulator = Emulator()
    with emulator.serving(parser.parse_args().port), suppress(KeyboardInterrupt):
        print(f"listening on {emulator.url} for the account {ACCOUNT}", flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
