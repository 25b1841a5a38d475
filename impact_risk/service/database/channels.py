"""The database as the event loop uses it."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from impact_risk.service.database.connections import PATIENCE_SECONDS, Database, is_busy, reason_for
from impact_risk.service.errors import DatabaseUnavailable

_Result = TypeVar("_Result")
_RETRY_SECONDS = 0.001
_log = logging.getLogger(__name__)


class Channel:
    """One connection on a thread of its own, so that one kind of work never waits for another."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name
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
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await asyncio.get_running_loop().run_in_executor(self._thread, self._run, work)

    def _run(self, work: Callable[[Connection], _Result]) -> _Result:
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


class DirectChannel(Channel):
    """For one caller's short writes to a database that `commits_at_once`. Passing the GIL to a thread and
    back costs more than such a write, so only connecting is done there."""

    _direct: Connection | None = None

    async def _carry_out(self, work: Callable[[Connection], _Result]) -> _Result:
        self._direct = self._direct or await super()._carry_out(_never_waiting)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return work(self._direct)
            except DBAPIError as error:
                if not is_busy(error) or time.monotonic() > deadline:
                    self._direct = None
                    self._thread.submit(self._disconnect)
                    raise
            await asyncio.sleep(_RETRY_SECONDS)


def _never_waiting(connection: Connection) -> Connection:
    connection.exec_driver_sql("PRAGMA busy_timeout = 0").close()
    return connection
