"""A worker's start, its upkeep and its end."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, closing, suppress

from impact_risk.service.access.guard import Guard
from impact_risk.service.audit.trail import AuditTrail
from impact_risk.service.database.channels import Channel
from impact_risk.service.database.connections import Database, flush_sqlite
from impact_risk.service.errors import DatabaseUnavailable
from impact_risk.service.limits import BodyLimit, RateLimit
from impact_risk.service.logs import RequestLog
from impact_risk.service.metrics import Metrics
from impact_risk.service.registry import Registry
from impact_risk.service.settings import Settings
from impact_risk.service.state import Service
from impact_risk.service.workload import favouring_light_requests

_QUICK_COMMIT_SECONDS = 0.001
_log = logging.getLogger(__name__)


@asynccontextmanager
async def running(settings: Settings, registry: Registry) -> AsyncIterator[Service]:
    database = Database(settings)
    with ExitStack() as stack:

        def channel(name: str, pause_seconds: float = 0) -> Channel:
            return stack.enter_context(closing(Channel(database, name, pause_seconds)))

        def every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
            stack.callback(asyncio.create_task(_repeat(seconds, chore)).cancel)

        commits_quickly = database.file and not settings.sqlite_sync_every_commit
        records = channel("audit records", _QUICK_COMMIT_SECONDS if commits_quickly else 0)
        service = Service(
            settings=settings,
            registry=registry,
            guard=Guard(settings, channel("credentials")),
            rate_limit=RateLimit(settings.rate_limit),
            body_limit=BodyLimit(settings),
            audit=AuditTrail(records, settings.audit_inputs) if settings.audit else None,
            audit_reader=channel("audit queries"),
            metrics=Metrics(registry),
            request_log=RequestLog() if settings.log_requests else None,
        )
        registry.load()
        # A worker that starts while the database is down answers 503 until it is back.
        with suppress(DatabaseUnavailable):
            await service.guard.keyring.read()

        every(0.5, service.guard.keyring.read)
        every(1, lambda: asyncio.to_thread(registry.load))
        every(10, service.rate_limit.forget_idle_clients)
        if database.file:
            disk = channel("flushing")
            every(1, lambda: disk.run(flush_sqlite))
        stack.callback(service.metrics.tally)
        if service.request_log:
            stack.callback(service.request_log.flush)
        with favouring_light_requests():
            yield service


async def _repeat(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
        except DatabaseUnavailable:
            pass  # Its channel has logged why.
        except Exception:
            _log.exception("Upkeep failed, and will be tried again.")
