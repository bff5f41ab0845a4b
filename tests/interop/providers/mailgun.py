"""Mailgun's sending, and both ways to read what followed: the Events API and the Logs API."""

import base64
import json
import secrets
import time
from datetime import datetime, timezone
from email.utils import formatdate, parsedate_to_datetime
from typing import Literal

from .base import Json, Provider, Reply, Request, json_reply

DOMAIN = "mail.example.com"
KEY = "key-for-the-fake-mailgun"
EVENTS = f"/v3/{DOMAIN}/events"
# The page size is far below Mailgun's, so that a few messages fill several pages.
PAGE = 3


def error(status: int, message: str) -> Reply:
    return json_reply(status, {"message": message})


def seal(state: Json) -> str:
    return base64.urlsafe_b64encode(json.dumps(state).encode()).decode()


def unseal(token: str) -> Json:
    return dict(json.loads(base64.urlsafe_b64decode(token)))


def rfc_2822(text: str) -> float:
    moment = parsedate_to_datetime(text)
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()


def epoch_or_rfc_2822(text: str) -> float:
    return float(text) if text.replace(".", "", 1).isdigit() else rfc_2822(text)


def as_log(event: Json) -> Json:
    log: Json = event | {"domain": {"name": DOMAIN}}
    moment = datetime.fromtimestamp(log.pop("timestamp"), timezone.utc)
    return log | {"@timestamp": moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")}


class Mailgun(Provider):
    def __init__(self) -> None:
        super().__init__()
        # The fields of each accepted message, by its id without the brackets.
        self.messages: dict[str, dict[str, str]] = {}
        self.events: list[Json] = []
        # How many seconds of logs the plan keeps.
        self.retention = float("inf")

    def deliver(self, message_id: str) -> None:
        self._record(message_id, "delivered", {"delivery-status": {"code": 250, "message": "OK"}})

    def fail(self, message_id: str, severity: Literal["temporary", "permanent"]) -> None:
        code, text = (550, "No such mailbox") if severity == "permanent" else (452, "Mailbox full")
        status = {"code": code, "message": text, "description": "", "attempt-no": 1}
        self._record(
            message_id, "failed", {"severity": severity, "reason": "generic", "delivery-status": status}
        )

    def _record(self, message_id: str, kind: str, more: Json) -> None:
        form = self.messages[message_id]
        headers = {"message-id": message_id} | {name: form.get(name) for name in ("to", "from", "subject")}
        # The Logs API takes whole seconds, so a window that ends now would leave out this second's events.
        event = {"id": secrets.token_urlsafe(16), "event": kind, "timestamp": time.time() - 2}
        self.events.append(event | {"recipient": form["to"], "message": {"headers": headers}} | more)

    def refusal(self, status: int) -> Reply:
        return error(status, "Too many requests" if status == 429 else "Internal Server Error")

    def answer(self, request: Request) -> Reply:
        if not request.is_from("api", KEY):
            return Reply(401, b"Forbidden", {"Content-Type": "text/plain"})
        try:
            if (request.method, request.path) == ("POST", f"/v3/{DOMAIN}/messages"):
                return self._send(request.form)
            if (request.method, request.path) == ("POST", "/v1/analytics/logs"):
                return self._logs(json.loads(request.body))
            if (request.method, request.path) == ("GET", EVENTS):
                return self._events(request.query)
            if request.method == "GET" and request.path.startswith(f"{EVENTS}/"):
                return self._events(unseal(request.path.removeprefix(f"{EVENTS}/")))
        except ValueError as fault:
            return error(400, f"Invalid parameter: {fault}")
        return error(404, "Domain not found")

    def _send(self, form: dict[str, str]) -> Reply:
        for name in ("from", "to"):
            if "@" not in form.get(name, ""):
                return error(400, f"{name} parameter is not a valid address. please check documentation")
        if "text" not in form and "html" not in form:
            return error(400, "Need at least one of 'text', 'html' or 'template' parameters specified")
        message_id = f"{time.strftime('%Y%m%d%H%M%S')}.{secrets.token_hex(8)}@{DOMAIN}"
        self.messages[message_id] = form
        self._record(message_id, "accepted", {})
        return json_reply(200, {"id": f"<{message_id}>", "message": "Queued. Thank you."})

    def _between(self, begin: float, end: float, kinds: list[str], ascending: bool) -> list[Json]:
        found = [it for it in self.events if min(begin, end) <= it["timestamp"] <= max(begin, end)]
        return [it for it in found if not kinds or it["event"] in kinds][:: 1 if ascending else -1]

    def _events(self, query: Json) -> Reply:
        limit, skip = int(query.get("limit", 100)), query.get("skip", 0)
        if limit > 300:
            raise ValueError("limit is at most 300")
        begin, ascending = (
            epoch_or_rfc_2822(query.get("begin", str(time.time()))),
            query.get("ascending") == "yes",
        )
        end = epoch_or_rfc_2822(query["end"]) if "end" in query else float("inf") if ascending else 0
        kinds = [it for it in query.get("event", "").strip("()").split() if it != "OR"]
        items = self._between(begin, end, kinds, begin < end)[skip : skip + min(limit, PAGE)]
        # There is a next page even after the last event, and it is never the same link twice.
        links = {"first": 0, "next": skip + max(len(items), 1)}
        paging = {name: f"{self.url}{EVENTS}/{seal(query | {'skip': at})}" for name, at in links.items()}
        return json_reply(200, {"items": items, "paging": paging})

    def _logs(self, query: Json) -> Reply:
        start = rfc_2822(query.get("start", formatdate(time.time() - 86400)))
        end, paging = rfc_2822(query.get("end", formatdate())), query.get("pagination", {})
        if start < time.time() - self.retention:
            return error(400, f"start time {query.get('start')} is before log retention time")
        limit, skip = paging.get("limit", 100), unseal(paging["token"])["skip"] if paging.get("token") else 0
        if limit > 100:
            raise ValueError("limit is at most 100")
        found = self._between(start, end, query.get("events", []), paging.get("sort") == "timestamp:asc")
        for test in query.get("filter", {}).get("AND", []):
            if (test["attribute"], test["comparator"]) != ("domain", "="):
                raise ValueError("this fake filters by domain alone")
            found = found if DOMAIN in [it["value"] for it in test["values"]] else []
        until = skip + min(limit, PAGE)
        following = {"next": seal({"skip": until})} if until < len(found) else {}
        page = {"items": [as_log(it) for it in found[skip:until]], "pagination": following}
        return json_reply(200, {"start": formatdate(start), "end": formatdate(end), **page})
