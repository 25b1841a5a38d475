"""The one middleware. In: credentials, rate and size. Out: the audit record, metrics and the log line."""

import logging
import time
from collections.abc import Mapping

from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from impact_risk.schemas.errors import ImpactError
from impact_risk.service import workload
from impact_risk.service.access.rules import scope_needed
from impact_risk.service.errors import DatabaseUnavailable, Forbidden, InternalError
from impact_risk.service.problems import problem_response
from impact_risk.service.request_ids import new_request_id
from impact_risk.service.routing import DirectRoute
from impact_risk.service.state import Exchange, Service, route_path

_CLIENT_LEFT = 499
_log = logging.getLogger(__name__)


class Gate:
    def __init__(self, app: ASGIApp, routes: Mapping[str, APIRoute]) -> None:
        self._app, self._routes = app, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, microseconds = time.perf_counter(), time.time_ns() // 1000
        service: Service = scope["state"]["service"]
        exchange = scope["exchange"] = Exchange(new_request_id(microseconds), microseconds)
        path = route_path(scope)
        needed = scope_needed(path)
        workload.current_request.set(scope)
        status, withheld = 0, False
        body: bytes | None = None

        async def receive_read_body() -> Message:
            nonlocal body
            if body is None:
                return await receive()
            message, body = {"type": "http.request", "body": body}, None
            return message

        async def send_identified(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", exchange.request_id.encode())]
                if needed and scope["method"] == "GET":
                    message["headers"].append((b"cache-control", b"no-store"))
            await send(message)

        async def send_once_recorded(message: Message) -> None:
            nonlocal withheld
            if not status and exchange.answered and service.audit and message["status"] < 300:
                try:
                    await service.audit.record(exchange, exchange.answered, self._endpoint(scope, path))
                except DatabaseUnavailable as error:
                    withheld = True
                    await _refuse(scope, send_identified, error)
            if not withheld:
                await send_identified(message)

        try:
            if needed:
                headers = dict(scope["headers"])
                exchange.client, scopes = await service.guard.identify(scope, path, headers)
                if needed not in scopes:
                    raise Forbidden(f"This needs credentials with the {needed} scope.")
                service.rate_limit.charge(exchange.client)
                body = await service.body_limit.read(exchange, path, headers, receive)
            app, route = self._app, self._routes.get(path)
            if type(route) is DirectRoute and scope["method"] == "POST" and body is not None:
                scope["route"] = route
                app, body = await route.respond(Request(scope), body), None
            await app(scope, receive_read_body, send_once_recorded)
        except ClientDisconnect:
            pass
        except Exception as error:
            if not isinstance(error, ImpactError):
                _log.exception("The request failed.", extra={"request_id": exchange.request_id})
                error = InternalError("Report this request_id.")
            if not status:
                await _refuse(scope, send_identified, error)
        finally:
            service.body_limit.release(exchange)
            endpoint, status = self._endpoint(scope, path), status or _CLIENT_LEFT
            seconds = time.perf_counter() - started
            service.metrics.count(exchange, endpoint, status, seconds)
            if service.request_log and (needed or status >= 400):
                service.request_log.add(exchange, scope["method"], endpoint, status, seconds)
            # An idle connection keeps its last scope, which must not keep a batch.
            exchange.answered = None

    def _endpoint(self, scope: Scope, path: str) -> str:
        """The route's own name for the path, in which a caller may have put anything."""
        return path if path in self._routes else getattr(scope.get("route"), "path", "other")


async def _refuse(scope: Scope, send: Send, error: ImpactError) -> None:
    request = Request(scope)
    await problem_response(request, error)(scope, request.receive, send)
