"""Has a `toolcell` binary store one of everything, and dumps its database for later releases to open.

    python3 tests/released/record.py TOOLCELL OUT_DIR [POSTGRES_URL]

It writes `sqlite.sql`, and `sqlite.json` with the keys and with what the server then answered. Given the URL
of an empty database, and `pg_dump` on the path, it also writes `postgres.sql` and `postgres.json`.
"""

import http.client
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

# A credential is sealed to its origin, so the tests' provider must listen here too. No system hands out a
# port this low by itself.
PROVIDER = ("127.0.0.1", 24817)
HOST = f"{PROVIDER[0]}:{PROVIDER[1]}"
CREDENTIAL = "a-credential-for-tests"
CREDENTIALS_KEY = "this key guards nothing but test data"
SETTINGS = f"""\
audit.retention = "99years"
delivery = {{ hosts = ["{HOST}"], key_file = "credentials.key" }}
# One call overdraws this for centuries.
tenants.initech.fuel = "1/300days"
"""
KEYS = {
    "admin": "--admin",
    "manage": "--tenant acme --env prod --role manage",
    "narrowed": "--tenant acme --env prod --role call --tools notes__get",
    "revoked": "--tenant acme --env prod --role call",
}
ACME = "/v1/tenants/acme/envs/prod"
PLUGINS = "/v1/admin/plugins"


class Provider(BaseHTTPRequestHandler):
    """Takes each message under its text as its id, and reports that `first` was delivered."""

    def do_POST(self) -> None:
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
        self.answer(400 if text == "refused" else 200, {"id": text})

    def do_GET(self) -> None:
        self.answer(200, {"items": [{"id": "first", "state": "delivered"}]})

    def answer(self, status: int, body: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_: object, **__: object) -> None:
        pass


class Node:
    """The binary, with a folder of its own and one database."""

    def __init__(self, toolcell: Path, home: Path, database: str) -> None:
        self.toolcell, self.home, self.port, self.admin = toolcell, home, 0, ""
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("TOOLCELL_")}
        self.env |= {f"TOOLCELL_{name.upper()}": str(home / name) for name in ["plugins", "data", "cache"]}
        self.env |= {"TOOLCELL_DATABASE": database, "TOOLCELL_CONFIG": str(home / "toolcell.toml")}
        (home / "toolcell.toml").write_text(SETTINGS)
        (home / "credentials.key").write_text(CREDENTIALS_KEY)

    def run(self, arguments: str) -> str:
        command = [str(self.toolcell), *arguments.split()]
        done = subprocess.run(command, env=self.env, capture_output=True, check=False)
        if done.returncode != 0:
            sys.exit(f"`toolcell {arguments}` failed: {done.stderr.decode()}")
        return done.stdout.decode()

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Stops the server gently, so that it has written its audit trail and its quotas."""
        log, command = self.home / "log", [str(self.toolcell), "serve", "--listen", "127.0.0.1:0"]
        with log.open("w") as file, subprocess.Popen(command, env=self.env, stderr=file) as server:
            try:
                while not (found := re.search(r"listening on http://[\d.]+:(\d+)\s", log.read_text())):
                    if server.poll() is not None:
                        sys.exit(log.read_text())
                    time.sleep(0.05)
                self.port = int(found[1])
                yield
            finally:
                server.terminate()

    def ask(self, method: str, path: str, body: object = None, status: int = 200, key: str = "") -> Any:
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)) as connection:
            connection.request(method, path, content, {"Authorization": f"Bearer {key or self.admin}"})
            reply = connection.getresponse()
            text = reply.read().decode()
        if reply.status != status:
            sys.exit(f"{method} {path} gave {reply.status}, and not {status}: {text}")
        return json.loads(text or "null")


def component(number: int) -> bytes:
    """A component whose one function, `run: func() -> u32`, gives a number below 64."""

    def sections(*parts: tuple[int, bytes]) -> bytes:
        return b"".join(bytes([kind, len(content)]) + content for kind, content in parts)

    module = b"\0asm\1\0\0\0" + sections(
        (1, b"\1\x60\0\1\x7f"),  # The type () -> i32.
        (3, b"\1\0"),  # A function of it,
        (7, b"\1\1f\0\0"),  # exported as `f`,
        (10, b"\1\4\0\x41" + bytes([number]) + b"\x0b"),  # with the body `i32.const`.
    )
    return b"\0asm\x0d\0\1\0" + sections(
        (1, module),
        (2, b"\1\0\0\0"),  # An instance of it.
        (7, b"\1\x40\0\0\x79"),  # The type func() -> u32.
        (6, b"\1\0\0\1\0\1f"),  # The instance's `f`,
        (8, b"\1\0\0\0\0\0"),  # lifted,
        (11, b"\1\0\3run\1\0\0"),  # and exported as `run`.
    )


def store_plugins(node: Node) -> None:
    node.ask("PUT", f"{PLUGINS}/number", component(1), 201)
    node.ask("PUT", f"{PLUGINS}/number", component(2))
    node.ask("PUT", f"{PLUGINS}/number/settings", b'[descriptions]\nrun = "Gives a number."\n')
    node.ask("PUT", f"{PLUGINS}/number?tenant=globex&env=prod", component(3), 201)
    node.ask("PUT", f"{PLUGINS}/deleted", component(4), 201)
    node.ask("DELETE", f"{PLUGINS}/deleted", status=204)


def make_calls(node: Node, keys: dict[str, str]) -> None:
    note = {"title": "Thé", "text": "It's best at 80 °C.\nSteep briefly."}
    node.ask("POST", f"{ACME}/tools/notes/save", note, key=keys["manage"])
    node.ask("POST", f"{ACME}/tools/notes/get", {"title": "Coffee"}, 400, keys["narrowed"])
    node.ask("POST", f"{ACME}/tools/number/run", {}, key=keys["revoked"])
    node.ask("POST", "/v1/tenants/initech/envs/prod/tools/notes/save", note)


def send_messages(node: Node) -> str:
    """Gives the updater's id."""

    def create(kind: str, record: dict[str, object]) -> str:
        return str(node.ask("POST", f"{ACME}/{kind}", record, 201)["id"])

    source = create("data-sources", {"name": "provider", "uri": f"http://{HOST}"})

    def tool(name: str, intent: str) -> str:
        auth = {"type": "bearer", "token": CREDENTIAL}
        body = {"tool_body_type": "rest_api", "url": f"http://{HOST}/{name}", "auth": auth}
        return create(
            "configured-tools", {"name": name, "intent": intent, "body": body, "data_source_id": source}
        )

    definition: dict[str, object] = {
        "name": "updater",
        # Or it would be overdue, and run by itself, whenever the dump is opened.
        "status": "inactive",
        "cron_expression": "*/5 * * * *",
        "sender_tool_ids": [tool("send", "sms")],
        "updater_tool_id": tool("events", "status_poller"),
        "updater_body": {"updater_body_type": "restapi"},
        "message_config": {"type": "custom", "body": '{"external_id": {{ id }}, "status": {{ state }}}'},
    }
    updater = create("status-updaters", definition)
    for text, status in [("first", 200), ("second", 200), ("refused", 400)]:
        message = {"to": "+14155550100", "body": text, "idempotency_key": text}
        node.ask("POST", f"{ACME}/tools/configured/send", message, status)
    if (run := node.ask("POST", f"{ACME}/status-updaters/{updater}/run"))["updated"] != 1:
        sys.exit(f"the updater did not update its message: {run}")
    return updater


def fill(node: Node) -> dict[str, object]:
    """Stores everything, and gives what a test needs to know of it."""
    node.run("add notes")
    node.run("grant notes --keyvalue")
    made = {name: json.loads(node.run(f"keys create --json --name {name} {it}")) for name, it in KEYS.items()}
    if len(json.loads(node.run("keys list --json"))) != len(KEYS):
        sys.exit("the database was not empty")
    keys = {name: key["key"] for name, key in made.items()}
    node.admin = keys["admin"]
    with node.serving():
        store_plugins(node)
        make_calls(node, keys)
        updater = send_messages(node)
    node.run(f"keys revoke {made['revoked']['id']}")

    lists = ["audit", "data-sources", "configured-tools", "status-updaters", "messages", "messages/counts"]
    paths = [f"{ACME}/{it}" for it in [*lists, f"status-updaters/{updater}/runs"]]
    with node.serving():
        answers = {it: node.ask("GET", it) for it in [*paths, PLUGINS, "/v1/admin/usage?minutes=10080"]}
    return {
        "minute": int(time.time()) // 60,
        "settings": SETTINGS,
        "credentials_key": CREDENTIALS_KEY,
        "credential": CREDENTIAL,
        "provider": HOST,
        "updater": updater,
        "keys": keys,
        "key_list": json.loads(node.run("keys list --json")),
        "answers": answers,
    }


def dump_sqlite(file: Path) -> list[str]:
    with closing(sqlite3.connect(file)) as connection:
        # Tables come by name, so some come before those that they refer to.
        return ["PRAGMA foreign_keys = OFF;", *connection.iterdump()]


def dump_postgres(url: str) -> list[str]:
    command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", "--encoding=UTF8", url]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.decode().splitlines()
    # Only psql knows the backslashes, and the settings differ between versions of the server.
    noise = ("--", "\\", "SET ", "SELECT pg_catalog.set_config")
    return [line for line in lines if line and not line.startswith(noise)]


def compact(value: object, depth: int = 2) -> str:
    """JSON with a line for each member of the outer objects."""
    if not isinstance(value, dict) or depth == 0:
        return json.dumps(value, ensure_ascii=False)
    members = (f"{json.dumps(key)}: {compact(it, depth - 1)}" for key, it in value.items())
    return "{\n  " + ",\n".join(members).replace("\n", "\n  ") + "\n}"


def record(toolcell: Path, out: Path, postgres: str | None) -> None:
    with tempfile.TemporaryDirectory() as home:
        file = Path(home, "toolcell.db")
        facts = fill(Node(toolcell, Path(home), postgres or f"sqlite:{file}"))
        name, dump = ("postgres", dump_postgres(postgres)) if postgres else ("sqlite", dump_sqlite(file))
    (out / f"{name}.sql").write_text("\n".join(dump) + "\n", encoding="utf-8")
    (out / f"{name}.json").write_text(compact(facts) + "\n", encoding="utf-8")


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    toolcell, out = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    out.mkdir(parents=True, exist_ok=True)
    with ThreadingHTTPServer(PROVIDER, Provider) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        for postgres in [None, *sys.argv[3:]]:
            record(toolcell, out, postgres)
        provider.shutdown()


if __name__ == "__main__":
    main()
