"""Timing, and Markdown tables of the results."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

# A child's peak memory starts at its parent's, so a small process stands between.
_WATCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    last_line: str


def run_process(command: Sequence[object], env: Mapping[str, str] | None = None) -> Run:
    watched, start = [sys.executable, "-c", _WATCHER, *map(str, command)], time.perf_counter()
    *_, last_line, usage = subprocess.check_output(watched, text=True, env=env).splitlines()
    cpu_seconds, megabytes = map(float, usage.split())
    return Run(time.perf_counter() - start, cpu_seconds, megabytes, last_line)


def seconds_of(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[int], Any], most_calls: int, budget: float = 1.5) -> float:
    """Call `work(0)`, `work(1)` and so on, each on another patient, after one call to warm up."""
    work(0)
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while len(times) < most_calls and (len(times) < 3 or time.perf_counter() < deadline):
        start = time.perf_counter()
        work(len(times))
        times.append(time.perf_counter() - start)
    return median(times)


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def ratio(value: float, target: float) -> str:
    return f"{value:,.{0 if value >= 20 else 1}f}x ({target:,g}x{'' if value >= target else ', **missed**'})"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
