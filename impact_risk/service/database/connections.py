"""Connections to SQLite or PostgreSQL. Each statement commits by itself."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from impact_risk.service.database.schema import migrate
from impact_risk.service.errors import BadSetUp, DatabaseUnavailable
from impact_risk.service.settings import Settings

PATIENCE_SECONDS = 5
# Without these, a server that has vanished holds a connection for many minutes.
_POSTGRESQL_TIMEOUTS = {
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
}


class Database:
    def __init__(self, settings: Settings) -> None:
        try:
            url = make_url(settings.database_url)
        except (ArgumentError, ValueError):
            raise BadSetUp("IMPACT_DATABASE_URL: it is not a valid URL.") from None
        self.file = Path(url.database or "") if url.drivername == "sqlite" else None
        if not self.file:
            url = url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_TIMEOUTS, **url.query})
        self._engine = create_engine(
            url, poolclass=NullPool, isolation_level="AUTOCOMMIT", hide_parameters=True
        )
        self._synchronous = "FULL" if settings.sqlite_sync_every_commit else "NORMAL"
        self._opened: os.stat_result | None = None

    def require_same_file(self) -> None:
        """SQLite goes on committing to a file that has been deleted or replaced, and all of that is lost."""
        if (
            self.file
            and self._opened
            and not (self.file.exists() and os.path.samestat(self.file.stat(), self._opened))
        ):
            raise BadSetUp(f"{self.file} was deleted or replaced while in use. Restart the service.")

    def connect(self) -> Connection:
        """A new connection, with the tables in place."""
        if self.file and not self.file.exists():
            self.file.parent.mkdir(parents=True, exist_ok=True)
            self.file.touch(0o600)
        connection = self._engine.connect()
        try:
            if self.file:
                self._opened = self._opened or self.file.stat()
                self._set_up_sqlite(connection)
            else:
                connection.exec_driver_sql(f"SET statement_timeout = '{PATIENCE_SECONDS}s'")
            migrate(connection)
        except BaseException:
            connection.invalidate()
            raise
        return connection

    @contextmanager
    def for_command(self) -> Iterator[Connection]:
        """A connection whose failures are put to the operator in one line."""
        try:
            with self.connect() as connection:
                yield connection
        except DBAPIError as error:
            name = f"The database {self.file}" if self.file else "The database"
            raise DatabaseUnavailable(f"{name} cannot be used: {reason_for(error)}") from None

    def _set_up_sqlite(self, connection: Connection) -> None:
        # Changing the journal mode does not wait for another process's lock, as other statements do.
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
                break
            except DBAPIError as error:
                busy = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
        # A commit that checkpoints waits for the disk, so that is left to `flush_sqlite` where possible.
        for pragma in (
            f"synchronous = {self._synchronous}",
            "wal_autocheckpoint = 16000",
            "secure_delete = ON",
        ):
            connection.exec_driver_sql(f"PRAGMA {pragma}").close()


def flush_sqlite(connection: Connection) -> None:
    """Put committed records on the disk itself, without holding up writers."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").close()


def reason_for(error: Exception) -> str:
    """Only the first line: PostgreSQL quotes the offending row on the next."""
    if isinstance(error, TimeoutError):
        return "it gave no answer in time"
    if isinstance(error, DBAPIError):
        return str(error.orig).partition("\n")[0]
    return str(error) if isinstance(error, OSError | BadSetUp) else type(error).__name__
