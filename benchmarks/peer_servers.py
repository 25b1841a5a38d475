"""Requests a second of FastAPI, MLServer and BentoML, each with one worker."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import httpx

from benchmarks.environments import programs
from benchmarks.load import drive, server
from benchmarks.patients import as_inputs
from benchmarks.workload import Workload
from tests.servers import free_port

JOBS = ("score", "shap", "lime", "consistency")
Request = Callable[[str, int], tuple[str, Any]]
"""The path and body that ask a job of one patient."""


def fastapi_command(port: int) -> list[object]:
    uvicorn = programs("libraries") / "uvicorn"
    return [uvicorn, "benchmarks.peers.fastapi_server:app", "--no-access-log", "--port", port]


def peer_rates(work: Workload, seconds: int) -> dict[str, dict[str, float]]:
    inputs = [as_inputs(work.model, row) for row in work.patients]
    rows = [[None if math.isnan(value) else value for value in row] for row in work.patients.tolist()]
    port = free_port()

    def rates(
        command: Sequence[object], ready: str, request: Request, jobs: Sequence[str] = JOBS
    ) -> dict[str, float]:
        env = work.environment | {
            "BENTOML_DO_NOT_TRACK": "true",
            "BENTOML_HOME": str(work.folder / "bentoml"),
        }
        with server(command, port, ready, env) as running:
            return {job: _rate(work, running.url, job, request, seconds) for job in jobs}

    bentoml = [
        programs("bentoml") / "bentoml",
        "serve",
        "benchmarks.peers.bentoml_server:Risk",
        "--host",
        "127.0.0.1",
    ]
    # In process, without metrics or logs: MLServer's fastest set-up for one worker.
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "parallel_workers": 0}
    (work.folder / "settings.json").write_text(
        json.dumps(settings | {"debug": False, "metrics_endpoint": None})
    )
    runtime = {"name": "risk", "implementation": "benchmarks.peers.mlserver_runtime.Risk"}
    (work.folder / "model-settings.json").write_text(json.dumps(runtime))

    def tensor(job: str, row: int) -> tuple[str, Any]:
        data = {"name": job, "shape": [len(rows[row])], "datatype": "FP32", "data": rows[row]}
        return "/v2/models/risk/infer", {"inputs": [data]}

    return {
        "FastAPI": rates(
            fastapi_command(port),
            "/openapi.json",
            lambda job, row: (f"/{job}", {"model": work.model.name, "inputs": inputs[row]}),
            (*JOBS, "nothing"),
        ),
        "MLServer": rates(
            [programs("mlserver") / "mlserver", "start", work.folder], "/v2/models/risk/ready", tensor
        ),
        "BentoML": rates(
            [*bentoml, "--port", port],
            "/readyz",
            lambda job, row: ("/answer", {"job": job, "inputs": inputs[row]}),
        ),
    }


def _rate(work: Workload, url: str, job: str, request: Request, seconds: int) -> float:
    path, body = request(job, 1)
    with httpx.Client(trust_env=False, timeout=120) as client:
        answer = client.post(url + path, json=body).raise_for_status().json()
    if job != "nothing":
        theirs = answer["outputs"][0]["data"][0] if "outputs" in answer else answer["risk"]
        ours = work.model.risks(work.model.forest.margin(work.patients[1:2]))[0, work.model.horizon()]
        assert math.isclose(theirs, ours, rel_tol=1e-4), f"{url} says {theirs}, and we say {ours}"
    bodies = [request(job, row)[1] for row in range(len(work.patients))]
    # A slow job needs no queue to keep the server busy, and one would spill into the next measurement.
    return drive(url + path, bodies, seconds, connections=64 if job in ("score", "nothing") else 3).rate
