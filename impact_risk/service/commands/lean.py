"""Keeping libraries from importing what they only use where it happens to be installed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

NUMBA_EXTRAS = ("scipy.linalg", "cffi")
"""Numba imports these when it first runs a kernel, at 16 MB and a third of a second. Ours use neither."""


class _Refuser:
    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name in self._names:
            raise ModuleNotFoundError(f"impact does without {name} here", name=name)


@contextmanager
def without(*modules: str) -> Iterator[None]:
    sys.meta_path.insert(0, refuser := _Refuser(modules))
    try:
        yield
    finally:
        sys.meta_path.remove(refuser)
