"""Statistics and SQL for CSV text, so that a model need not do sums in its head."""

import math
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated

from columns import Cell, Column, Delimiter, Kind, read_columns
from toolcell import Schema, ToolError, tool

Csv = Annotated[str, "The table as CSV, with the names of its columns in the first line."]

_COMMONEST = 5
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, 33)  # 33: WITH RECURSIVE


@dataclass
class Numbers:
    """Statistics of the cells that are not empty.

    Attributes:
        deviation: The sample's standard deviation, which needs two values.
    """

    min: int | float
    max: int | float
    sum: int | float
    mean: float
    median: float
    deviation: float | None


@dataclass
class ColumnSummary:
    """One column.

    Attributes:
        missing: How many of its cells are empty.
        commonest: For text, the most frequent values with their counts.
    """

    name: str
    type: Kind
    missing: int
    distinct: int
    numbers: Numbers | None
    commonest: dict[str, int] | None


@dataclass
class Summary:
    rows: int
    columns: list[ColumnSummary]


@dataclass
class Rows:
    """What a query selected.

    Attributes:
        truncated: Whether there were more rows than the limit.
    """

    columns: list[str]
    rows: list[list[Cell]]
    truncated: bool


@tool(read_only=True, idempotent=True)
def summarize(csv: Csv, delimiter: Delimiter = ",") -> Summary:
    """Gives each column's type, its missing and distinct values, and its statistics or commonest values."""
    columns = read_columns(csv, delimiter)
    return Summary(len(columns[0].cells), [_summarize(column) for column in columns])


@tool(read_only=True, idempotent=True)
def query(
    csv: Csv,
    sql: str,
    delimiter: Delimiter = ",",
    limit: Annotated[int, Schema(minimum=1, maximum=10_000)] = 100,
) -> Rows:
    """Filters, groups, sorts or sums a table with SQL.

    Args:
        sql: One SELECT in SQLite's dialect. The table is named `data`, and an empty cell is NULL.
        limit: The most rows to return.
    """
    with closing(sqlite3.connect(":memory:")) as database:
        _fill(database, read_columns(csv, delimiter))
        database.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
        )
        try:
            cursor = database.execute(sql)
            rows = cursor.fetchmany(limit + 1)
        except (sqlite3.Error, sqlite3.Warning) as error:
            raise ToolError(f"the query failed: {error}", fields={"/sql": str(error)}) from None
        if cursor.description is None:
            raise ToolError("the query is empty", fields={"/sql": "must be a SELECT"})
        return Rows(
            [it[0] for it in cursor.description], [list(row) for row in rows[:limit]], len(rows) > limit
        )


def _summarize(column: Column) -> ColumnSummary:
    counts = Counter(column.cells)
    missing = counts.pop(None, 0)
    if column.kind == "text":
        commonest = {str(value): count for value, count in counts.most_common(_COMMONEST)}
        return ColumnSummary(column.name, column.kind, missing, len(counts), None, commonest)
    values = sorted(it for it in column.cells if isinstance(it, (int, float)))
    return ColumnSummary(
        column.name, column.kind, missing, len(counts), _statistics(values, column.kind), None
    )


def _statistics(ordered: list[int | float], kind: Kind) -> Numbers:
    """Avoids the module `statistics`, whose exact fractions cost many times the fuel."""
    count = len(ordered)
    total = sum(ordered) if kind == "integer" else math.fsum(ordered)
    mean = total / count
    median = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    deviation = math.dist(ordered, [mean] * count) / math.sqrt(count - 1) if count > 1 else None
    return Numbers(ordered[0], ordered[-1], total, mean, median, deviation)


def _fill(database: sqlite3.Connection, columns: list[Column]) -> None:
    types = {"integer": "INTEGER", "number": "REAL", "text": "TEXT"}
    names = ", ".join('"{}" {}'.format(it.name.replace('"', '""'), types[it.kind]) for it in columns)
    # A large sort would otherwise want a temporary file, and a plugin has no folder for one.
    database.execute("PRAGMA temp_store = MEMORY")
    database.execute(f"CREATE TABLE data ({names})")
    rows = zip(*(column.cells for column in columns), strict=True)
    database.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(columns))})", rows)
