"""The functions that check and convert one value. `_convert` puts them together for a type."""

import base64
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Any

Convert = Callable[[Any], Any]

# From this size on, a float may not be the integer that was written.
_EXACT = 2**53


class Mismatch(Exception):
    """A value that does not fit its type.

    Attributes:
        fields: What is wrong, by the JSON Pointer of each part that is at fault.
    """

    def __init__(self, message: str, pointer: str = "") -> None:
        super().__init__(message)
        self.fields = {pointer: message}

    @property
    def pointer(self) -> str:
        return next(iter(self.fields))

    def located(self) -> str:
        """Says where the first fault is, and what it is, to end a sentence."""
        return f" at {self.pointer}: {self}" if self.pointer else f": {self}"

    def within(self, key: object) -> "Mismatch":
        self.fields = {_step(key) + pointer: message for pointer, message in self.fields.items()}
        return self

    @staticmethod
    def of_pydantic(errors: Sequence[Mapping[str, Any]], value: object) -> "Mismatch":
        """Takes the `errors()` of a `ValidationError`, of either version."""
        fields: dict[str, str] = {}
        for error in errors:
            pointer, part = "", value
            # A location also names the options of unions, which are no part of the value.
            for key in error["loc"]:
                if (isinstance(part, dict) and key in part) or (
                    isinstance(part, list) and key in range(len(part))
                ):
                    pointer, part = pointer + _step(key), part[key]
            if error["type"] in ("missing", "value_error.missing"):
                pointer += _step(error["loc"][-1])
            fields.setdefault(pointer, error["msg"])
        mismatch = Mismatch(next(iter(fields.values())))
        mismatch.fields = fields
        return mismatch


def _step(key: object) -> str:
    return "/" + str(key).replace("~", "~0").replace("/", "~1")


def expected(what: str, value: object) -> Mismatch:
    return Mismatch(f"expected {what}, found {'None' if value is None else type(value).__name__}")


def anything(value: object) -> object:
    return value


def instance_of(kind: type) -> Convert:
    name = "None" if kind is type(None) else kind.__name__

    def convert(value: object) -> object:
        if isinstance(value, kind):
            return value
        raise expected(name, value)

    return convert


def write_int(value: object) -> int:
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    raise expected("int", value)


def read_int(value: object) -> int:
    # To JSON Schema `3.0` is an integer, and models do write it.
    if isinstance(value, float) and value.is_integer():
        if abs(value) >= _EXACT:
            raise Mismatch("write an integer of this size without a point or an exponent")
        return int(value)
    return write_int(value)


def finite_float(value: object) -> float:
    if not isinstance(value, float | int) or isinstance(value, bool):
        raise expected("float", value)
    try:
        number = float(value)
    except OverflowError:
        raise Mismatch("the number is too large for a float") from None
    if not math.isfinite(number):
        raise Mismatch(f"expected a finite number, found {number}")
    return number


def read_bytes(value: object) -> bytes:
    if not isinstance(value, str):
        raise expected("base64 text", value)
    try:
        return base64.b64decode(value, validate=True)
    except ValueError:
        raise Mismatch("expected base64, with padding and without line breaks") from None


def write_bytes(value: object) -> str:
    if not isinstance(value, bytes | bytearray):
        raise expected("bytes", value)
    return base64.b64encode(value).decode()


def choice(pairs: Sequence[tuple[object, object]]) -> Convert:
    """Turns the first value of a pair into its second."""
    # In Python `True == 1`, and in JSON it is not.
    table = {(isinstance(source, bool), source): target for source, target in pairs}
    message = "expected one of " + ", ".join(repr(source) for _, source in table)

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
                errors.append(error)
        # The option that got furthest is most likely the one that was meant.
        furthest = max(errors, key=lambda it: it.pointer.count("/"))
        texts = dict.fromkeys(str(it) for it in errors if it.pointer == furthest.pointer)
        mismatch = Mismatch("; or ".join(texts), furthest.pointer)
        mismatch.fields = furthest.fields | mismatch.fields
        raise mismatch

    return convert


def array(item: Convert, collect: type) -> Convert:
    def convert(value: object) -> object:
        if not isinstance(value, list | tuple):
            raise expected("list", value)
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


def read_set(item: Convert, collect: type) -> Convert:
    items = array(item, list)

    def convert(value: object) -> object:
        found = items(value)
        try:
            return collect(found)
        except TypeError:
            raise Mismatch("expected items that a set can hold") from None

    return convert


def write_set(item: Convert) -> Convert:
    items = array(item, list)
    return lambda value: items(in_order(value) if isinstance(value, AbstractSet) else value)


def in_order(items: AbstractSet[Any]) -> list[Any]:
    """Lists a set in an order that does not depend on hashes."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)


def integer_key(number: Convert, reading: bool) -> Convert:
    def read(key: str) -> object:
        if not key.removeprefix("-").isdecimal():
            raise Mismatch("expected an integer")
        return number(int(key))

    return read if reading else lambda key: str(number(key))


def mapping(key: Convert, item: Convert) -> Convert:
    def convert(value: object) -> object:
        if not isinstance(value, Mapping):
            raise expected("dict", value)
        items = {}
        for name, it in value.items():
            try:
                converted = key(name)
            except Mismatch as error:
                raise Mismatch(f"the key {name!r} does not fit: {error}") from None
            try:
                items[converted] = item(it)
            except Mismatch as error:
                raise error.within(name) from None
        return items

    return convert


def constructed(kind: type, keywords: Convert) -> Convert:
    def convert(value: object) -> object:
        given = keywords(value)
        try:
            return kind(**given)
        except ValueError as error:
            raise Mismatch(str(error)) from None

    return convert


def record(
    members: Mapping[str, Convert], required: Collection[str], others: Convert | None = None
) -> Convert:
    def convert(value: object) -> object:
        if not isinstance(value, dict):
            raise expected("dict", value)
        for key in required:
            if key not in value:
                raise Mismatch(f"'{key}' is missing")
        items = {}
        for key, it in value.items():
            if (convert_member := members.get(key, others)) is None:
                raise Mismatch(f"'{key}' is not expected")
            try:
                items[key] = convert_member(it)
            except Mismatch as error:
                raise error.within(key) from None
        return items

    return convert
