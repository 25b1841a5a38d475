"""One call at a time through the interfaces that have no peer, with the default settings."""

import json
import subprocess
from collections.abc import Iterator
from typing import Any

import httpx

from benchmarks.batches import BATCH_SIZES
from benchmarks.measure import duration, median_seconds, print_table
from benchmarks.patients import as_batch, as_inputs, varied_patients
from benchmarks.service import PATHS, our_server
from benchmarks.workload import SHIPPED_MODELS
from tests.servers import IMPACT


def run(name: str, seed: int) -> None:
    print_table(f"One call, as its caller sees it: `{name}`", ("call", "median time"), _rows(name, seed))


def _rows(name: str, seed: int) -> Iterator[tuple[str, str]]:
    model = SHIPPED_MODELS.load(name)
    patients = varied_patients(model, max(BATCH_SIZES), seed)
    singles = [{"model": name, "inputs": as_inputs(model, row)} for row in patients[:500]]

    with (
        our_server({}, True) as (running, key),
        httpx.Client(headers=key, trust_env=False, timeout=60) as client,
    ):

        def post(path: str, bodies: list[Any], accept: str = "application/json") -> str:
            contents = [json.dumps(body) for body in bodies]

            def call(turn: int) -> None:
                content = contents[turn % len(contents)]
                client.post(
                    running.url + path, content=content, headers={"Accept": accept}
                ).raise_for_status()

            return duration(median_seconds(call, 500))

        for path in (*PATHS.values(), "/explain/curve"):
            yield f"`{path}`", post(path, singles)
        yield (
            "`/explain/shap` against peers",
            post(PATHS["shap"], [b | {"reference": "peers"} for b in singles]),
        )
        yield (
            "`/explain/lime`, 5,000 samples",
            post(PATHS["lime"], [b | {"method": "sampled"} for b in singles]),
        )
        for path in (PATHS["shap"], PATHS["lime"], "/explain/curve"):
            yield f"`{path}` as SVG", post(path, singles, "image/svg+xml")
        for path in PATHS.values():
            for size in BATCH_SIZES:
                yield (
                    f"`{path}/batch`, {size:,} patients",
                    post(f"{path}/batch", [as_batch(model, patients[:size])]),
                )
        for path in ("/openapi.json", f"/models/{name}", f"/models/{name}/effects"):
            url = running.url + path
            yield (
                f"`GET {path}`",
                duration(median_seconds(lambda _, url=url: client.get(url).raise_for_status(), 50)),
            )

    for program in (IMPACT, IMPACT.with_name("impact-train")):
        seconds = median_seconds(lambda _, program=program: subprocess.check_output([program, "--help"]), 9)
        yield f"`{program.name} --help`", duration(seconds)
