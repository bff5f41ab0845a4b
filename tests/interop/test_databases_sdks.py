"""The Python and JavaScript SDKs' database clients, built and then run on real databases."""

import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from databases import GrantingHost, MariaShop, PostgresShop, started, url_of
from host import HERE, NODE

SDKS, TEMPLATES = HERE.parents[1] / "guest-sdk", HERE.parents[1] / "host/cli/templates"

PYTHON = '''
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import Any

from toolcell import Context, ToolError, ask_for, tool

ask_for(databases=["postgres"])


@tool
def round_trip(context: Context, name: str) -> list[str]:
    """Writes a row, and reads it back."""
    database = context.database(name)
    at = datetime(2030, 1, 31, 12, 0, 0, 1000, timezone(timedelta(hours=2)))
    row = {"id": 2**63 - 1, "total": Decimal("1E-10"), "photo": b"\\0\\xff", "at": at, "doc": {"n": [2**70, 0.1]}}
    assert database.execute("INSERT INTO exact VALUES (:id, :total, :photo, :at, :doc)", row) == 1
    return [repr(it) for it in database.query("DELETE FROM exact RETURNING *").rows[0].values()]


@tool
def first(context: Context, name: str, sql: str) -> dict[str, Any]:
    """Gives a result's first row, or the kind of its error."""
    try:
        found = context.database(name).query(sql, max_rows=1)
    except ToolError as error:
        return {"kind": error.kind}
    return {"rows": found.rows, "truncated": found.truncated}
'''

SCRIPT = """
import { CallError, type Context, type Requests } from "toolcell";

export const requests: Requests = { databases: ["postgres"] };

export function round_trip(context: Context, name: string): string[] {
  const database = context.database(name);
  const [photo, at] = [Uint8Array.of(0, 255), new Date("2030-01-31T12:00:00.001+02:00")];
  const row = { id: 2n ** 63n - 1n, total: "0.0000000001", photo, at, doc: { n: [2n ** 70n, 0.1] } };
  if (database.execute("INSERT INTO exact VALUES (:id, :total, :photo, :at, :doc)", row) !== 1) return [];
  const values = Object.values(database.query("DELETE FROM exact RETURNING *").rows[0]);
  return values.map((it) => (typeof it === "object" ? JSON.stringify(it) : `${typeof it} ${it}`));
}

export function first(context: Context, name: string, sql: string): unknown {
  try {
    const { rows, truncated } = context.database(name).query(sql, [], { maxRows: 1 });
    return { rows, truncated };
  } catch (error) {
    return { kind: error instanceof CallError && error.kind };
  }
}
"""


def build(host, name, template, sdk, source, command):
    """Builds a project of a template, with one file replaced, into the plugin folder."""
    project = host.home / name
    shutil.copytree(TEMPLATES / template, project)
    shutil.copytree(SDKS / sdk, project / "toolcell")
    (project / source[0]).write_text(source[1])
    if template == "js":
        (project / "node_modules").symlink_to(SDKS / "js/node_modules")
    # This environment has componentize-py, but need not be activated.
    variables = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    subprocess.run([*command, host.plugins / f"{name}.wasm"], cwd=project, env=variables, check=True)


class Sdks(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        postgres, maria = started(PostgresShop, cls), started(MariaShop, cls)
        postgres.admin(
            "CREATE TABLE exact (id int8, total decimal(20, 10), photo bytea, at timestamptz, doc json)"
        )
        maria.admin(
            "CREATE TABLE exact (id int8, total decimal(20, 10), photo blob, at timestamp(6), doc json)"
        )
        cls.host = host = GrantingHost()
        cls.addClassCleanup(host.close)
        build(
            host,
            "py",
            "python",
            "python/toolcell",
            ("plugin.py", PYTHON),
            [sys.executable, "-m", "toolcell.build"],
        )
        build(host, "js", "js", "js/sdk", ("src/index.ts", SCRIPT), [NODE, "toolcell/build.mjs"])
        for plugin in ("py", "js"):
            host.grant(
                plugin, postgres=(url_of(postgres), "write = true"), maria=(url_of(maria), "write = true")
            )
            # Compiling takes longer than a server is given to get ready.
            host.run("inspect", str(host.plugins / f"{plugin}.wasm")).check_returncode()
        host.listen()

    def test_each_type_of_value_comes_back_as_it_was(self):
        at, long = "2030-01-31T10:00:00.001+00:00", 2**70
        expected = {
            "py": [str(2**63 - 1), "Decimal('1E-10')", r"b'\x00\xff'", repr(at), f"{{'n': [{long}, 0.1]}}"],
            "js": [f"bigint {2**63 - 1}", "string 0.0000000001", '{"0":0,"1":255}', f"string {at}"],
        }
        expected["js"].append(f'{{"n":["{long}",0.1]}}')
        for plugin, values in expected.items():
            for name in ("postgres", "maria"):
                self.assertEqual(self.host.call(f"{plugin}/round_trip", {"name": name}), (True, values))

    def test_rows_can_be_returned_and_errors_have_kinds(self):
        for plugin, large in [("py", 2**53 + 1), ("js", str(2**53 + 1))]:
            row = {"id": large, "customer": 1, "total": "12345678901234567890.0123456789"}
            for name, sql, expected in [
                ("postgres", "SELECT * FROM orders ORDER BY id DESC", {"rows": [row], "truncated": True}),
                ("maria", "SELECT * FROM nowhere", {"kind": "statement"}),
                ("other", "SELECT 1", {"kind": "denied"}),
            ]:
                self.assertEqual(
                    self.host.call(f"{plugin}/first", {"name": name, "sql": sql}), (True, expected)
                )
