"""The `databases` grant on real PostgreSQL and MariaDB servers: values, bounds, sessions and outages."""

import json
import os
import signal
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from databases import IN_URL, GrantingHost, MariaShop, PostgresShop, started, url_of
from host import TOOLCELL, eventually

BYTES = {"$bytes": "AP8nXA=="}


class Cases:
    """What holds on both engines. `values` has a type, a parameter's JSON, and the JSON that comes back."""

    @classmethod
    def setUpClass(cls):
        cls.server = started(cls.kind, cls)
        url = url_of(cls.server)
        cls.host = GrantingHost(
            shop=url,
            writer=(url, "write = true"),
            few=(url, "rows = 3, write = true"),
            three=(url, "rows = 3"),
            hasty=(url, "timeout = '1s', write = true"),
            other=url,
        )
        cls.addClassCleanup(cls.host.close)
        with mock.patch.dict(os.environ, SSL_CERT_FILE=str(cls.server.authority), PGPASSWORD="unused"):
            cls.host.listen()

    def assert_fails(self, kind, words, *query, **options):
        found, message = self.host.failure(*query, **options)
        self.assertEqual(found, kind, message)
        self.assertIn(words, message)

    def test_values_are_exact_as_parameters_and_as_results(self):
        for number, (type_name, given, *expected) in enumerate(self.values):
            with self.subTest(type=type_name, given=given):
                self.server.admin(f"CREATE TABLE v{number} (v {type_name})")
                for value in (given, "null"):
                    self.host.query("writer", f"INSERT INTO v{number} VALUES (:v)", f'{{"v": {value}}}')
                rows = self.host.query("shop", f"SELECT v FROM v{number} ORDER BY v IS NULL")["rows"]
                self.assertEqual(rows, [f'{{"v":{(expected or [given])[0]}}}', '{"v":null}'])

    def test_a_parameter_stays_a_value(self):
        text = "'); DROP TABLE orders; -- \\' :x ? $1"
        self.assertEqual(self.host.value("shop", f"SELECT {self.server.placeholder}", [text]), text)
        self.assertEqual(
            self.host.value("shop", "SELECT concat(':a', lower(:a), upper(:a))", {"a": "x"}), ":axX"
        )
        near = {"total": {"$decimal": "12345678901234567890.0123456788"}}
        self.assertEqual(self.host.value("shop", "SELECT count(*) FROM orders WHERE total > :total", near), 1)
        self.assert_fails(
            "tool", "takes 1 parameters, and was given 0", "shop", f"SELECT {self.server.placeholder}"
        )
        self.assert_fails("tool", "SQLSTATE 42", "shop", "SELECT * FROM nowhere")

    def test_a_write_is_committed_whole_or_not_at_all(self):
        self.host.query("writer", "CREATE TABLE notes (id int PRIMARY KEY)")
        self.assertEqual(self.host.query("writer", "INSERT INTO notes VALUES (1), (2)")["affected"], 2)
        self.assert_fails("tool", "SQLSTATE 23", "writer", "INSERT INTO notes VALUES (3), (1)")
        self.assert_fails("tool", "BEGIN would have no effect", "writer", "begin")
        self.assert_fails("tool", "SQLSTATE 42", "writer", "DELETE FROM notes; DELETE FROM notes")
        self.assertEqual(self.host.query("writer", "UPDATE notes SET id = id")["affected"], 2)
        cut = self.host.query(
            "few", f"INSERT INTO notes SELECT n + 2 FROM ({self.numbers(9)}) s RETURNING id"
        )
        self.assertEqual((len(cut["rows"]), cut["truncated"], cut["affected"]), (3, True, 9))
        self.assertEqual(self.server.admin("SELECT count(*) FROM notes"), [["11"]])

    def test_rows_are_cut_at_the_limit_and_say_so(self):
        for database, sql, expected in [
            ("three", self.numbers(3), (3, False)),
            ("three", self.numbers(4), (3, True)),
            ("three", self.numbers(10**15) + " LIMIT 100000000000", (3, True)),
            ("shop", self.numbers(10**15), (10_000, True)),
        ]:
            answer = self.host.query(database, sql)
            self.assertEqual((len(answer["rows"]), answer["truncated"]), expected, sql)
        eventually(lambda: not self.server.running(str(10**15)), "the end of the cut statements")

    def test_bytes_are_cut_at_the_limit_even_within_one_row(self):
        for database in ("shop", "writer"):
            for size in (17_000_000, 40_000_000):
                sql = f"SELECT repeat('x', CASE n WHEN 2 THEN {size} ELSE 1 END) AS v FROM ({self.numbers(3)}) s"
                answer = self.host.query(database, sql)
                self.assertEqual((answer["rows"], answer["truncated"]), (['{"v":"x"}'], True))

    def test_a_query_that_never_ends_is_cancelled_in_the_database(self):
        for sql in self.endless:
            self.assert_fails("timeout", "was cancelled", "hasty", f"{sql} -- endless")
            eventually(lambda: not self.server.running("endless"), "the cancellation")

    def command(self, marker):
        """Starts a call in a process of its own, and returns once the database runs its statement."""
        arguments = json.dumps({"database": "shop", "sql": f"{self.endless[0]} -- {marker}"})
        options = ["--plugins", self.host.plugins, "--cache", os.environ["COMPILE_CACHE"], *self.host.data]
        process = subprocess.Popen(
            [TOOLCELL, "call", "granted", "sql", arguments, "--timeout", "3s", *options]
        )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        eventually(lambda: self.server.running(marker), "the statement")
        return process

    def test_the_database_ends_a_query_whose_host_has_frozen(self):
        self.command("frozen").send_signal(signal.SIGSTOP)
        eventually(lambda: not self.server.running("frozen"), "the database's own timeout")

    def test_a_caller_who_leaves_cancels_the_query(self):
        with GrantingHost() as host:
            host.grant("granted", "limits.timeout = '1h'", shop=url_of(self.server))
            host.listen()
            with host.abandoning(f"{self.endless[0]} -- abandoned"):
                eventually(lambda: self.server.running("abandoned"), "the statement")
            eventually(lambda: not self.server.running("abandoned"), "the cancellation")

    def test_a_connection_is_reused_only_in_its_scope_and_keeps_nothing(self):
        first = self.host.value("writer", self.connection_id, tenant="a")
        for leave, probe, clean in self.leftovers:
            self.host.query("writer", leave, tenant="a")
            self.assertEqual(self.host.value("writer", probe, tenant="a"), clean, leave)
        self.assertEqual(self.host.value("writer", self.connection_id, tenant="a"), first)
        self.assertNotEqual(self.host.value("writer", self.connection_id, tenant="b"), first)
        self.host.set_url("other", url_of(self.server, "admin"))
        self.assertNotEqual(self.host.value("other", self.connection_id, tenant="a"), first)

    def test_a_tenants_connections_are_bounded_and_close_when_idle(self):
        self.host.set_url("other", url_of(self.server, "admin"))
        with ThreadPoolExecutor(24) as pool:
            sql = f"{self.connection_id} FROM (SELECT {self.sleep}(3)) s -- crowd"
            calls, most = [pool.submit(self.host.value, "other", sql, tenant="crowd") for _ in range(24)], 0
            while not all(it.done() for it in calls):
                most = max(most, self.server.running("crowd"))
        used = {str(it.result()) for it in calls}
        self.assertIn(most, range(2, 17))
        eventually(lambda: not used & set(self.server.connections("admin")), "idle connections to close")

    def test_tls_verifies_the_name_and_is_required_beyond_loopback(self):
        # 0.0.0.0 leads to the test's own server, and is not a loopback address.
        for host, options, expected in [
            ("localhost", "?sslmode=verify-full", True),
            ("127.0.0.1", "?sslmode=require", "not valid for name"),
            ("0.0.0.0", "", "not valid for name"),
            ("0.0.0.0", "?sslmode=no-verify", True),
            ("0.0.0.0", "?sslmode=disable", False),
        ]:
            self.host.set_url("other", url_of(self.server, host=host, options=options))
            if isinstance(expected, str):
                self.assert_fails("unavailable", expected, "other", "SELECT 1")
            else:
                self.assertEqual(bool(self.host.value("other", self.is_encrypted)), expected, options)

    def test_a_refused_login_and_a_database_that_is_down_are_explained(self):
        self.host.set_url("other", url_of(self.server).replace(IN_URL, "wrong"))
        self.assert_fails("unavailable", "'other' is unavailable: it refused the login", "other", "SELECT 1")
        self.host.query("shop", "SELECT 1")
        self.server.halt()
        self.server.start()
        self.assertEqual(self.host.value("shop", "SELECT 1"), 1)
        self.server.halt()
        self.addCleanup(self.server.start)
        self.assert_fails(
            "unavailable", "'shop' is unavailable: it refused the connection", "shop", "SELECT 1"
        )
        self.assertNotIn(IN_URL, self.host.log())


COMMON = [
    ("bigint", "-9223372036854775808"),
    ("smallint", "-2"),
    (
        "decimal(40, 20)",
        "12345678901234567890.01234567890123456780",
        '"12345678901234567890.01234567890123456780"',
    ),
    ("decimal(5, 2)", '{"$decimal": "1.1"}', '"1.10"'),
    ("double precision", "0.30000000000000004"),
    ("text", r'"é😀 \"\\ \n"'),
    ("date", '"2030-01-31"'),
    ("time(6)", '"23:59:59.000001"'),
    ("json", '{"n": [1e400, 89014103211118510720]}'),
    ("uuid", '"123e4567-e89b-12d3-a456-426614174000"'),
]


class OnPostgres(Cases, unittest.TestCase):
    kind, sleep, connection_id = PostgresShop, "pg_sleep", "SELECT pg_backend_pid()"
    is_encrypted = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    values = (
        *COMMON,
        ("boolean", "true"),
        ("numeric", '"NaN"'),
        ("real", '"-Infinity"'),
        ("bytea", json.dumps(BYTES), '"AP8nXA=="'),
        ("timestamp", '"2030-01-31T12:00:00.123456"'),
        ("timestamp", '"infinity"'),
        (
            "timestamptz",
            '{"$timestamp": "2030-01-31T12:00:00.000001+05:30"}',
            '"2030-01-31T06:30:00.000001+00:00"',
        ),
        ("interval", '"1 year 2 hours"', '"P1YT2H"'),
        ("jsonb", "[1.10]"),
        ("bigint[]", "[[1,null],[9007199254740993,4]]"),
        ("text[]", r'["NULL",null,"","a,\"b\"\\{}"]'),
        ("bytea[]", json.dumps([BYTES]), '["AP8nXA=="]'),
        ("jsonb[]", '[{"a": 1},[2]]'),
        ("numeric[]", "[]"),
        ("int4range", '"[1,5)"'),
        ("point", '"(1.5,2)"'),
        ("box[]", '"{(1,1),(0,0);(2,2),(0,0)}"'),
        ("customers", '"(1,Ada)"'),
        ("information_schema.cardinal_number", "7"),
    )
    endless = (
        "SELECT pg_sleep(1e6)",
        "WITH RECURSIVE r AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT count(*) FROM r",
        "DO $$ BEGIN LOOP BEGIN PERFORM pg_sleep(1); EXCEPTION WHEN query_canceled THEN END; END LOOP; END $$",
    )
    leftovers = (
        ("SELECT set_config('search_path', 'x', false)", "SHOW search_path", '"$user", public'),
        ("SELECT 1 INTO TEMP kept", "SELECT to_regclass('kept')", None),
        ("SELECT pg_advisory_lock(1)", "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'", 0),
    )

    @staticmethod
    def numbers(count):
        return f"SELECT generate_series(1, {count}) AS n"

    def test_an_md5_password_works_and_a_missing_one_is_not_looked_for(self):
        self.server.admin("SET password_encryption = md5", "CREATE USER old PASSWORD 'unused'")
        self.host.set_url("other", f"postgres://old:unused@127.0.0.1:{self.server.port}/shop")
        self.assertEqual(self.host.value("other", "SELECT current_user"), "old")
        self.host.set_url("other", f"postgres://old@127.0.0.1:{self.server.port}/shop")
        self.assert_fails("unavailable", "its URL has none", "other", "SELECT 1")

    def test_copy_from_the_client_fails_at_once(self):
        self.assert_fails("tool", "COPY cannot use STDIN", "writer", "COPY orders FROM STDIN")


class OnMariaDb(Cases, unittest.TestCase):
    kind, sleep, connection_id = MariaShop, "sleep", "SELECT connection_id()"
    is_encrypted = (
        "SELECT variable_value FROM information_schema.session_status WHERE variable_name = 'ssl_cipher'"
    )
    values = (
        *COMMON,
        ("bigint unsigned", "18446744073709551615"),
        ("mediumint", "-8388608"),
        ("boolean", "true", "1"),
        ("float", "0.1"),
        ("bit(10)", "513"),
        ("year", "2030"),
        ("blob", json.dumps(BYTES), '"AP8nXA=="'),
        ("varchar(9) COLLATE utf8mb4_bin", '"é"'),
        ("datetime(6)", '"2030-01-31T12:00:00.123456"'),
        ("datetime", '"0000-00-00T00:00:00"'),
        (
            "timestamp(6) NULL",
            '{"$timestamp": "2030-01-31T12:00:00.000001+05:30"}',
            '"2030-01-31T06:30:00.000001+00:00"',
        ),
        ("time", '"-838:59:59"'),
        ("set('a', 'b')", '"a,b"'),
    )
    endless = ("SELECT sleep(1000000)", "SELECT benchmark(1000000000000, md5('a'))", "DO sleep(1000000)")
    leftovers = (
        ("SELECT @kept := 1", "SELECT @kept", None),
        ("SELECT get_lock('kept', 0)", "SELECT is_used_lock('kept')", None),
    )

    @staticmethod
    def numbers(count):
        return f"SELECT seq AS n FROM seq_1_to_{count}"

    def test_computed_bits_have_their_value(self):
        self.server.admin("CREATE TABLE flags (b bit(1), w bit(10))", "INSERT INTO flags VALUES (1, 49)")
        for sql in [
            "SELECT b, w FROM flags",
            "SELECT MAX(b) AS b, MIN(w) AS w FROM flags",
            "SELECT COALESCE(b, b) AS b, (SELECT w FROM flags) AS w FROM flags",
            "SELECT b, w FROM flags UNION SELECT b, w FROM flags",
            "SELECT b, MAX(w) AS w FROM flags GROUP BY b ORDER BY w",
            "SELECT * FROM (SELECT MAX(b) AS b, MAX(w) AS w FROM flags) AS t",
        ]:
            self.assertEqual(self.host.query("writer", sql)["rows"], ['{"b":1,"w":49}'], sql)

    def test_a_procedures_first_rows_are_returned(self):
        self.server.admin("CREATE PROCEDURE two() BEGIN SELECT 1 AS a; SELECT 2 AS b; END")
        answer = self.host.query("writer", "CALL two()")
        self.assertEqual((answer["rows"], answer["truncated"]), (['{"a":1}'], True))

    def test_the_hosts_files_cannot_be_loaded(self):
        sql = f"LOAD DATA LOCAL INFILE '{self.host.home}/shop.url' INTO TABLE customers"
        self.assert_fails("tool", "SQLSTATE", "writer", sql)
