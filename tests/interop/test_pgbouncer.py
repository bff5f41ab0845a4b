"""Servers behind the real PgBouncer, with nothing in its settings that is there for Toolcell."""

import os
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from cluster import Node, Tenant, answering, at_once
from cluster_postgres import SUPERUSER, Postgres
from databases import GrantingHost
from host import TIMEOUT, TOOLCELL, eventually, free_port, stop, wasm


class PgBouncer(unittest.TestCase):
    def setUp(self):
        self.home = Path(tempfile.mkdtemp(dir=self.start_postgres().home))

    def start_postgres(self):
        self.postgres = Postgres()
        self.addCleanup(self.postgres.close)
        self.postgres.create()
        return self.postgres

    def pooler(self, settings):
        """Starts PgBouncer, and returns the URL that reaches the database through it."""
        port, home = free_port(), self.postgres.home
        (home / "users").write_text(f'"{SUPERUSER}" ""\n')
        (home / f"{port}.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self.postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {home / 'users'}\n{settings}\n"
        )
        command = [os.environ["PGBOUNCER"], "--quiet", home / f"{port}.ini"]
        self.addCleanup(stop, subprocess.Popen(command, **self.postgres.owner))

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        eventually(is_listening, "PgBouncer")
        return f"postgres://{SUPERUSER}@127.0.0.1:{port}/postgres"

    def toolcell(self, url, *arguments):
        command = [TOOLCELL, *arguments, "--database", url, "--data", self.home / "data", "--log", "error"]
        return subprocess.run(command, check=False, capture_output=True, text=True, timeout=TIMEOUT)

    def test_in_session_mode_two_nodes_work_as_without_it(self):
        url = self.pooler("pool_mode = session\ndefault_pool_size = 40")
        admin = self.toolcell(url, "keys", "create", "--admin").stdout.strip()
        variables = os.environ | {"TOOLCELL_DATABASE": url, "TOOLCELL_CACHE": os.environ["COMPILE_CACHE"]}
        nodes = [Node(self.home / name, dict(variables)) for name in ("one", "other")]
        for node in nodes:
            self.addCleanup(stop, node.process)
            node.wait_until_ready()
        for route, body, status in [
            ("granted", wasm("granted"), 201),
            ("granted/settings", "allow.keyvalue = true", 200),
            ("edition", answering("first"), 201),
        ]:
            nodes[0].request("PUT", f"/v1/admin/plugins/{route}", admin, body).expect(status)
        tenants = [Tenant(f"tenant{number}", admin, None) for number in range(8)]
        eventually(lambda: nodes[1].call(tenants[0], "edition/run").status == 200, "the other node")

        def count(tenant):
            return [nodes[step % 2].call(tenant, "granted/count", key="n").expect(200) for step in range(20)]

        self.assertEqual(at_once(count, tenants), [list(range(1, 21))] * len(tenants))
        self.assertFalse(any(node.is_degraded() for node in nodes))

    def test_a_granted_database_is_queried_and_cancelled_through_it(self):
        host = self.enterContext(GrantingHost())
        host.grant("granted", "limits.timeout = '1h'", shop=self.pooler("pool_mode = transaction"))
        host.listen()
        with host.abandoning("SELECT pg_sleep(1e6)"):
            sleepers = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
            eventually(lambda: self.postgres.query(sleepers), "the statement")
        eventually(
            lambda: "due to user request" in (self.postgres.home / "log").read_text(), "the cancellation"
        )
        self.assertEqual([host.value("shop", "SELECT :n::int", {"n": n}) for n in range(3)], [0, 1, 2])

    def test_a_mode_that_shares_sessions_is_refused_before_anything_is_written(self):
        for mode in ["transaction", "statement", "transaction\nserver_round_robin = 1\nmin_pool_size = 2"]:
            url = self.pooler(f"pool_mode = {mode}\nignore_startup_parameters = extra_float_digits")
            for query in ["", "?statement-cache-capacity=0"]:
                for command in [("serve", "--listen", "127.0.0.1:0"), ("keys", "create", "--admin")]:
                    with self.subTest(mode=mode, query=query, command=command):
                        refused = self.toolcell(url + query, *command)
                        self.assertEqual(refused.returncode, 1)
                        self.assertIn("pool_mode = session", refused.stderr)
        self.assertEqual(self.postgres.query("SELECT * FROM pg_tables WHERE schemaname = 'public'"), [])
