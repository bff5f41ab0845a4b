"""Reads CSV text into columns, and tells numeric columns from text columns."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NoReturn

from toolcell import ToolError

Cell = str | int | float | None
Delimiter = Literal[",", ";", "\t", "|"]
Kind = Literal["integer", "number", "text"]

# A code such as 00501 stays text, and so does one that is too long for SQLite's integers.
_WHOLE = r"[-+]?(?:0|[1-9][0-9]{0,17})"
_INTEGER = re.compile(_WHOLE)
_NUMBER = re.compile(rf"(?:{_WHOLE}(?:\.[0-9]*)?|[-+]?\.[0-9]+)(?:[eE][-+]?[0-9]+)?")

# The host's limit on arguments is the one that counts.
csv.field_size_limit(8 << 20)


@dataclass
class Column:
    name: str
    kind: Kind
    cells: Sequence[Cell]


def read_columns(text: str, delimiter: Delimiter) -> list[Column]:
    lines = io.StringIO(text.removeprefix("\ufeff"), newline="")
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    try:
        rows = [row for row in reader if row]
    except csv.Error as error:
        _refuse(f"line {reader.line_num} is malformed: {error}")
    if not rows:
        _refuse("it is empty, and its first line must name the columns")
    names = [name.strip() for name in rows[0]]
    if len({name.lower() for name in names}) < len(names):
        _refuse("two columns have the same name")
    for number, row in enumerate(rows):
        if len(row) != len(names):
            _refuse(f"expected {len(names)} cells in row {number}, and found {len(row)}")
    return [_column(name, cells[1:]) for name, cells in zip(names, zip(*rows, strict=True), strict=True)]


def _column(name: str, cells: Sequence[str]) -> Column:
    cells = list(map(str.strip, cells))
    values = set(cells) - {""}
    if values and all(map(_INTEGER.fullmatch, values)):
        return Column(name, "integer", [int(it) if it else None for it in cells])
    if values and all(map(_NUMBER.fullmatch, values)) and all(map(math.isfinite, map(float, values))):
        return Column(name, "number", [float(it) if it else None for it in cells])
    return Column(name, "text", [it or None for it in cells])


def _refuse(reason: str) -> NoReturn:
    raise ToolError(f"the CSV cannot be read: {reason}", fields={"/csv": reason})
