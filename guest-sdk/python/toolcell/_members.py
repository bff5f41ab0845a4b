"""The parameters of a function and the fields of a class, in one shape."""

import copy
import dataclasses
import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, get_args, get_origin

from ._errors import DefinitionError
from ._notes import annotated, is_field

NO_DEFAULT = inspect.Parameter.empty


@dataclass(frozen=True)
class Member:
    """A parameter of a function, or a field of a class.

    Attributes:
        default: The default to show in the schema, or `NO_DEFAULT`.
        alias: The member's key in JSON, if that is not its name.
        make_default: Gives the default, where the function or class would not supply it.
    """

    name: str
    annotation: Any
    required: bool
    default: object = NO_DEFAULT
    alias: str | None = None
    make_default: Callable[[], object] | None = None

    @property
    def key(self) -> str:
        return self.alias or self.name

    def with_fields_applied(self) -> "Member":
        """Takes in pydantic's `Field(...)`, which may stand as the default or in `Annotated`."""
        member = self
        if is_field(self.default):
            member = Member(self.name, annotated(self.annotation, self.default), required=True)
        notes = get_args(member.annotation)[1:] if get_origin(member.annotation) is Annotated else ()
        for field in filter(is_field, notes):
            alias = getattr(field, "validation_alias", None) or field.alias
            if not isinstance(alias, str | None):
                raise DefinitionError(f"'{self.name}': an alias must be one name, as text")
            member = replace(member, alias=alias or member.alias)
            if not member.required:
                continue
            if field.default_factory is not None:
                member = replace(member, required=False, make_default=field.default_factory)
            elif field.default is not ... and not type(field.default).__name__.endswith("UndefinedType"):
                make_default = partial(copy.deepcopy, field.default)
                member = replace(member, required=False, default=field.default, make_default=make_default)
        return member


def type_hints(owner: Any, names: dict[str, Any] | None = None) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, names, include_extras=True)
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise DefinitionError(
            f"the types of '{owner.__name__}' cannot be read ({error}); "
            "define or import each at the top level of its module"
        ) from None


def of_dataclass(kind: Any, hints: dict[str, Any]) -> list[Member]:
    """Returns what the class's constructor takes."""
    if any(isinstance(hint, dataclasses.InitVar) for hint in hints.values()):
        raise DefinitionError(f"{kind.__name__} has an InitVar; make that a field")
    return [
        Member(it.name, hints[it.name], required=False, default=it.default)
        if it.default is not dataclasses.MISSING
        else Member(it.name, hints[it.name], required=it.default_factory is dataclasses.MISSING)
        for it in dataclasses.fields(kind)
        if it.init
    ]


def of_typed_dict(kind: Any, hints: dict[str, Any]) -> list[Member]:
    return [Member(name, hint, _is_required(kind, name, hint)) for name, hint in hints.items()]


def _is_required(typed_dict: Any, name: str, hint: Any) -> bool:
    """`__required_keys__` alone is wrong where annotations are kept as text."""
    while (origin := get_origin(hint)) is Annotated or getattr(origin, "_name", None) == "ReadOnly":
        hint = get_args(hint)[0]
    qualifier = getattr(origin, "_name", None)
    return qualifier == "Required" or (qualifier != "NotRequired" and name in typed_dict.__required_keys__)
