"""Notices the random numbers of a build, which all instances would share and the component would show."""

import contextlib
import inspect
import os
import random
import sys
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any

# Loading the plugin again would repeat neither a package's import nor the search of `tempfile.gettempdir`.
_RUN_ONCE = ("_find_and_load", "_get_default_tempdir")


class TopLevelRandomness:
    def __init__(self, project: str) -> None:
        self.was_drawn = False
        self._project = f"{project}/"
        self._is_watching = False
        self._generators: weakref.WeakValueDictionary[int, random.Random] = weakref.WeakValueDictionary()

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Notes whether the project's code draws, and which generators the system seeds."""
        plain_urandom, plain_seed = os.urandom, random.Random.seed

        def urandom(size: int, /) -> bytes:
            self._note_draw()
            return plain_urandom(size)

        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            self._generators.pop(id(generator), None)
            if a is None:
                self._generators[id(generator)] = generator
                self._note_draw()
            plain_seed(generator, a, version)

        # Like a built-in function, a `staticmethod` does not become a method in a class that keeps it.
        _set_sources(staticmethod(urandom), seed)
        self._is_watching = True
        try:
            with self._imports_watched():
                yield
        finally:
            self._is_watching = False
            _set_sources(plain_urandom, plain_seed)

    def reseed(self) -> None:
        """Packages are not imported again, so a generator such as that of `tempfile` needs a new seed."""
        for generator in list(self._generators.values()):
            random.Random.seed(generator)

    @contextlib.contextmanager
    def _imports_watched(self) -> Iterator[None]:
        """Notes whose import moves `random` on. Wrapping its functions would leave them slow where imported."""
        machinery = vars(sys.modules["_frozen_importlib"])
        plain, state, importing = machinery["_find_and_load"], random.getstate(), [""]

        def note_state() -> None:
            nonlocal state
            before, state = state, random.getstate()
            if state != before:
                file = inspect.getattr_static(sys.modules.get(importing[-1]), "__file__", None)
                self.was_drawn |= str(file).startswith(self._project)

        def find_and_load(name: str, *more: object) -> object:
            note_state()
            importing.append(name)
            try:
                return plain(name, *more)
            finally:
                note_state()
                importing.pop()

        machinery["_find_and_load"] = find_and_load
        try:
            yield
        finally:
            machinery["_find_and_load"] = plain

    def _note_draw(self) -> None:
        frame: FrameType | None = sys._getframe() if self._is_watching else None
        while frame and frame.f_code.co_name not in _RUN_ONCE and not self.was_drawn:
            self.was_drawn = frame.f_code.co_filename.startswith(self._project)
            frame = frame.f_back


def _set_sources(urandom: Any, seed: Any) -> None:
    vars(os)["urandom"] = vars(random)["_urandom"] = urandom
    random.Random.seed = seed  # type: ignore[method-assign]
