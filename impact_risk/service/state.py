"""What the whole service shares, and what is known of one request."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from starlette.requests import Request
    from starlette.types import Scope

    from impact_risk.schemas.errors import Fault
    from impact_risk.scoring.answers import Answer
    from impact_risk.scoring.model import Model
    from impact_risk.scoring.records import Reading
    from impact_risk.service.access.guard import Guard
    from impact_risk.service.audit.trail import AuditTrail
    from impact_risk.service.database.channels import Channel
    from impact_risk.service.limits import BodyLimit, RateLimit
    from impact_risk.service.logs import RequestLog
    from impact_risk.service.metrics import Metrics
    from impact_risk.service.registry import Registry
    from impact_risk.service.settings import Settings


@dataclass(frozen=True, slots=True)
class Service:
    settings: Settings
    registry: Registry
    guard: Guard
    rate_limit: RateLimit
    body_limit: BodyLimit
    audit: AuditTrail | None
    audit_reader: Channel
    metrics: Metrics
    request_log: RequestLog | None


class Answered(NamedTuple):
    model: Model
    answers: list[Answer]
    readings: list[list[Reading]]
    """One for each answer."""
    faults: dict[int, list[Fault]]
    """Of those who got none, by position among all the patients."""


@dataclass(slots=True)
class Exchange:
    request_id: str
    microseconds: int
    """When the request arrived, since 1970."""
    client: str = ""
    held_bytes: int = 0
    """Its share of the worker's allowance for large bodies."""
    answered: Answered | None = None
    refusal_codes: list[str] = field(default_factory=list)


def service_of(request: Request) -> Service:
    service: Service = request.scope["state"]["service"]
    return service


def exchange_of(request: Request) -> Exchange:
    exchange: Exchange = request.scope["exchange"]
    return exchange


def route_path(scope: Scope) -> str:
    """The path as the routes see it, without a proxy's prefix."""
    path: str = scope["path"].removeprefix(scope.get("root_path", ""))
    return path
