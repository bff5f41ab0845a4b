"""The types that JSON holds as text: times, decimals, paths and the like."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ._checks import Mismatch, expected

_AMOUNT = r"\d+(?:\.\d+)?"
_DURATION = (
    rf"(?P<sign>[-+])?P(?=.)(?:(?P<weeks>{_AMOUNT})W)?(?:(?P<days>{_AMOUNT})D)?"
    rf"(?:T(?=.)(?:(?P<hours>{_AMOUNT})H)?(?:(?P<minutes>{_AMOUNT})M)?(?:(?P<seconds>{_AMOUNT})S)?)?"
)


class WrittenFloat(float):
    """A number of JSON that keeps its digits, so that a `Decimal` gets them all."""

    def __init__(self, digits: str) -> None:
        self.digits = digits


@dataclass(frozen=True)
class Format:
    kind: type
    name: str
    example: str
    parse: Callable[[Any, str], object]
    show: Callable[[Any], str] = str

    def read(self, kind: type, value: object) -> object:
        if self.kind is Decimal and isinstance(value, int | float):
            value = getattr(value, "digits", str(value))
        if not isinstance(value, str):
            raise expected(self.example, value)
        try:
            return self.parse(kind, value)
        except (ValueError, ArithmeticError):
            raise Mismatch(f"expected {self.example}") from None

    def write(self, value: object) -> str:
        if self.kind is Decimal and type(value) is int:
            value = Decimal(value)
        # A `datetime` is an instance of `date` too.
        if find(type(value)) is not self:
            raise expected(self.kind.__name__, value)
        return self.show(value)


def _parse_time(kind: Any, text: str) -> object:
    # Python 3.10 does not read the `Z`.
    return kind.fromisoformat(re.sub("[Zz]$", "+00:00", text))


def _show_time(value: date | time) -> str:
    return re.sub(r"\+00:00$", "Z", value.isoformat())


def _parse_duration(kind: Any, text: str) -> object:
    if not (match := re.fullmatch(_DURATION, text)):
        raise ValueError
    amounts = match.groupdict("0")
    sign = -1 if amounts.pop("sign") == "-" else 1
    return sign * kind(**{unit: float(amount) for unit, amount in amounts.items()})


def _show_duration(value: timedelta) -> str:
    length = abs(value)
    seconds = f"{length.seconds % 60}.{length.microseconds:06}".rstrip("0").rstrip(".")
    amounts = {"H": str(length.seconds // 3600), "M": str(length.seconds // 60 % 60), "S": seconds}
    clock = "".join(amount + unit for unit, amount in amounts.items() if amount != "0")
    parts = (f"{length.days}D" if length.days else "") + (f"T{clock}" if clock else "")
    return f"{'-' if value.days < 0 else ''}P{parts or 'T0S'}"


def _parse_decimal(kind: Any, text: str) -> object:
    if not (number := kind(text)).is_finite():
        raise ValueError
    return number


def _show_decimal(value: Decimal) -> str:
    if not value.is_finite():
        raise Mismatch(f"expected a finite number, found {value}")
    return str(value)


_FORMATS = (
    Format(datetime, "date-time", "a time such as 2024-05-03T10:00:00Z", _parse_time, _show_time),
    Format(date, "date", "a date such as 2024-05-03", _parse_time, _show_time),
    Format(time, "time", "a time of day such as 10:00:00", _parse_time, _show_time),
    Format(
        timedelta,
        "duration",
        "a duration without years or months, such as P2DT1H30M",
        _parse_duration,
        _show_duration,
    ),
    Format(Decimal, "decimal", "a number such as 12.50", _parse_decimal, _show_decimal),
    Format(UUID, "uuid", "a UUID of 32 hexadecimal digits", lambda kind, text: kind(text)),
    Format(PurePath, "path", "a path", lambda kind, text: kind(text)),
)
NAMES = frozenset(it.name for it in _FORMATS)


def find(kind: type) -> Format | None:
    return next((it for it in _FORMATS if issubclass(kind, it.kind)), None)
