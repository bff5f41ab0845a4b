"""The functions that check and convert one value. `_convert` puts them together for a type."""

import base64
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

Convert = Callable[[Any], Any]

# From this size on, a float may not be the integer that was written.
_EXACT = 2**53


class Mismatch(Exception):
    """A value that does not fit its type, and the JSON Pointer of that value."""

    pointer = ""

    def within(self, key: str | int) -> "Mismatch":
        self.pointer = "/" + str(key).replace("~", "~0").replace("/", "~1") + self.pointer
        return self


def _expected(what: str, value: object) -> Mismatch:
    return Mismatch(f"expected {what}, found {'None' if value is None else type(value).__name__}")


def anything(value: object) -> object:
    return value


def instance_of(kind: type) -> Convert:
    name = "None" if kind is type(None) else kind.__name__

    def convert(value: object) -> object:
        if isinstance(value, kind):
            return value
        raise _expected(name, value)

    return convert


def write_int(value: object) -> int:
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    raise _expected("int", value)


def read_int(value: object) -> int:
    # To JSON Schema `3.0` is an integer, and models do write it.
    if isinstance(value, float) and value.is_integer():
        if abs(value) >= _EXACT:
            raise Mismatch("write an integer of this size without a point or an exponent")
        return int(value)
    return write_int(value)


def finite_float(value: object) -> float:
    if not isinstance(value, float | int) or isinstance(value, bool):
        raise _expected("float", value)
    try:
        number = float(value)
    except OverflowError:
        raise Mismatch("the number is too large for a float") from None
    if not math.isfinite(number):
        raise Mismatch(f"expected a finite number, found {number}")
    return number


def read_bytes(value: object) -> bytes:
    if not isinstance(value, str):
        raise _expected("base64 text", value)
    try:
        return base64.b64decode(value, validate=True)
    except ValueError:
        raise Mismatch("expected base64, with padding and without line breaks") from None


def write_bytes(value: object) -> str:
    if not isinstance(value, bytes | bytearray):
        raise _expected("bytes", value)
    return base64.b64encode(value).decode()


def choice(pairs: Sequence[tuple[object, object]]) -> Convert:
    """Turns the first value of a pair into its second."""
    # In Python `True == 1`, and in JSON it is not.
    table = {(isinstance(source, bool), source): target for source, target in pairs}
    message = "expected one of " + ", ".join(repr(source) for source, _ in pairs)

    def convert(value: object) -> object:
        try:
            return table[isinstance(value, bool), value]
        except (KeyError, TypeError):
            raise Mismatch(message) from None

    return convert


def first_fit(options: Sequence[Convert]) -> Convert:
    def convert(value: object) -> object:
        errors = []
        for option in options:
            try:
                return option(value)
            except Mismatch as error:
                errors.append((error.pointer, str(error)))
        # The option that got furthest is most likely the one that was meant.
        pointer = max((pointer for pointer, _ in errors), key=lambda pointer: pointer.count("/"))
        mismatch = Mismatch("; or ".join(dict.fromkeys(text for at, text in errors if at == pointer)))
        mismatch.pointer = pointer
        raise mismatch

    return convert


def array(item: Convert, collect: type[list[Any] | tuple[Any, ...]]) -> Convert:
    def convert(value: object) -> object:
        if not isinstance(value, list | tuple):
            raise _expected("list", value)
        items = []
        try:
            for it in value:
                items.append(item(it))
        except Mismatch as error:
            raise error.within(len(items)) from None
        return collect(items)

    return convert


def fixed_array(converters: Sequence[Convert]) -> Convert:
    def convert(value: object) -> object:
        if not isinstance(value, list | tuple) or len(value) != len(converters):
            raise Mismatch(f"expected {len(converters)} items")
        items = []
        try:
            for convert_item, it in zip(converters, value, strict=True):
                items.append(convert_item(it))
        except Mismatch as error:
            raise error.within(len(items)) from None
        return tuple(items)

    return convert


def mapping(item: Convert) -> Convert:
    def convert(value: object) -> object:
        if not isinstance(value, Mapping):
            raise _expected("dict", value)
        items = {}
        for key, it in value.items():
            if not isinstance(key, str):
                raise _expected("keys of str", key)
            try:
                items[key] = item(it)
            except Mismatch as error:
                raise error.within(key) from None
        return items

    return convert


def record(members: Mapping[str, Convert], required: Collection[str]) -> Convert:
    def convert(value: object) -> object:
        if not isinstance(value, dict):
            raise _expected("dict", value)
        for key in required:
            if key not in value:
                raise Mismatch(f"'{key}' is missing")
        items = {}
        for key, it in value.items():
            if key not in members:
                raise Mismatch(f"'{key}' is not expected")
            try:
                items[key] = members[key](it)
            except Mismatch as error:
                raise error.within(key) from None
        return items

    return convert
