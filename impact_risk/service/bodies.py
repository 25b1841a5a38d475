"""JSON in and out."""

import codecs
from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

import jiter
import orjson
from pydantic import BaseModel, ValidationError
from starlette.responses import Response

from impact_risk.schemas.errors import Fault, MalformedBody, closest, quote, refusal, shorten
from impact_risk.service.errors import NestedTooDeeply
from impact_risk.service.large_json import MAX_VALUES, parse_in_pieces
from impact_risk.service.workload import run_heavy

_Body = TypeVar("_Body", bound=BaseModel)
_LIGHT_BODY_BYTES = 64 * 1024
_MOST_FAULTS = 50
_PARSERS_DEPTH = 200
_parse = partial(jiter.from_json, catch_duplicate_keys=True, cache_mode="keys")


class JsonResponse(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return orjson.dumps(content)


def parse_json(body: bytes) -> Any:
    """NaN gets through, to be refused by the name of its field. A repeated key does not."""
    body = body.removeprefix(codecs.BOM_UTF8)
    try:
        return _parse(body) if len(body) < MAX_VALUES else parse_in_pieces(body, _parse)
    except ValueError as error:
        if str(error).startswith("recursion limit"):
            raise NestedTooDeeply(f"A body may be nested up to {_PARSERS_DEPTH} levels deep.") from None
        raise MalformedBody(f"Send one JSON object, in UTF-8. The parser says: {str(error)[:200]}.") from None


async def read_body(body: bytes, schema: type[_Body]) -> _Body:
    if len(body) <= _LIGHT_BODY_BYTES:
        return _validate(body, schema)
    return await run_heavy(lambda: _validate(body, schema))


def _validate(body: bytes, schema: type[_Body]) -> _Body:
    fields = parse_json(body)
    if type(fields) is not dict:
        raise refusal([Fault("body", "wrong_type", "The body must be a JSON object.")])
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        errors = error.errors(include_url=False, include_input=False, include_context=False)
        raise refusal([fault_of(each, schema) for each in errors[:_MOST_FAULTS]]) from None


def fault_of(error: Mapping[str, Any], schema: type[BaseModel] | None = None) -> Fault:
    """One of Pydantic's errors, in our words."""
    field = ".".join(shorten(str(part)) for part in error["loc"])
    if error["type"] == "missing":
        return Fault(field, "required", f"{field} is required.")
    if error["type"] == "extra_forbidden":
        fields = list(schema.model_fields) if schema and len(error["loc"]) == 1 else []
        meant = closest(field, fields)
        fix = f"Did you mean {meant}?" if meant else f"The fields are: {', '.join(fields)}." if fields else ""
        return Fault(field, "unknown_field", f"{quote(field)} is not a field of this request. {fix}".strip())
    return Fault(field, "invalid_value", f"{field}: {error['msg']}.")
