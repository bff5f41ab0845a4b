"""A server whose configured tools may reach the given fakes alone, and a client for one of its scopes."""

import itertools
import json

from host import Host

TENANTS = (f"tenant-{it}" for it in itertools.count())


def serving(*providers, database=None):
    host = Host()
    try:
        settings = host.home / "toolcell.toml"
        settings.write_text(f"delivery.hosts = {[it.address for it in providers]}")
        host.serve += ["--config", str(settings), *(["--database", database] if database else [])]
        host.listen()
    except BaseException:
        host.close()
        raise
    return host


class Scope:
    """Each scope is a new tenant's, so tests can share a server. No reply may hold any of `secrets`."""

    def __init__(self, host, *secrets):
        self.host, self.secrets = host, secrets
        self.path = f"/v1/tenants/{next(TENANTS)}/envs/prod"

    def request(self, route, body=None):
        status, reply = self.host.request(f"{self.path}/{route}", body)
        assert not any(it.encode() in reply for it in self.secrets), reply
        return status, json.loads(reply)

    def expect(self, wanted, route, body=None):
        status, reply = self.request(route, body)
        assert status == wanted, (route, status, reply)
        return reply

    def tool(self, intent, body, **more):
        return self.expect(201, "configured-tools", {"name": intent, "intent": intent, "body": body, **more})

    def updater(self, poller, sender, mapping, body):
        """Makes an inactive updater, which runs only when a test says so."""
        record = {"name": mapping, "status": "inactive", "cron_expression": "*/5 * * * *"}
        record |= {"updater_tool_id": poller["id"], "sender_tool_ids": [sender["id"]]}
        record |= {"updater_body": body, "message_config": {"type": mapping}}
        return self.expect(201, "status-updaters", record)

    def call(self, tool, arguments):
        return self.expect(200, f"tools/configured/{tool['slug']}", arguments)

    def failure(self, tool, arguments):
        status, reply = self.request(f"tools/configured/{tool['slug']}", arguments)
        assert status >= 400, reply
        return reply

    def test(self, tool):
        return self.expect(200, f"configured-tools/{tool['id']}/test", {})

    def run(self, updater, status="success"):
        run = self.expect(200, f"status-updaters/{updater['id']}/run", {})
        assert run["status"] == status, run
        return run

    def row(self, of):
        """The present state of a row, or the row of a failure."""
        return self.expect(200, f"messages/{of.get('message_id') or of['id']}")

    def rows(self):
        """The scope's messages, oldest first."""
        page = self.expect(200, "messages")
        rows = page["items"]
        while page["next"]:
            page = self.expect(200, f"messages?after={page['next']}")
            rows += page["items"]
        return rows[::-1]

    def statuses(self):
        return [it["status"] for it in self.rows()]


def pick(record, *keys):
    return tuple(record[it] for it in keys)
