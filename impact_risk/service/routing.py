"""Routes that FastAPI documents as usual, and that run without its per-request machinery."""

from collections.abc import Callable, Coroutine
from functools import cached_property
from typing import Any, get_type_hints

from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

from impact_risk.service.bodies import JsonResponse, read_body


class DirectRoute(APIRoute):
    """For `async def endpoint(request, body)`, which returns a dict or a `Response`.

    Solving dependencies and re-validating the response would cost more than an explanation does, so neither
    happens here. Tests hold the responses to their schemas instead.
    """

    @cached_property
    def _schema(self) -> type[BaseModel]:
        schema: type[BaseModel] = get_type_hints(self.endpoint)["body"]
        return schema

    async def respond(self, request: Request, body: bytes) -> Response:
        """Where the gate knows the path, it calls this itself, and spares the request FastAPI's routing."""
        result = await self.endpoint(request, await read_body(body, self._schema))
        return result if isinstance(result, Response) else JsonResponse(result)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle(request: Request) -> Response:
            return await self.respond(request, await request.body())

        return handle
