"""Many patients in, and a result for each out."""

import asyncio
import ctypes
import gc
from collections import deque
from collections.abc import AsyncIterator
from itertools import islice
from typing import Any

import numpy as np
import orjson
from pydantic import ConfigDict, TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from impact_risk.schemas.batch import (
    FEWEST_SAMPLES_COUNTED,
    MAX_BATCH_LIME_SAMPLES,
    MAX_PATIENTS,
    Patient,
    PatientId,
)
from impact_risk.schemas.errors import Fault, refusal
from impact_risk.schemas.requests import LimeOptions, ScoreOptions
from impact_risk.scoring.answers import Answer, Job
from impact_risk.scoring.cohort_consistency import summarise
from impact_risk.service.bodies import fault_of
from impact_risk.service.predictions.core import AnswerSlice, Records, answer_patients
from impact_risk.service.state import exchange_of

_SLICE_PATIENTS = 128
_GIVE_BACK_SECONDS = 1
_MOST_FAULTS = 10
_BAD_ID = Fault(
    "id", "invalid_value", "id must be text of up to 256 characters, or a whole number below 2^53."
)
_NOT_AN_OBJECT = Fault("patient", "wrong_type", 'A patient must be an object: {"id": …, "inputs": {…}}.')
_check_id = TypeAdapter(PatientId, config=ConfigDict(strict=True)).validator.validate_python


async def answer_batch(
    request: Request, job: Job, options: ScoreOptions, patients: list[Any], with_summary: bool = False
) -> Response:
    """Empties `patients`, so that the response grows into the memory that they leave."""
    _check_size(options, count := len(patients))

    def render(answer_slice: AnswerSlice) -> deque[bytes]:
        pieces: deque[bytes] = deque()
        answered, summary = 0, _Summary() if with_summary else None
        while patients:
            results, answers = _results(patients[:_SLICE_PATIENTS], answer_slice)
            del patients[:_SLICE_PATIENTS]
            pieces.append(orjson.dumps(results)[1:-1] + (b"," if patients else b""))
            answered += len(answers)
            if summary:
                summary.add(answers)
        head = {
            "request_id": exchange_of(request).request_id,
            "answered": answered,
            "refused": count - answered,
            **({"summary": summary.result()} if summary else {}),
        }
        return deque([orjson.dumps(head)[:-1] + b',"results":[', *pieces, b"]}"])

    pieces = await answer_patients(request, job, options, count, render)
    if count <= _SLICE_PATIENTS:
        return Response(b"".join(pieces), media_type="application/json")
    length = {"content-length": str(sum(map(len, pieces)))}
    return StreamingResponse(_draining(pieces), headers=length, media_type="application/json")


async def _draining(pieces: deque[bytes]) -> AsyncIterator[bytes]:
    try:
        while pieces:
            yield pieces.popleft()
    finally:
        asyncio.get_running_loop().call_later(_GIVE_BACK_SECONDS, _give_memory_back)


def _give_memory_back() -> None:
    """Python's free lists, which a collection clears, and glibc each keep tens of megabytes after a batch."""
    if gc.isenabled():  # It is off while heavy work goes on, which needs that memory.
        gc.collect()
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)


def _results(patients: list[Any], answer_slice: AnswerSlice) -> tuple[list[Answer], list[Answer]]:
    """A result for each patient, and the answers among them."""
    checked = [_id_and_faults(patient) for patient in patients]
    malformed = {position: faults for position, (_, faults) in enumerate(checked) if faults}
    records: Records = [{} if at in malformed else patient["inputs"] for at, patient in enumerate(patients)]
    _, answers, _, faults = answer_slice(records, malformed)
    each = iter(answers)
    results = [
        {"id": own_id, **(_error(faults[position]) if position in faults else next(each))}
        for position, (own_id, _) in enumerate(checked)
    ]
    return results, answers


class _Summary:
    """The cohort's summary, from its consistency reports."""

    def __init__(self) -> None:
        self._agreements: list[float] = []
        self._columns = {key: [np.empty(0)] for key in ("shap", "shap_rank", "rank_difference")}

    def add(self, answers: list[Answer]) -> None:
        self._agreements += [answer["sign_agreement"] for answer in answers]
        inputs = [each for answer in answers for each in answer["inputs"]]
        for key, parts in self._columns.items():
            parts.append(np.array([each[key] for each in inputs], float))

    def result(self) -> Answer:
        return summarise(
            np.array(self._agreements), *map(np.concatenate, self._columns.values())
        ).model_dump()


def _check_size(options: ScoreOptions, patients: int) -> None:
    if patients > MAX_PATIENTS:
        message = f"A batch takes {MAX_PATIENTS:,} patients, and this has {patients:,}. Split it."
        raise refusal([Fault("patients", "too_many_patients", message)])
    if isinstance(options, LimeOptions) and options.method == "sampled":
        most = MAX_BATCH_LIME_SAMPLES // max(options.num_samples, FEWEST_SAMPLES_COUNTED)
        if patients > most:
            message = (
                f"Sampled LIME takes {most:,} patients a batch at {options.num_samples:,} samples each. "
                "Send fewer, or use the exact method."
            )
            raise refusal([Fault("patients", "too_many_samples", message)])


def _id_and_faults(patient: Any) -> tuple[Any, list[Fault]]:
    if type(patient) is not dict:
        return None, [_NOT_AN_OBJECT]
    if type(patient.get("inputs")) is dict and len(patient) == 1 + ("id" in patient):
        try:
            return _check_id(patient.get("id")), []
        except ValidationError:
            return None, [_BAD_ID]
    # The inputs are the model's to check, and a few stray keys are enough to name.
    outline = dict(islice(patient.items(), _MOST_FAULTS))
    outline |= {key: patient[key] for key in Patient.model_fields if key in patient}
    if type(outline.get("inputs")) is dict:
        outline["inputs"] = {}
    try:
        return Patient.model_validate(outline).id, []
    except ValidationError as error:
        faults = [_BAD_ID if each["loc"][0] == "id" else fault_of(each, Patient) for each in error.errors()]
        return None if _BAD_ID in faults else patient.get("id"), list(dict.fromkeys(faults))


def _error(faults: list[Fault]) -> Answer:
    error = refusal(faults)
    described = {"title": error.title, "status": error.status, "detail": error.detail, "code": error.code}
    return {"error": {**described, "errors": [fault._asdict() for fault in faults]}}
