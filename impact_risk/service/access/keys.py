"""API keys. Each is 256 random bits, which nobody can guess, so a plain hash is enough to store it."""

import asyncio
import re
import secrets
import time
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, insert, select, update
from sqlalchemy.exc import IntegrityError

from impact_risk.schemas.errors import quote
from impact_risk.service.access.callers import Caller, digest
from impact_risk.service.database.channels import Channel
from impact_risk.service.database.tables import api_keys
from impact_risk.service.errors import BadSetUp

KEY_PREFIX = "impact_"
_TRUSTED_SECONDS = 5
"""For how long the keys are believed without another look at the database."""
_SECONDS_BETWEEN_LOOKS = 0.05


def create_key(connection: Connection, name: str, scopes: Collection[str]) -> str:
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
        raise BadSetUp("A key's name is up to 64 letters, digits, dots, hyphens and underscores.")
    key = KEY_PREFIX + secrets.token_hex(32)
    row = {"name": name, "digest": digest(key), "scopes": " ".join(sorted(set(scopes)))}
    try:
        connection.execute(insert(api_keys).values(**row, created=datetime.now(UTC)))
    except IntegrityError:
        raise BadSetUp(f"The name {name} is taken. It stays with its key, even a revoked one.") from None
    return key


def list_keys(connection: Connection) -> Sequence[Row[Any]]:
    return connection.execute(select(api_keys).order_by(api_keys.c.created)).all()


def revoke_key(connection: Connection, name: str) -> None:
    """The row stays, and with it the fact that this service takes credentials."""
    if name not in (key.name for key in list_keys(connection)):
        raise BadSetUp(f"There is no key {quote(name)}. `impact keys list` names them.")
    active = (api_keys.c.name == name) & api_keys.c.revoked.is_(None)
    connection.execute(update(api_keys).where(active).values(revoked=datetime.now(UTC)))


class Keyring:
    """A worker's copy of the keys."""

    def __init__(self, channel: Channel) -> None:
        self.ever_held_a_key = False
        self._channel = channel
        self._callers: dict[str, Caller] = {}
        self._read_at = -float("inf")
        self._reading: asyncio.Task[None] | None = None

    @property
    def is_current(self) -> bool:
        return time.monotonic() - self._read_at < _TRUSTED_SECONDS

    def find(self, key: str) -> Caller | None:
        return self._callers.get(digest(key))

    async def read(self) -> None:
        started = time.monotonic()
        try:
            keys = await self._channel.run(list_keys)
        except Exception:
            self._read_at = -float("inf")
            raise
        self._callers = {
            key.digest: Caller(f"key:{key.name}", frozenset(key.scopes.split()))
            for key in keys
            if not key.revoked
        }
        self.ever_held_a_key |= bool(keys)
        self._read_at = started

    async def catch_up(self) -> None:
        """Read the keys for a request. Callers share a reading, so wrong keys cannot flood the database."""
        if self._reading is None:
            self._reading = asyncio.create_task(self._read_soon())
        await asyncio.shield(self._reading)

    async def _read_soon(self) -> None:
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        self._reading = None
        await self.read()
