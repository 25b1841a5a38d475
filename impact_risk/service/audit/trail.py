"""Writing the audit trail. Requests that arrive during one commit share the next."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, count, islice
from typing import Any

import orjson
from sqlalchemy import Connection

from impact_risk.schemas.inputs import InputSpec
from impact_risk.scoring.records import Reading
from impact_risk.service.database.channels import Channel
from impact_risk.service.database.tables import predictions
from impact_risk.service.errors import DatabaseUnavailable
from impact_risk.service.request_ids import time_of
from impact_risk.service.state import Answered, Exchange

_Row = tuple[Any, ...]
_ROWS_A_STATEMENT = 128
_ROWS_A_TURN = 4 * _ROWS_A_STATEMENT
"""A batch is committed in turns, so that single predictions get in between."""
_TURNS_TO_A_RECORD = 2
"""Of the event loop, for a request that has just arrived. Letting it join saves a commit."""


@dataclass(slots=True)
class _Group:
    rows: list[_Row] = field(default_factory=list)
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    committed: bool = False


class AuditTrail:
    def __init__(self, channel: Channel, keep_inputs: bool) -> None:
        self._channel, self._keep_inputs = channel, keep_inputs
        self._next = _Group()
        self._writer: asyncio.Task[None] | None = None

    async def record(self, exchange: Exchange, answered: Answered, endpoint: str) -> None:
        """Returns once every answered patient's record is committed."""
        rows = self._rows(exchange, answered, endpoint)
        for _ in range(0, len(answered.answers), _ROWS_A_TURN):
            group = self._next
            group.rows += islice(rows, _ROWS_A_TURN)
            self._writer = self._writer or asyncio.create_task(self._write())
            await group.settled.wait()
            if not group.committed:
                raise DatabaseUnavailable("No answer is given that cannot be recorded. Try again shortly.")

    def _rows(self, exchange: Exchange, answered: Answered, endpoint: str) -> Iterator[_Row]:
        """In the order of the table's columns."""
        model, answers, all_readings, refused = answered
        time = time_of(exchange.microseconds).isoformat(" ", "microseconds")
        positions = count()
        for answer, readings in zip(answers, all_readings, strict=True):
            while (position := next(positions)) in refused:
                pass
            yield (
                exchange.request_id,
                position,
                time,
                exchange.client,
                endpoint,
                model.name,
                model.version,
                answer["horizon_years"],
                answer["risk"],
                _inputs_json(model.inputs, readings) if self._keep_inputs else None,
            )

    async def _write(self) -> None:
        while self._next.rows:
            for _ in range(_TURNS_TO_A_RECORD):
                await asyncio.sleep(0)
            group, self._next = self._next, _Group()
            with suppress(DatabaseUnavailable):
                await self._channel.run(partial(_insert, group.rows))
                group.committed = True
            group.settled.set()
        self._writer = None


def _insert(rows: list[_Row], connection: Connection) -> None:
    # Many rows to a statement: the driver's `executemany` would wait for the GIL after every row.
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        statement = _insert_statement(len(some), connection.dialect.paramstyle)
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(some)))


@cache
def _insert_statement(rows: int, paramstyle: str) -> str:
    columns = predictions.columns.keys()
    row = f"({','.join(['?' if paramstyle == 'qmark' else '%s'] * len(columns))})"
    values = ",".join([row] * rows)
    return f"INSERT INTO {predictions.name} ({','.join(columns)}) VALUES {values} ON CONFLICT DO NOTHING"


def _inputs_json(specs: Sequence[InputSpec], readings: list[Reading]) -> str:
    """The known inputs, as a request would give them."""
    inputs = {
        spec.name: {"value": shown, "unit": unit.code} if unit and spec.type == "quantity" else shown
        for spec, (_, shown, unit) in zip(specs, readings, strict=True)
        if shown is not None
    }
    return orjson.dumps(inputs).decode()
