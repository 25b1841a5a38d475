"""`impact serve` under `wrk`, beside the other model servers."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import psutil

from benchmarks.load import Server, drive, server
from benchmarks.measure import duration, print_table, ratio
from benchmarks.patients import as_inputs
from benchmarks.peer_servers import peer_rates
from benchmarks.workload import workload
from tests.servers import IMPACT, free_port

PATHS = {"score": "/score", "shap": "/explain/shap", "lime": "/explain/lime", "consistency": "/consistency"}
_TARGETS = {"score": 2, "shap": 20, "lime": 100, "consistency": 100}
LIKE_THE_PEERS = {"IMPACT_AUDIT": "false", "IMPACT_LOG_REQUESTS": "false", "IMPACT_RATE_LIMIT": "0"}


@contextmanager
def our_server(settings: Mapping[str, str], with_key: bool) -> Iterator[tuple[Server, dict[str, str]]]:
    """With an empty store and a new database. Yields the server and the headers to send it."""
    with TemporaryDirectory() as folder:
        env = {name: value for name, value in os.environ.items() if not name.startswith("IMPACT_")}
        env |= {"IMPACT_STORE": folder, "IMPACT_DATABASE_URL": f"sqlite:///{folder}/impact.db", **settings}
        headers, port = {}, free_port()
        if with_key:
            created = subprocess.run(
                [IMPACT, "keys", "create", "bench"], env=env, capture_output=True, check=True
            )
            headers["X-API-Key"] = created.stdout.decode().strip()
        with server([IMPACT, "serve", "--port", port], port, "/health/ready", env) as running:
            yield running, headers


def run(name: str, seed: int, seconds: int) -> None:
    with workload(name, 5000, seed) as work:
        peers = peer_rates(work, seconds)
    bodies = [{"model": name, "inputs": as_inputs(work.model, row)} for row in work.patients]
    bare, audited, p99 = {}, {}, {}
    # The two take turns, so that a change in the machine's speed falls on both.
    with our_server(LIKE_THE_PEERS, False) as (plain, _), our_server({}, True) as (default, key):
        for job, path in PATHS.items():
            bare[job] = drive(plain.url + path, bodies, seconds).rate
            audited[job] = drive(default.url + path, bodies, seconds, key).rate
            p99[job] = drive(default.url + path, bodies, seconds, key, paced_at=audited[job] / 2).p99_seconds
        drive(default.url + PATHS["shap"], [body | {"reference": "peers"} for body in bodies], 1, key)
        memory = psutil.Process(default.pid).memory_info().rss / 1e6
    with our_server({"IMPACT_WORKERS": "2"}, True) as (pair, key):
        drive(pair.url + PATHS["shap"], bodies, 3, key)
        by_two = drive(pair.url + PATHS["shap"], bodies, seconds, key).rate

    print_table(
        f"Requests a second: `{name}`, one worker, no audit trail",
        ("endpoint", "ours", *peers, "ratio to the fastest (target)"),
        (
            (
                f"`{path}`",
                *(f"{rates[job]:,.0f}" for rates in (bare, *peers.values())),
                ratio(bare[job] / max(rates[job] for rates in peers.values()), _TARGETS[job]),
            )
            for job, path in PATHS.items()
        ),
    )
    print_table(
        "With the default settings and an API key",
        (
            "endpoint",
            "requests a second",
            "share of the rate above (target 70%)",
            "p99 at half load (target 5 ms)",
        ),
        (
            (f"`{path}`", f"{audited[job]:,.0f}", f"{audited[job] / bare[job]:.0%}", duration(p99[job]))
            for job, path in PATHS.items()
        ),
    )
    print_table(
        "The process",
        ("measure", "result"),
        [
            ("a FastAPI handler that does no work", f"{peers['FastAPI']['nothing']:,.0f} requests a second"),
            ("time to ready, once compiled (target 3 s)", duration(default.seconds_to_ready)),
            ("memory of a worker after these loads (target 300 MB)", f"{memory:.0f} MB"),
            ("two workers against one, `/explain/shap`", f"{by_two / audited['shap']:.2f}x"),
        ],
    )
