"""The database as the event loop uses it."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from impact_risk.service.database.connections import PATIENCE_SECONDS, Database, reason_for
from impact_risk.service.errors import DatabaseUnavailable

_Result = TypeVar("_Result")
_log = logging.getLogger(__name__)


class Channel:
    """One connection on a thread of its own, so that one kind of work never waits for another."""

    def __init__(self, database: Database, name: str, pause_seconds: float = 0) -> None:
        """For up to `pause_seconds` the event loop stands still, which for short work is quicker than taking
        turns with the thread at the GIL."""
        self._database, self._name, self._pause_seconds = database, name, pause_seconds
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=name)
        self._connection: Connection | None = None
        self._failing = False

    async def run(self, work: Callable[[Connection], _Result]) -> _Result:
        """`work` is tried again if the connection turns out to be dead, so it must be safe to repeat."""
        try:
            result = await self._carry_out(work)
        except Exception as error:
            if not self._failing:
                _log.error("The database cannot be used for %s: %s", self._name, reason_for(error))
            self._failing = True
            raise DatabaseUnavailable("The service's database is unavailable. Try again shortly.") from None
        if self._failing:
            _log.info("The database can be used for %s again.", self._name)
            self._failing = False
        return result

    def close(self) -> None:
        self._thread.submit(self._disconnect)
        self._thread.shutdown(wait=not self._failing)

    async def _carry_out(self, work: Callable[[Connection], _Result]) -> _Result:
        future = self._thread.submit(self._run, work)
        if self._pause_seconds and wait([future], self._pause_seconds).done:
            return future.result()
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await asyncio.wrap_future(future)

    def _run(self, work: Callable[[Connection], _Result]) -> _Result:
        self._database.require_same_file()
        reused = self._connection is not None
        try:
            self._connection = self._connection or self._database.connect()
            return work(self._connection)
        except DBAPIError as error:
            self._disconnect()
            if reused and error.connection_invalidated:
                return self._run(work)
            raise

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.invalidate()
            self._connection = None
