from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.peers.explainers import PeerModel

app, model = FastAPI(), PeerModel()


class Body(BaseModel):
    model: str
    inputs: dict[str, Any]


class Patient(BaseModel):
    id: str
    inputs: dict[str, Any]


class Batch(BaseModel):
    model: str
    patients: list[Patient]


@app.post("/nothing")
async def nothing(body: Body) -> dict[str, Any]:
    return {}


# On the event loop: with one worker, that beats FastAPI's thread pool.
@app.post("/{job}")
async def answer(job: str, body: Body) -> dict[str, Any]:
    return model.answer(job, model.row(body.inputs))


@app.post("/{job}/batch")
async def answer_batch(job: str, body: Batch) -> dict[str, Any]:
    ids, rows = [each.id for each in body.patients], [model.row(each.inputs) for each in body.patients]
    return {"results": model.answer_batch(job, ids, rows)}
