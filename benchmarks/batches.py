"""The batch endpoints, beside FastAPI with XGBoost."""

import json
from collections.abc import Iterator

import httpx
from numpy.testing import assert_allclose

from benchmarks.load import server
from benchmarks.measure import duration, median_seconds, print_table, ratio
from benchmarks.patients import as_batch
from benchmarks.peer_servers import fastapi_command
from benchmarks.service import LIKE_THE_PEERS, PATHS, our_server
from benchmarks.workload import workload
from tests.servers import free_port

BATCH_SIZES = (100, 10_000)


def run(name: str, seed: int) -> None:
    command = fastapi_command(port := free_port())
    with (
        workload(name, max(BATCH_SIZES), seed) as work,
        server(command, port, "/openapi.json", work.environment) as peer,
        our_server(LIKE_THE_PEERS, False) as (ours, _),
    ):
        bodies = {
            size: json.dumps(as_batch(work.model, work.patients[:size])).encode() for size in BATCH_SIZES
        }
        print_table(
            f"Batches: `{name}`, no audit trail",
            ("endpoint", "patients", "ours", "FastAPI, XGBoost", "ratio (target)"),
            _rows(ours.url, peer.url, bodies),
        )


def _rows(our_url: str, peer_url: str, bodies: dict[int, bytes]) -> Iterator[tuple[str, ...]]:
    for job in ("score", "shap"):
        path = f"{PATHS[job]}/batch"
        for size, body in bodies.items():
            own, our_risks = _timed(our_url + path, body)
            peers, their_risks = _timed(f"{peer_url}/{job}/batch", body)
            assert_allclose(our_risks, their_risks, rtol=1e-4)
            yield f"`{path}`", f"{size:,}", duration(own), duration(peers), ratio(peers / own, 2)


def _timed(url: str, body: bytes) -> tuple[float, list[float]]:
    with httpx.Client(headers={"Content-Type": "application/json"}, trust_env=False, timeout=60) as client:
        risks = [each["risk"] for each in client.post(url, content=body).raise_for_status().json()["results"]]
        return median_seconds(lambda _: client.post(url, content=body).raise_for_status(), 200), risks
