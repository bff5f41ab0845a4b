"""Reads the notes of an `Annotated` type: ours, those of annotated_types, and pydantic's.

The packages' classes are known by their names, so that the SDK imports neither.
"""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from . import _json
from ._rules import KINDS, Rule
from ._schema import JsonSchema, Schema

_INLINE_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}


def annotated(annotation: Any, *notes: object) -> Any:
    """Returns `Annotated[annotation, *notes]`, which Python 3.10 cannot spell."""
    arguments = (annotation, *notes)
    return Annotated[arguments]


def is_field(note: object) -> bool:
    """Whether this is what `Field(...)` returns, in either version of pydantic."""
    return "FieldInfo" in _classes(note, "pydantic")


def _classes(note: object, package: str) -> set[str]:
    return {it.__name__ for it in type(note).__mro__ if it.__module__.partition(".")[0] == package}


class Notes:
    """What some notes say. Those of other packages mean nothing here, as PEP 593 has it.

    Attributes:
        keywords: What goes into the schema as it is.
        rules: The rules that the SDK can check.
        unknown: The rules that it cannot check.
        needs_pydantic: Whether a note is one that only pydantic 2 can apply, such as a validator.
        constraints: All notes that bear on the value, with groups taken apart, to hand to pydantic 2.
    """

    def __init__(self, notes: Iterable[object]) -> None:
        self.keywords: JsonSchema = {}
        self.rules: list[Rule] = []
        self.unknown: list[str] = []
        self.needs_pydantic = False
        self.constraints: list[object] = []
        for note in notes:
            self._read(note)

    def _read(self, note: Any) -> None:
        if isinstance(note, str):
            self.keywords["description"] = note
        elif isinstance(note, Schema):
            self.keywords |= note.keywords
        elif type(note).__name__ in ("Doc", "DocInfo"):
            self.keywords["description"] = note.documentation
        elif is_field(note):
            self._read_field(note)
        elif getattr(note, "__is_annotated_types_grouped_metadata__", False):
            for part in note:
                self._read(part)
        elif _classes(note, "pydantic") or hasattr(note, "__get_pydantic_core_schema__"):
            self._read_pydantic(note)
        elif (classes := _classes(note, "annotated_types")) and "Unit" not in classes:
            self.constraints.append(note)
            rules = [Rule(name, getattr(note, name)) for name in KINDS if hasattr(note, name)]
            self.rules += rules
            if not rules:
                self.unknown.append(repr(note))

    def _read_pydantic(self, note: Any) -> None:
        self.constraints.append(note)
        settings = {name: it for name, it in getattr(note, "__dict__", {}).items() if it is not None}
        if settings.keys() == {"pattern"} and (pattern := _pattern(settings["pattern"])):
            self.rules.append(Rule("pattern", pattern))
        else:
            self.needs_pydantic = True

    def _read_field(self, field: Any) -> None:
        for name in ("title", "description", "examples"):
            if (value := getattr(field, name, None)) is not None:
                self.keywords[name] = _json.plain(value)
        if not hasattr(field, "metadata"):
            self._read_field_of_version_1(field)
            return
        for note in field.metadata:
            self._read(note)
        if isinstance(field.json_schema_extra, dict):
            self.keywords |= field.json_schema_extra
        elif field.json_schema_extra is not None:
            self.unknown.append("json_schema_extra, as a function,")
        if field.discriminator is not None:
            self._read_pydantic(type(field)(discriminator=field.discriminator))

    def _read_field_of_version_1(self, field: Any) -> None:
        names = {**{it: it for it in KINDS}, "min_items": "min_length", "max_items": "max_length"}
        for attribute, name in names.items():
            if (bound := getattr(field, attribute, None)) is not None:
                self.rules.append(Rule(name, bound))
        if field.regex is not None:
            self.rules.append(Rule("pattern", _pattern(field.regex, "^(?:{})") or field.regex))
        if field.unique_items:
            self.keywords["uniqueItems"] = True
        for name in ("max_digits", "decimal_places", "const"):
            if getattr(field, name) is not None:
                self.unknown.append(f"{name}={getattr(field, name)}")
        # Version 1 keeps here what it does not know, such as the `pattern` of version 2.
        extra = dict(field.extra)
        if "pattern" in extra:
            self.rules.append(Rule("pattern", extra.pop("pattern")))
        self.keywords |= extra.pop("json_schema_extra", {}) | _json.plain(extra)


def _pattern(pattern: str | re.Pattern[str], form: str = "{}") -> str | None:
    """Returns a pattern with its flags written into it, or `None` if Python cannot read it."""
    try:
        compiled = re.compile(pattern)
    except re.error:
        return None
    flags = "".join(letter for letter, flag in _INLINE_FLAGS.items() if compiled.flags & flag)
    text = re.sub(r"^\(\?[a-zA-Z]+\)", "", compiled.pattern)
    is_anchored = text.startswith("^") and "|" not in text
    return (f"(?{flags})" if flags else "") + (text if is_anchored else form.format(text))
