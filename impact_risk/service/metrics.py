"""Prometheus metrics. Every label is the service's own word, so a caller can add no series."""

import asyncio
import os
from collections import Counter as Tally
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import Any

from fastapi import APIRouter, Request
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.responses import Response

from impact_risk.scoring.model import Model
from impact_risk.service.registry import Registry
from impact_risk.service.state import Exchange, service_of
from impact_risk.service.workload import run_heavy

router = APIRouter(tags=["health"])
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_TALLY_SECONDS = 0.05


class Metrics:
    def __init__(self, registry: Registry) -> None:
        self._exposed = CollectorRegistry()
        self._exposed.register(_ServedModels(registry))
        # With several workers, each counts into files in this folder, and any of them adds the files up.
        self._shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        if self._shared:
            MultiProcessCollector(self._exposed)  # type: ignore[no-untyped-call]

        def declare(kind: Any, name: str, text: str, labels: str, **options: Any) -> Any:
            own = None if self._shared else self._exposed
            return cache(kind(f"impact_{name}", text, labels.split(), registry=own, **options).labels)

        served = "endpoint model version"
        self._requests = declare(Counter, "requests", "Requests.", f"{served} status")
        self._seconds = declare(Histogram, "request_seconds", "Time to answer.", served, buckets=_BUCKETS)
        self._predictions = declare(Counter, "predictions", "Patients answered.", served)
        self._refusals = declare(Counter, "refusals", "Requests and batch rows refused.", "endpoint code")
        self._missing = declare(
            Counter, "missing_inputs", "Patients answered without this input.", "model version input"
        )
        self._untallied: dict[tuple[str, Model], list[list[str]]] = {}

    def count(self, exchange: Exchange, endpoint: str, status: int, seconds: float) -> None:
        name = version = ""
        if exchange.answered:
            model, answers, _, refused_rows = exchange.answered
            name, version = model.name, model.version
            if status < 300:
                if not self._untallied:
                    asyncio.get_running_loop().call_later(_TALLY_SECONDS, self.tally)
                self._untallied.setdefault((endpoint, model), []).extend([a["missing"] for a in answers])
                if refused_rows and not exchange.refusal_codes:
                    rows = ({fault.code for fault in faults} for faults in refused_rows.values())
                    for code, refused in Tally(chain.from_iterable(rows)).items():
                        self._refusals(endpoint, code).inc(refused)
        for code in set(exchange.refusal_codes):
            self._refusals(endpoint, code).inc()
        self._requests(endpoint, name, version, status).inc()
        self._seconds(endpoint, name, version).observe(seconds)

    def tally(self) -> None:
        """Count missing inputs many requests at a time: a request can lack dozens."""
        untallied, self._untallied = self._untallied, {}
        for (endpoint, model), patients in untallied.items():
            self._predictions(endpoint, model.name, model.version).inc(len(patients))
            missing = Tally(chain.from_iterable(patients))
            for name in model.input_names:
                self._missing(model.name, model.version, name).inc(missing[name])

    async def expose(self) -> bytes:
        self.tally()
        if self._shared:
            await asyncio.sleep(2 * _TALLY_SECONDS)  # For the other workers' tallies.
        return await run_heavy(lambda: generate_latest(self._exposed))


class _ServedModels(Collector):
    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def collect(self) -> Iterator[GaugeMetricFamily]:
        served = GaugeMetricFamily("impact_model_info", "The current versions.", labels=["model", "version"])
        for model in self._registry.current.values():
            served.add_metric([model.name, model.version], 1)
        damaged = GaugeMetricFamily(
            "impact_model_damaged", "The promoted version cannot be loaded.", labels=["model"]
        )
        for name in self._registry.damaged:
            damaged.add_metric([name], 1)
        yield from (served, damaged)


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
    summary="Prometheus metrics",
)
async def metrics(request: Request) -> Response:
    """The totals of all of this replica's workers. It needs the `metrics` scope."""
    text = await service_of(request).metrics.expose()
    return Response(text, media_type="text/plain; version=0.0.4")
