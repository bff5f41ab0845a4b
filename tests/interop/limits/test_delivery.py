"""Configured tools: records, templates, messages and updaters."""

import json

from delivery import Scope
from limits import site
from limits.probing import Probes, Server, nested, probes, sparse


def custom(liquid):
    return {"type": "custom", "body": liquid}


class Delivery(Probes):
    @classmethod
    def setUpClass(cls):
        cls.provider, cls.server = cls.shared(site.serving()), cls.shared(Server())
        cls.server.start(f"delivery.hosts = {[cls.provider.address]}")
        cls.rest = {"tool_body_type": "rest_api", "url": cls.provider.url}

    def setUp(self):
        self.scope = Scope(self.server)
        self.provider.answers(lambda it: it.reply({"id": "m1"}))

    def post(self, route, body):
        return self.server.send("POST", f"{self.scope.path}/{route}", body)

    def tool(self, **more):
        return self.post(
            "configured-tools", {"name": "t", "intent": "data_exchange", "body": self.rest, **more}
        )

    def sms(self, tool, **more):
        return self.post(f"tools/configured/{tool['slug']}", {"to": "+14155550100", "body": "Hi", **more})

    def apply(self, count, **more):
        sources = [{"name": f"s{it}", "uri": "crm", **more} for it in range(count)]
        (self.server.home / "records.json").write_text(
            json.dumps({"data_sources": sources}, ensure_ascii=False), "utf-8"
        )
        return self.server.run(
            "apply", "records.json", "--tenant", self.scope.path.split("/")[3], "--env", "prod"
        )

    def updater(self, **more):
        poller, sender = self.scope.tool("status_poller", self.rest), self.scope.tool("sms", self.rest)
        record = {"name": "u", "status": "inactive", "cron_expression": "* * * * *"}
        record |= {"updater_tool_id": poller["id"], "sender_tool_ids": [sender["id"]]}
        record |= {"updater_body": {"updater_body_type": "restapi", "next_token": "/next"}}
        return record | {"message_config": custom('{"external_id": {{ id }}}'), **more}

    def assert_bounds(self, limit, attempt):
        self.assert_refused(limit, attempt(limit.figure + 1))
        self.passes(attempt(limit.figure))

    @probes("Record", "A request's body")
    def test_body(self, limit):
        self.assert_refused_unsent(limit, self.server, "POST", f"{self.scope.path}/configured-tools")

    @probes("Record", "A file for `apply`")
    def test_file(self, limit):
        sparse(self.server.home / "huge.toml", limit.figure + 1)
        self.assert_exits(limit.figure, self.server.run("apply", "huge.toml"))

    @probes("Record", "Size")
    def test_size(self, limit):
        self.passes(self.tool(parameters={"type": "object", "title": "x" * (limit.figure - 1000)}))
        self.assert_refused(limit, self.tool(parameters={"type": "object", "title": "x" * limit.figure}))

    @probes("Record", "Nesting")
    def test_nesting(self, limit):
        # The record and its `parameters` are two levels.
        self.assert_bounds(
            limit,
            lambda it: self.tool(parameters={"type": "object", "examples": json.loads(nested(it - 2, "0"))}),
        )

    @probes("Record", "Name")
    def test_name(self, limit):
        self.assert_bounds(limit, lambda length: self.tool(name="x" * length))

    @probes("Record", "Description")
    def test_description(self, limit):
        self.assert_bounds(limit, lambda length: self.tool(description="x" * length))

    @probes("Record", "Records of a scope")
    def test_records(self, limit):
        (count, size), description = limit.figures, "\N{TEACUP WITHOUT HANDLE}" * 4096
        self.assert_exits(count, self.apply(count + 1))
        self.assert_exits(size, self.apply(size // len(description.encode()), description=description))
        self.assertEqual(self.scope.expect(200, "data-sources")["items"], [])

    @probes("Record", "A page of a list")
    def test_page(self, limit):
        usual, most = limit.figures
        self.assertEqual(self.apply(most + 1).returncode, 0)
        pages = [self.scope.expect(200, f"data-sources{it}") for it in ("", f"?limit={most + 1}")]
        self.assertEqual([len(it["items"]) for it in pages], [usual, most])

    @probes("Template", "Size")
    def test_size_of_a_template(self, limit):
        self.assert_bounds(limit, lambda size: self.tool(response_extractor=custom("{}".ljust(size))))

    @probes("Template", "Nesting")
    def test_nesting_of_a_template(self, limit):
        self.assert_bounds(
            limit, lambda it: self.tool(response_extractor=custom("{% if a %}" * it + "{% endif %}" * it))
        )

    @probes("Message", "`idempotency_key`")
    def test_idempotency_key(self, limit):
        tool = self.scope.tool("sms", self.rest)
        self.assert_bounds(limit, lambda length: self.sms(tool, idempotency_key="k" * length))
        self.assertEqual(self.provider.requests, 1)

    @probes("Message", "`to`, `from`, `subject` and `body` in its row")
    def test_texts_of_a_row(self, limit):
        row = self.passes(self.sms(self.scope.tool("sms", self.rest), body="x" * (limit.figure + 1)))
        self.assertEqual(self.scope.row(row)["body"].count("x"), limit.figure)

    @probes("Message", "What an extractor or mapping gives its row")
    def test_extracted(self, limit):
        def row(detail):
            extractor = custom(f'{{"external_id": "m1", "detail": {detail}}}')
            return self.passes(self.sms(self.scope.tool("sms", self.rest, response_extractor=extractor)))

        size, levels = limit.figures
        text = "x" * (size - len('{"external_id":"m1","detail":""}'))
        for fitting, excessive in [
            (f'"{text}"', f'"{text}x"'),
            (nested(levels - 1, "0"), nested(levels, "0")),
        ]:
            self.assertEqual([list(row(it)["details"]) for it in (fitting, excessive)], [["detail"], []])

    @probes("Grant", "A body under `aws-sigv4`")
    def test_signed_body(self, limit):
        account = {
            "region": "eu-west-1",
            "access_key_id": "AKIDEXAMPLE",
            "secret_access_key": "not-a-real-key",
        }
        tool = self.scope.tool("sms", {"tool_body_type": "sns", "endpoint": self.provider.url, **account})
        # In a form, each `&` takes three bytes.
        refused = self.sms(tool, body="&" * (limit.figure // 3 + 1))
        self.assertIn("over the host's size limit", refused.body["error"])
        self.assertEqual(self.provider.requests, 0)
        self.sms(tool, body="&" * (limit.figure // 3 - 100))
        self.assertEqual(self.provider.requests, 1)

    @probes("Updater", "Ticks")
    def test_ticks(self, limit):
        record = self.updater()
        self.passes(self.post("status-updaters", record))
        refused = self.post("status-updaters", record | {"cron_expression": "*/30 * * * * *"})
        self.assert_outcome(limit, refused)
        self.assertIn("1m", refused.body["error"])

    @probes("Updater", "Senders")
    def test_senders(self, limit):
        record = self.updater()
        senders = record["sender_tool_ids"]
        self.assert_bounds(
            limit, lambda it: self.post("status-updaters", record | {"sender_tool_ids": senders * it})
        )

    @probes("Updater", "Empty pages in a row, for `restapi`")
    def test_empty_pages(self, limit):
        self.provider.answers(lambda it: it.reply({"items": [], "next": self.provider.requests}))
        run = self.scope.run(self.passes(self.post("status-updaters", self.updater())), "error")
        self.assertEqual(self.provider.requests, limit.figure)
        self.assert_names(limit.figure, run["error"])

    @probes("Updater", "Pages of a run")
    def test_pages(self, limit):
        def endless(request):
            # Empty pages are the quickest, but too many in a row fail the run.
            page = self.provider.requests
            request.reply({"items": [] if page % 500 else [{"id": "m1"}], "next": page})

        record = self.updater()
        record["updater_body"]["max_empty_pages"] = 500
        self.provider.answers(endless)
        run = self.scope.run(self.passes(self.post("status-updaters", record)), "error")
        self.assertEqual(run["pages"], limit.figure)
        self.assert_names(limit.figure, run["error"])

    @probes("Updater", "Runs that are kept")
    def test_runs(self, limit):
        record = self.updater()
        updater = self.passes(self.post("status-updaters", record))
        # A run whose poller is inactive ends at once.
        poller = {"name": "p", "intent": "status_poller", "body": self.rest, "status": "inactive"}
        self.passes(
            self.server.send("PUT", f"{self.scope.path}/configured-tools/{record['updater_tool_id']}", poller)
        )
        runs = [self.scope.run(updater, "error")["id"] for _ in range(limit.figure + 1)]
        kept, query = [], "?limit=200"
        while query:
            page = self.scope.expect(200, f"status-updaters/{updater['id']}/runs{query}")
            kept += [it["id"] for it in page["items"]]
            query = page["next"] and f"?limit=200&after={page['next']}"
        self.assertEqual(kept, runs[:0:-1])
