"""`impact-train`, as whole processes. No library does the same job, so there is no peer."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.environments import ROOT
from benchmarks.measure import Run, duration, print_table, run_process
from benchmarks.patients import varied_patients
from benchmarks.workload import SHIPPED_MODELS
from impact_risk.scoring.model import Model
from tests.servers import IMPACT

NHANES = ROOT.parent / "shared" / "nhanes"
_COHORT_SIZES = (2_000, 100_000)


def run(name: str, seed: int) -> None:
    rows = (
        (job, duration(each.seconds), duration(each.cpu_seconds), f"{each.megabytes:,.0f} MB")
        for job, each in _runs(SHIPPED_MODELS.load(name), seed)
    )
    print_table("Training, with validation and publishing", ("job", "time", "CPU time", "memory"), rows)
    if not NHANES.is_dir():
        print("\nThe NHANES files are absent, so only made-up cohorts are timed.")


def _runs(model: Model, seed: int) -> Iterator[tuple[str, Run]]:
    with TemporaryDirectory() as scratch:
        table, spec = Path(scratch, "cohort.csv"), Path(scratch, "spec.toml")

        def train(*arguments: object) -> Run:
            return run_process(
                [IMPACT.with_name("impact-train"), *arguments, "--store", Path(scratch, "store")]
            )

        numeric = json.dumps(model.input_names)
        spec.write_text(f'name = "timing"\noutcome.column = "outcome"\ninputs.numeric = {numeric}\n')
        for size in _COHORT_SIZES:
            _made_up_cohort(model, size, seed).to_csv(table, index=False)
            yield (
                f"`cohort`, {size:,} people, {len(model.inputs)} inputs",
                train("cohort", table, "--spec", spec),
            )
        if NHANES.is_dir():
            yield f"`nhanes --model {model.name}`", train("nhanes", "--data", NHANES, "--model", model.name)


def _made_up_cohort(model: Model, size: int, seed: int) -> pd.DataFrame:
    matrix = varied_patients(model, size, seed)
    risks = model.risks(model.forest.margin(matrix))[:, -1]
    outcome = np.random.default_rng(seed + 1).random(len(risks)) < risks
    return pd.DataFrame(matrix, columns=model.input_names).assign(outcome=outcome)
