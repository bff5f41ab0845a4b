"""WASI's C library has only UTC and the locale "C". Asked for another, it would silently give those."""

import _locale
import locale
import os
import re
import time
from typing import Any

from .._errors import ToolError

_UTC = re.compile(r":?((Etc/)?(UTC|GMT|UCT|Universal|Zulu)[+-]?0?)?")
_PLAIN_LOCALE = re.compile(r"((C|POSIX)(\.UTF-?8)?(;|$))*", re.IGNORECASE)

_putenv, _setlocale = os.putenv, _locale.setlocale


def install() -> None:
    vars(time)["tzset"] = lambda: _refuse_zone(os.environ.get("TZ"))
    vars(_locale)["setlocale"] = vars(locale)["_setlocale"] = _checked_setlocale


def keep_utc() -> None:
    """Fails if `TZ` names a zone, which local times would not follow, and refuses to set one from now on."""
    if os.putenv is not _checked_putenv:
        _refuse_zone(os.environ.get("TZ"))
        # componentize-py has set the granted variables by now. It would have trapped on a refusal.
        os.putenv = _checked_putenv


def _checked_putenv(name: Any, value: Any, /) -> None:
    if os.fsdecode(name) == "TZ":
        _refuse_zone(os.fsdecode(value))
    _putenv(name, value)


def _refuse_zone(zone: str | None) -> None:
    if zone and not _UTC.fullmatch(zone):
        raise ToolError(
            f"TZ cannot be '{zone}': a Python plugin's local time is always UTC. Leave TZ unset, and name "
            "the zone in the code, as in datetime.now(ZoneInfo(name))"
        )


def _checked_setlocale(category: int, name: str | None = None, /) -> str:
    wanted = name
    if name == "":
        categories = [it for it in dir(_locale) if it.startswith("LC_") and getattr(_locale, it) == category]
        wanted = next(filter(None, map(os.environ.get, ("LC_ALL", *categories, "LANG"))), None)
    if wanted and not _PLAIN_LOCALE.fullmatch(wanted):
        raise locale.Error(
            f"unsupported locale setting '{wanted}': a plugin has only \"C\"; use the package babel"
        )
    return _setlocale(category, name)
