"""Keeping long work off the event loop, and out of the way of other kinds of work."""

import asyncio
import gc
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from queue import PriorityQueue
from typing import Any, TypeVar

from starlette.types import Scope

from impact_risk.service.errors import TooBusy

_Result = TypeVar("_Result")
MAX_REQUESTS_A_LANE = 64
_SWITCH_SECONDS = 0.0005
_COLLECT_SECONDS = 20
_OBJECTS_IN_FLIGHT = 20_000
"""Requests that are waiting hold about this many, and are no reason to look for cycles."""

current_request: ContextVar[Scope] = ContextVar("current_request")
_tickets = count()


class _Collector:
    """A large body is millions of objects, all freed with its request. Searching them for cycles would stop
    every thread for longer than parsing them takes, so under heavy work that is done only now and then."""

    def __init__(self) -> None:
        self._pauses = 0
        self._timer: asyncio.TimerHandle | None = None

    def pause(self) -> None:
        self._pauses += 1
        if self._pauses == 1:
            gc.disable()
            self._collect_later()

    def resume(self) -> None:
        self._pauses -= 1
        if self._pauses == 0 and self._timer:
            self._timer.cancel()
            gc.enable()

    def _collect_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_COLLECT_SECONDS, self._collect)

    def _collect(self) -> None:
        gc.collect()
        self._collect_later()


_collector = _Collector()


class _Lane:
    """One thread, which works for the earliest request first, so that few are half done and hold memory."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="heavy")
        self._jobs: PriorityQueue[tuple[int, int, Callable[[], Any], Future[Any]]] = PriorityQueue()
        self._admitted: dict[asyncio.Task[Any] | None, int] = {}

    def submit(self, work: Callable[[], _Result]) -> Future[_Result]:
        task = asyncio.current_task()
        if task and task not in self._admitted:
            if len(self._admitted) >= MAX_REQUESTS_A_LANE:
                raise TooBusy(f"{MAX_REQUESTS_A_LANE} such requests are waiting already. Try again shortly.")
            self._admitted[task] = next(_tickets)
            task.add_done_callback(self._leave)
            _collector.pause()
        future: Future[_Result] = Future()
        self._jobs.put((self._admitted[task], next(_tickets), work, future))
        self._thread.submit(self._run_earliest)
        return future

    def _run_earliest(self) -> None:
        _, _, work, future = self._jobs.get()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)
                # The traceback holds this frame, and would keep the request's data alive in a cycle.
                del future

    def _leave(self, task: asyncio.Task[Any]) -> None:
        del self._admitted[task]
        _collector.resume()


_lanes: defaultdict[str, _Lane] = defaultdict(_Lane)


async def run_heavy(work: Callable[[], _Result], lane: str | None = None) -> _Result:
    """For anything that may take more than a millisecond or two. By default, each route has its own lane."""
    lane = lane or getattr(current_request.get({}).get("route"), "path", "")
    return await asyncio.wrap_future(_lanes[str(lane)].submit(work))


@contextmanager
def favouring_light_requests() -> Iterator[None]:
    """Let the event loop take the GIL back sooner, and spare the collector all that start-up has built."""
    interval, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(_OBJECTS_IN_FLIGHT)
    gc.freeze()
    gc.enable()
    try:
        yield
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)
        sys.setswitchinterval(interval)
