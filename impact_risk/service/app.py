from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from importlib.metadata import version
from typing import Any

import orjson
from fastapi import FastAPI
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response

from impact_risk.model_store.store import ModelStore
from impact_risk.service import health, metrics, openapi
from impact_risk.service.access.schemes import add_security
from impact_risk.service.audit import routes as audit
from impact_risk.service.features import ROUTERS
from impact_risk.service.gate import Gate
from impact_risk.service.lifetime import running
from impact_risk.service.problems import PROBLEM_RESPONSES, handle_errors
from impact_risk.service.registry import Registry
from impact_risk.service.settings import Settings, load_settings
from impact_risk.service.state import Service
from impact_risk.service.workload import run_heavy


def create_app(settings: Settings | None = None) -> FastAPI:
    settings = settings or load_settings()
    registry = Registry(ModelStore(settings.store))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        async with running(settings, registry) as service:
            yield {"service": service}

    app = FastAPIOffline(
        title="IMPACT risk",
        version=version("impact-risk"),
        lifespan=lifespan,
        redoc_url=None,
        responses=PROBLEM_RESPONSES,
        generate_unique_id_function=_operation_id,
        # Swagger UI would otherwise send the document's address to an outside validator.
        swagger_ui_parameters={"validatorUrl": None},
        # FastAPI's own telemetry would export query strings and exceptions' messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    _serve_document(app, settings, registry)
    routers = (*ROUTERS, audit.router, health.router, metrics.router)
    for router in routers:
        app.include_router(router)
    handle_errors(app)
    routes = {route.path: route for each in routers for route in each.routes if isinstance(route, APIRoute)}
    app.add_middleware(Gate, routes=routes)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "X-API-Key"],
            expose_headers=["X-Request-ID", "Retry-After"],
        )
    return app


def _serve_document(app: FastAPI, settings: Settings, registry: Registry) -> None:
    """Anyone may ask for the document, so it is built off the event loop, once for each set of versions."""

    def describe() -> dict[str, Any]:
        manifests = [model.manifest for model in registry.current.values()]
        return add_security(openapi.describe(app, manifests), settings)

    @lru_cache(1)
    def render(_versions: tuple[str, ...]) -> bytes:
        return orjson.dumps(describe())

    async def document(_: Request) -> Response:
        versions = tuple(model.version for model in registry.current.values())
        return Response(await run_heavy(lambda: render(versions), "document"), media_type="application/json")

    app.openapi = describe  # type: ignore[method-assign]
    app.router.routes[:] = [route for route in app.routes if getattr(route, "path", "") != "/openapi.json"]
    app.add_route("/openapi.json", document, include_in_schema=False)


def _operation_id(route: APIRoute) -> str:
    return route.name
