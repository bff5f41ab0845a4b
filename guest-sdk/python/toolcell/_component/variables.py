"""Notices when the top level of a plugin asks for a variable that only an instance has."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

# What componentize-py gives a build. None of them is the author's.
_OF_BUILD = dict(os.environ)


class TopLevelVariables:
    def __init__(self) -> None:
        self._asked: set[str] = set()
        self._listed = False
        self._left = _OF_BUILD

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Hides the granted variables, which a build does not have, and notes which are asked for."""
        granted = self._granted()
        for name in granted:
            del os.environ[name]
        plain: Any = type(os.environ)

        class Watched(plain):  # type: ignore[misc]
            def __getitem__(environ, name: str) -> Any:
                self._asked.add(name)
                return super().__getitem__(name)

            def __iter__(environ) -> Any:
                self._listed = True
                return super().__iter__()

        os.environ.__class__ = Watched
        try:
            yield
        finally:
            os.environ.__class__ = plain
        self._left = dict(os.environ)
        os.environ.update(granted)

    def missed_any(self) -> bool:
        return any(self._listed or name in self._asked for name in self._granted())

    def forget_those_set(self) -> None:
        for name, _ in (self._left.items() & os.environ.items()) - _OF_BUILD.items():
            del os.environ[name]

    def _granted(self) -> dict[str, str]:
        return dict(os.environ.items() - self._left.items())
