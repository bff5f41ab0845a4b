"""Notices the random numbers of a build, which all instances would share and the component would show."""

import contextlib
import os
import random
import sys
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any


class TopLevelRandomness:
    def __init__(self, project: str) -> None:
        self.was_drawn = False
        self._project = f"{project}/"
        self._is_watching = False
        self._generators: weakref.WeakValueDictionary[int, random.Random] = weakref.WeakValueDictionary()

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Notes whether the project's code draws, and which generators the system seeds."""
        plain_urandom, plain_seed, state = os.urandom, random.Random.seed, random.getstate()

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
            yield
        finally:
            self._is_watching = False
            _set_sources(plain_urandom, plain_seed)
        # The functions of `random` are not wrapped, since `from random import random` would stay slow.
        self.was_drawn |= random.getstate() != state

    def reseed(self) -> None:
        """Packages are not imported again, so a generator such as that of `tempfile` needs a new seed."""
        for generator in list(self._generators.values()):
            random.Random.seed(generator)

    def _note_draw(self) -> None:
        """A draw by a package's own import does not count, since loading the plugin again would not repeat it."""
        frame: FrameType | None = sys._getframe() if self._is_watching else None
        while frame and frame.f_code.co_name != "_find_and_load" and not self.was_drawn:
            self.was_drawn = frame.f_code.co_filename.startswith(self._project)
            frame = frame.f_back


def _set_sources(urandom: Any, seed: Any) -> None:
    vars(os)["urandom"] = vars(random)["_urandom"] = urandom
    random.Random.seed = seed  # type: ignore[method-assign]
