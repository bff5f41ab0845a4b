"""Configured tools of the body type `sql_database`, on real PostgreSQL and MariaDB servers."""

import json
import re
import shlex
import unittest
from types import SimpleNamespace

from databases import PASSWORD, MariaShop, PostgresShop, started
from delivery import Scope, serving
from host import HERE, Host, eventually, free_port


class Cases:
    @classmethod
    def setUpClass(cls):
        cls.server = started(cls.kind, cls)
        cls.address, cls.unused = f"127.0.0.1:{cls.server.port}", f"127.0.0.1:{free_port()}"
        cls.host = serving(*(SimpleNamespace(address=it) for it in (cls.address, cls.unused)))
        cls.addClassCleanup(cls.host.close)

    def setUp(self):
        self.scope = Scope(self.host, PASSWORD)

    def body(self, address=None, **changes):
        endpoint = f"{self.server.scheme}://{address or self.address}/shop"
        body = {"tool_body_type": "sql_database", "endpoint": endpoint, "user": "clerk", "password": PASSWORD}
        return body | changes

    def tool(self, body, **more):
        return self.scope.tool("data_exchange", body, **more)

    def test_a_tool_that_takes_sql_describes_reads_and_never_writes(self):
        for user in ("clerk", "admin"):
            tool = self.tool(self.body(user=user, max_rows=1), name=user)
            tables = {it["name"]: it["columns"] for it in self.scope.call(tool, {"describe": True})["tables"]}
            self.assertEqual(list(tables), ["customers", "orders"])
            key, customer, total = tables["orders"]
            self.assertEqual((key["primary_key"], key["nullable"]), (True, False))
            self.assertEqual((customer["references"], total["type"][-7:]), ("customers.id", "(30,10)"))
            (only,) = self.scope.call(tool, {"describe": True, "table": "Orders"})["tables"]
            self.assertEqual(only["columns"], tables["orders"])
            self.assertEqual(self.scope.failure(tool, {"table": "nowhere"})["kind"], "invalid_arguments")

            sql = f"SELECT * FROM orders WHERE customer >= {self.server.placeholder} ORDER BY customer"
            found = self.scope.call(tool, {"sql": sql, "params": [1]})
            row = {"id": "9007199254740993", "customer": 1, "total": "12345678901234567890.0123456789"}
            self.assertEqual((found["rows"], found["truncated"]), ([row], True))
            self.assertEqual(self.scope.failure(tool, {"sql": "DELETE FROM orders"})["kind"], "denied")
            self.assertIn("nowhere", self.scope.failure(tool, {"sql": "SELECT * FROM nowhere"})["error"])

    def test_a_fixed_query_takes_its_arguments_as_values(self):
        tool = self.tool(self.body(query="SELECT id FROM customers WHERE name = :name"))
        self.assertEqual(self.scope.call(tool, {"name": "Ada"})["rows"], [{"id": 1}])
        self.assertEqual(self.scope.call(tool, {"name": "' OR ''='"})["rows"], [])
        self.assertEqual(self.scope.failure(tool, {"sql": "SELECT 1"})["kind"], "invalid_arguments")

    def test_a_decimal_from_a_result_can_be_passed_back_and_no_mask_confirms_a_password(self):
        tool, mark = self.tool(self.body()), self.server.placeholder
        sql = f"SELECT CAST(1 AS DECIMAL(30,10)) + {mark} AS n"
        found = self.scope.call(
            tool, {"sql": sql, "params": [{"$decimal": "12345678901234567890.0123456789"}]}
        )
        self.assertEqual(found["rows"], [{"n": "12345678901234567891.0123456789"}])
        path = f"{self.scope.path}/tools/configured/{tool['slug']}"
        for sql in [f"SELECT '{PASSWORD}' AS guess", f"SELECT 1 FROM orders '{PASSWORD}'"]:
            self.assertIn(PASSWORD.encode(), self.host.request(path, {"sql": sql})[1])

    def test_a_fixed_query_writes_only_with_write(self):
        query = "UPDATE orders SET total = :total WHERE customer = :customer"
        refusal = self.scope.expect(422, "configured-tools", self.record(self.body(query=query)))
        self.assertIn("write = true", json.dumps(refusal))
        properties = {"total": {"type": "string", "format": "decimal"}, "customer": {"default": 2}}
        tool = self.tool(
            self.body(query=query, write=True), parameters={"type": "object", "properties": properties}
        )
        self.assertEqual(self.scope.call(tool, {"total": "99999999999999999999.0000000001"})["affected"], 1)
        self.assertEqual(self.scope.failure(tool, {"total": "1", "custmer": 1})["kind"], "invalid_arguments")
        stored = self.server.admin("SELECT total FROM orders WHERE customer = 2")
        self.assertEqual(stored, [["99999999999999999999.0000000001"]])

    @staticmethod
    def record(body):
        return {"name": "shop", "intent": "data_exchange", "body": body}

    def test_only_the_operators_hosts_can_be_named(self):
        for body, expected in [
            (self.body(f"localhost:{self.server.port}"), "[delivery] hosts"),
            (self.body(f"clerk:secret@{self.address}"), "may have no user"),
            (self.body(endpoint=f"{self.server.scheme}://{self.address}/shop?sslmode=disable"), "or options"),
            (self.body(endpoint=f"{self.server.scheme}:///shop"), "/body/endpoint"),
            (
                {"tool_body_type": "rest_api", "url": f"{self.server.scheme}://{self.address}/shop"},
                "/body/url",
            ),
        ]:
            self.assertIn(expected, json.dumps(self.scope.expect(422, "configured-tools", self.record(body))))

    def test_an_endless_query_and_a_database_that_is_down_are_explained(self):
        tool = self.tool(self.body(), timeout="2s")
        failure = self.scope.failure(tool, {"sql": f"SELECT {self.sleep}(1000000) -- endless"})
        self.assertEqual(failure["kind"], "timeout")
        eventually(lambda: not self.server.running("endless"), "the cancellation")
        failure = self.scope.failure(self.tool(self.body(self.unused), name="down"), {"sql": "SELECT 1"})
        self.assertEqual(failure["kind"], "unavailable")
        self.assertIn("it refused the connection", failure["error"])


class OnPostgres(Cases, unittest.TestCase):
    kind, sleep = PostgresShop, "pg_sleep"

    def test_a_result_is_bounded_by_default(self):
        tool = self.tool(self.body())
        for width, count in [(1, 200), (100_000, 10)]:
            found = self.scope.call(
                tool, {"sql": f"SELECT repeat('x', {width}) FROM generate_series(1, 999)"}
            )
            self.assertEqual((len(found["rows"]), found["truncated"]), (count, True))

    def test_the_manuals_first_example_works(self):
        page = (HERE.parents[1] / "docs/databases.md").read_text()
        page = page.replace("5432", str(self.server.port)).replace('"reader"', '"clerk"')
        host = self.enterContext(Host())
        (host.home / "tools.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
        (host.home / "toolcell.toml").write_text(re.search(r"echo '(.*)' > toolcell.toml", page)[1])
        for command in re.search(r"```sh\n.*?\n(.*?)```", page, re.DOTALL)[1].splitlines():
            done = host.run(*shlex.split(command)[1:], SHOP_PASSWORD=PASSWORD)
            self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(len(json.loads(done.stdout)["rows"]), 2)


class OnMariaDb(Cases, unittest.TestCase):
    kind, sleep = MariaShop, "sleep"
