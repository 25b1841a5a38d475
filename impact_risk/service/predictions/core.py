"""The one way from any transport to the scoring core. What passes here is noted on the exchange."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from starlette.requests import Request

from impact_risk.schemas.errors import Fault, ImpactError, refusal
from impact_risk.schemas.requests import ScoreOptions
from impact_risk.scoring.answers import Answer, Job
from impact_risk.scoring.model import Model
from impact_risk.service.predictions.pool import Pool
from impact_risk.service.registry import Registry
from impact_risk.service.state import Answered, exchange_of, service_of
from impact_risk.service.workload import run_heavy

Records = Sequence[Mapping[str, Any]]
Faults = Mapping[int, list[Fault]]
AnswerSlice = Callable[[Records, Faults], Answered]
"""Takes records, and those already refused. `Answered.faults` has all who get no answer."""

_Result = TypeVar("_Result")
_LIGHT_PATIENTS = 8
_pool: Pool[Mapping[str, Any], Answered] = Pool()
_log = logging.getLogger(__name__)


async def answer_patient(
    request: Request, job: Job, options: ScoreOptions, inputs: Mapping[str, Any]
) -> Answer:
    registry, exchange = service_of(request).registry, exchange_of(request)
    model = await registry.get(options.model, options.version)

    def answer_together(records: Records) -> dict[int, Answered]:
        try:
            _, answers, readings, faults = _answer(registry, model, job, options, records)
        except Exception as error:
            if not isinstance(error, ImpactError):
                _log.exception("Requests failed together, and will each be tried alone.")
            return {}
        rows = (row for row in range(len(records)) if row not in faults)
        return {
            row: Answered(model, [answer], [own], {})
            for row, answer, own in zip(rows, answers, readings, strict=True)
        }

    def answer_alone() -> Answered:
        if faults := _option_faults(model, options):
            raise refusal(faults + model.reader.read([inputs], registry.input_names).faults.get(0, []))
        return _answer(registry, model, job, options, [inputs])

    if _is_heavy(options, 1):
        answered = await run_heavy(answer_alone)
    else:
        question = (model, job, *{**vars(options), "inputs": None}.values())
        # A refusal is worked out alone too, as its hints draw on an allowance that a batch shares.
        answered = await _pool.share(question, inputs, answer_together) or answer_alone()
    exchange.answered = answered
    if answered.faults:
        raise refusal(answered.faults[0])
    return {"request_id": exchange.request_id, **answered.answers[0]}


async def answer_patients(
    request: Request, job: Job, options: ScoreOptions, count: int, use: Callable[[AnswerSlice], _Result]
) -> _Result:
    """`use` asks for its `count` patients a slice at a time, so that few whole answers exist at once."""
    service = service_of(request)
    model = await service.registry.get(options.model, options.version)
    if faults := _option_faults(model, options):
        raise refusal(faults)
    noted, keep_inputs = Answered(model, [], [], {}), service.settings.audit_inputs

    def answer_slice(records: Records, refused: Faults) -> Answered:
        _, answers, readings, faults = answered = _answer(
            service.registry, model, job, options, records, refused
        )
        earlier = len(noted.answers) + len(noted.faults)
        noted.faults.update({earlier + row: each for row, each in faults.items()})
        noted.readings.extend(readings if keep_inputs else [[]] * len(answers))
        noted.answers.extend(map(_noted, answers))
        return answered

    result = await run_heavy(lambda: use(answer_slice)) if _is_heavy(options, count) else use(answer_slice)
    exchange_of(request).answered = noted
    return result


def _answer(
    registry: Registry,
    model: Model,
    job: Job,
    options: ScoreOptions,
    records: Records,
    refused: Faults | None = None,
) -> Answered:
    patients = model.reader.read(records, registry.input_names, refused)
    return Answered(model, job(model, patients, options), patients.readings, patients.faults)


def _noted(answer: Answer) -> Answer:
    """What the audit trail and the metrics read."""
    return {"horizon_years": answer["horizon_years"], "risk": answer["risk"], "missing": answer["missing"]}


def _option_faults(model: Model, options: ScoreOptions) -> list[Fault]:
    return model.option_faults(options.horizon_years, vars(options).get("reference", "population"))


def _is_heavy(options: ScoreOptions, patients: int) -> bool:
    return patients > _LIGHT_PATIENTS or vars(options).get("method") == "sampled"
