"""Requests that arrive together are scored as one matrix, which costs a fraction of scoring each."""

import asyncio
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(slots=True)
class _Group(Generic[_Item, _Result]):
    items: list[_Item] = field(default_factory=list)
    results: dict[int, _Result] = field(default_factory=dict)


class Pool(Generic[_Item, _Result]):
    """Nobody waits for company: a group is whoever came in the same turn of the event loop."""

    def __init__(self) -> None:
        self._open: dict[Hashable, _Group[_Item, _Result]] = {}

    async def share(
        self, key: Hashable, item: _Item, work: Callable[[list[_Item]], dict[int, _Result]]
    ) -> _Result | None:
        """`work` is the same for all of one key. It gives results by position, and may leave some out."""
        if (group := self._open.get(key)) is None:
            group = self._open[key] = _Group()
        position = len(group.items)
        group.items.append(item)
        await asyncio.sleep(0)
        if self._open.get(key) is group:
            del self._open[key]
            group.results = work(group.items)
        return group.results.get(position)
