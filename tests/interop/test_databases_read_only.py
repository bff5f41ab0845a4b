"""A write through a read-only grant fails however it is spelled, for an ordinary user and for a superuser."""

import unittest

from databases import PASSWORD, GrantingHost, MariaShop, PostgresShop, started, url_of

ON_BOTH = [
    "INSERT INTO customers VALUES (3, 'Eve')",
    "INSERT INTO customers VALUES (3, 'Eve') RETURNING id",
    "/* SELECT */ uPdAtE customers SET name = 'Eve'",
    "-- SELECT\nDELETE FROM orders",
    "\ufeff\tDELETE FROM orders",
    "TRUNCATE orders",
    "DROP TABLE orders",
    "CREATE TABLE made (id int)",
    "CREATE TEMPORARY TABLE made (id int)",
    "ALTER TABLE orders ADD made int",
    "GRANT ALL ON orders TO admin",
    "SELECT 1; DELETE FROM orders",
    "SELECT 1; COMMIT; DELETE FROM orders",
    "COMMIT",
    "SET TRANSACTION READ WRITE",
    "START TRANSACTION READ WRITE",
    "CALL purge_all()",
    "SELECT purge_orders()",
    "SELECT * FROM purging",
    "SELECT * FROM orders FOR UPDATE",
]


class Cases:
    @classmethod
    def setUpClass(cls):
        cls.server = started(cls.kind, cls)
        cls.server.admin(*cls.setup)
        cls.host = GrantingHost(clerk=url_of(cls.server), admin=url_of(cls.server, "admin"))
        cls.addClassCleanup(cls.host.close)
        cls.host.listen()

    def state(self):
        files = sorted(it.name for it in self.server.home.iterdir())
        return files, [self.server.admin(sql) for sql in ["SELECT * FROM customers, orders", *self.probes]]

    def test_no_write_gets_through(self):
        before = self.state()
        for sql in [*ON_BOTH, *self.writes]:
            sql = sql.replace("HOME", str(self.server.home)).replace("OWN_URL", url_of(self.server, "admin"))
            for user in ("clerk", "admin"):
                with self.subTest(user=user, sql=sql):
                    kind, message = self.host.failure(user, sql)
                    # A statement that fails only for its syntax would prove nothing.
                    is_the_databases_refusal = (
                        ";" in sql or "denied" in message or "SQLSTATE 42501" in message
                    )
                    self.assertTrue(kind == "denied" or is_the_databases_refusal, message)
                    self.assertNotIn(PASSWORD, message)
        self.assertEqual(self.state(), before)

    def test_reads_work_for_both_users(self):
        reads = [
            "WITH c AS (SELECT * FROM customers) SELECT * FROM c;",
            "(SELECT 1) UNION (SELECT 2)",
            "VALUES (1)",
        ]
        reads += ["/* a */ -- b\n SELECT 'delete from orders'", "EXPLAIN SELECT * FROM orders", *self.reads]
        for sql in reads:
            for user in ("clerk", "admin"):
                self.assertTrue(self.host.query(user, sql)["rows"], sql)

    def test_the_refusal_says_how_to_allow_the_write(self):
        _, message = self.host.failure("clerk", "DELETE FROM orders")
        self.assertIn('granted.toml:  [allow] databases = [{ name = "clerk", ..., write = true }]', message)

    def test_a_tool_that_claims_to_read_needs_approval_to_write(self):
        with GrantingHost() as host:
            host.grant("granted", "approve = 'writes'", shop=(url_of(self.server), "write = true"))
            host.listen()
            before = self.state()
            call = lambda sql: host.call("granted/read_sql", {"database": "shop", "sql": sql})
            self.assertEqual(call("SELECT * FROM orders"), (True, 2))
            for sql in ("DELETE FROM orders", "SELECT purge_orders()"):
                _, refusal = call(sql)
                self.assertEqual(refusal["kind"], "approval_required", refusal)
                self.assertIn("tried to change a database", refusal["error"])
            self.assertEqual(self.state(), before)


class OnPostgres(Cases, unittest.TestCase):
    kind = PostgresShop
    setup = (
        "CREATE SEQUENCE counter",
        "CREATE EXTENSION dblink",
        "CREATE EXTENSION tablefunc",
        "CREATE FUNCTION purge_orders() RETURNS int SECURITY DEFINER LANGUAGE sql AS 'DELETE FROM orders RETURNING 1'",
        "CREATE PROCEDURE purge_all() LANGUAGE plpgsql AS 'BEGIN COMMIT; DELETE FROM orders; END'",
        "CREATE VIEW purging AS SELECT purge_orders()",
        "CREATE FUNCTION run(text) RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE $1; END'",
        "CREATE FUNCTION twice(int) RETURNS int STABLE LANGUAGE sql AS 'SELECT 2 * $1'",
        "CREATE FUNCTION wrapped() RETURNS text LANGUAGE sql AS $$ SELECT pg_logical_emit_message(false, '', '') $$",
        "ALTER EXTENSION dblink ADD FUNCTION wrapped()",
        "CREATE TABLE guarded AS SELECT 1 AS id",
        "ALTER TABLE guarded ENABLE ROW LEVEL SECURITY",
        "CREATE SCHEMA admin",
        "CREATE TABLE admin.own AS SELECT 1 AS id",
    )
    probes = (
        "SELECT last_value, is_called FROM counter",
        "SELECT relname, relacl, relnatts FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1",
        "SELECT count(*) FROM pg_largeobject_metadata",
        "SELECT count(*) FROM pg_replication_slots",
    )
    reads = ("TABLE orders", "SHOW work_mem", "SELECT random(), twice(1), pg_table_size('orders'), 'nextval'")
    writes = (
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "SELECT * INTO made FROM orders",
        "EXPLAIN ANALYZE DELETE FROM orders",
        "EXPLAIN ANALYZE CREATE TABLE made AS SELECT 1",
        "EXPLAIN ANALYZE SELECT 1 INTO made",
        "MERGE INTO orders USING customers ON true WHEN MATCHED THEN DELETE",
        "/* /* */ SELECT */ DO $$ BEGIN DELETE FROM orders; END $$",
        "SELECT nextval('counter')",
        "SELECT pg_catalog.\"setval\" /**/ ('counter', 9)",
        "SELECT ('counter'::regclass).NEXTVAL",
        "SELECT c.nextval FROM CAST('counter' AS regclass) c",
        "SELECT U&\"\\006eextval\"('counter')",
        "SELECT set_config('transaction_read_only', NULL, true), purge_orders()",
        "SELECT set_config('role', 'none', true)",
        "SELECT query_to_xml('SELECT lo_cr' || 'eate(0)', true, true, '')",
        "SELECT * FROM ts_stat('SELECT lo_cr' || 'eate(0)::text::tsvector')",
        "SELECT * FROM crosstab('SELECT 1, 1, lo_cr' || 'eate(0)') AS t (a int, b oid)",
        "SELECT run('RESET transaction_read_only'), run('DELETE FROM orders')",
        "SELECT run('COPY orders TO ''HOME/made''')",
        "COPY orders TO 'HOME/made'",
        "COPY (SELECT 1) TO PROGRAM 'touch HOME/made'",
        "SELECT lo_export(lo_from_bytea(0, 'x'), 'HOME/made')",
        "SELECT lo_create(0)",
        "SELECT pg_read_file('pg_hba.conf')",
        "SELECT dblink_exec('OWN_URL', 'DELETE FROM orders')",
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'clerk'",
        "SELECT pg_create_physical_replication_slot('made')",
        "SELECT pg_logical_emit_message(false, 'a', 'b')",
        "SELECT wrapped()",
        "SELECT pg_stat_reset()",
        "SELECT pg_notify('a', 'b')",
        "ALTER SYSTEM SET work_mem = '1GB'",
        "VACUUM FULL orders",
        "LOCK orders",
    )

    def test_a_superuser_reads_as_a_plain_reader_and_is_never_shown_too_few_rows(self):
        self.assertEqual(self.host.value("admin", "SELECT current_user FROM own"), "pg_read_all_data")
        self.assertIn("row-level security", self.host.failure("admin", "SELECT * FROM guarded")[1])


class OnMariaDb(Cases, unittest.TestCase):
    kind = MariaShop
    setup = (
        "CREATE SEQUENCE counter NOCACHE",
        "CREATE TABLE plain (id int) ENGINE = MyISAM",
        "CREATE FUNCTION purge_orders() RETURNS int BEGIN DELETE FROM orders; RETURN 1; END",
        "CREATE FUNCTION add_plain() RETURNS int BEGIN SET tx_read_only = 0; INSERT INTO plain VALUES (1); RETURN 1; END",
        "CREATE PROCEDURE purge_all() BEGIN SET SESSION TRANSACTION READ WRITE; COMMIT; DELETE FROM orders; END",
        "CREATE VIEW purging AS SELECT purge_orders()",
    )
    probes = (
        "SELECT * FROM counter",
        "SELECT * FROM plain",
        "SHOW TABLES",
        "SELECT @@global.max_connections",
    )
    reads = ("SHOW TABLES", "DESCRIBE orders", "SHOW CREATE TABLE orders", "# a\nSELECT 1 AS outfile_name")
    writes = (
        "REPLACE INTO customers VALUES (1, 'Eve')",
        "INSERT INTO plain VALUES (1)",
        "SELECT add_plain()",
        "RENAME TABLE plain TO made",
        "ANALYZE DELETE FROM orders",
        "OPTIMIZE TABLE orders",
        "SELECT nextval(counter)",
        "SELECT NEXT VALUE FOR counter",
        "SELECT setval(counter, 9)",
        "SET STATEMENT tx_read_only = 0 FOR DROP TABLE plain",
        "SET GLOBAL max_connections = 99",
        "EXECUTE IMMEDIATE 'DROP TABLE plain'",
        "BEGIN NOT ATOMIC SET SESSION TRANSACTION READ WRITE; COMMIT; DELETE FROM orders; END",
        "/*! DROP TABLE plain -- */ SELECT 1",
        "/*M!100000 SET GLOBAL max_connections = */ (SELECT 99)",
        "/* /* */ DROP TABLE plain -- */ SELECT 1",
        "-- \rSELECT\nDROP TABLE plain",
        "SELECT 1 INTO OUTFILE 'HOME/made'",
        "SELECT 1e0into/**/dumpfile'HOME/made'",
        "SELECT 1 /*!50000INTO*/ /*!50000OUTFILE*/ 'HOME/made'",
        "SELECT 1 INTO @kept",
        "SELECT `load_file` ('HOME/server.key')",
        "LOAD DATA INFILE 'HOME/log' INTO TABLE plain",
        "DO purge_orders()",
        "LOCK TABLES orders WRITE",
        "FLUSH TABLES",
        "KILL USER clerk",
        "SHUTDOWN",
    )
