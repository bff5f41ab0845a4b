"""The client for PostgreSQL and MySQL databases."""

import base64
import datetime
import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from . import _json

__all__ = ["Column", "Database", "Rows"]

Params = Mapping[str, object] | Sequence[object] | None

_READERS: dict[str, Callable[[Any], object]] = {"decimal": Decimal, "bytes": base64.b64decode, "float": float}


@dataclass(frozen=True)
class Column:
    """A column of a result, with the database's name for its type, and the kind of its values."""

    name: str
    type: str
    kind: str


@dataclass(frozen=True)
class Rows:
    """What a statement returned.

    Attributes:
        rows: Each row's values by column. A decimal is a `Decimal`, bytes are `bytes`, and a time is ISO text.
        affected: How many rows the statement inserted, updated or deleted.
        truncated: Whether rows were left out, because of a limit on their number or their size.
    """

    columns: list[Column]
    rows: list[dict[str, Any]]
    affected: int = 0
    truncated: bool = False


class Database:
    """One of the databases that the operator has granted. Each statement is a transaction of its own."""

    def __init__(self, run: Callable[[str, Params, int | None], Rows]) -> None:
        self._run = run

    def query(self, sql: str, params: Params = None, *, max_rows: int | None = None) -> Rows:
        """Runs a statement. `params` is a mapping for `:name`, or a sequence for `$1` or `?`.

        A `ToolError` has the kind `statement`, `denied`, `timeout`, `unavailable` or `uncertain`.
        """
        if isinstance(params, str | bytes):
            raise TypeError("params is a mapping or a list, as in [value]")
        return self._run(sql, params, max_rows)

    def execute(self, sql: str, params: Params = None) -> int:
        """Runs a statement that writes, and returns how many rows it inserted, updated or deleted."""
        return self.query(sql, params).affected


def _write_request(sql: str, params: Params, max_rows: int | None) -> str:
    if isinstance(params, Mapping):
        values: object = {name: _parameter(value) for name, value in params.items()}
    else:
        values = [_parameter(value) for value in params or ()]
    return _json.dumps({"sql": sql, "params": values, "max_rows": max_rows})


def _parameter(value: object) -> object:
    if isinstance(value, bytes | bytearray | memoryview):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, Decimal):
        return {"$decimal": format(value, "f")} if value.is_finite() else str(value)
    if isinstance(value, datetime.datetime) and value.utcoffset() is not None:
        return {"$timestamp": value.isoformat()}
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, uuid.UUID):
        return str(value)
    return [_parameter(item) for item in value] if isinstance(value, list | tuple) else value


def _read_answer(text: str) -> Rows:
    answer = json.loads(text, parse_float=_exact_number)
    columns = [Column(it["name"], it["type"], it["kind"]) for it in answer["columns"]]
    rows = [
        {column.name: _value(value, column.kind) for column, value in zip(columns, row, strict=True)}
        for row in answer["rows"]
    ]
    return Rows(columns, rows, answer["affected"], answer["truncated"])


def _exact_number(digits: str) -> float | Decimal:
    """A number in a JSON column is a float, unless that would round it."""
    return float(digits) if Decimal(repr(float(digits))) == Decimal(digits) else Decimal(digits)


def _value(value: Any, kind: str) -> object:
    if value is None or kind not in _READERS:
        return value
    return [_value(item, kind) for item in value] if isinstance(value, list) else _READERS[kind](value)
