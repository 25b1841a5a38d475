"""Varied patients for timing. They are drawn from a model's own summaries, so no data is needed."""

from typing import Any

import numpy as np

from impact_risk.schemas.requests import as_json_input
from impact_risk.scoring.arrays import Matrix
from impact_risk.scoring.model import Model
from impact_risk.scoring.screen import Verdict


def varied_patients(model: Model, count: int, seed: int) -> Matrix:
    """All different and all in scope. Every other one lacks about a third of the optional inputs."""
    generator, drawn = np.random.default_rng(seed), 2 * count + 100
    columns = []
    for bins in model.summaries.bins:
        which = generator.choice(len(bins.frequency), drawn, p=bins.frequency)
        values = generator.normal(bins.mean[which], bins.std[which])
        columns.append(np.clip(values, bins.low[which], bins.high[which]).round(2))
    matrix, verdicts = model.screen.run(np.column_stack(columns))
    matrix = matrix[(verdicts < Verdict.REQUIRED).all(axis=1)][:count]
    optional = np.array([not spec.required for spec in model.inputs])
    matrix[1::2][(generator.random(matrix[1::2].shape) < 1 / 3) & optional] = np.nan
    return matrix


def as_batch(model: Model, matrix: Matrix) -> dict[str, Any]:
    patients = [{"id": str(number), "inputs": as_inputs(model, row)} for number, row in enumerate(matrix)]
    return {"model": model.name, "patients": patients}


def as_inputs(model: Model, row: Matrix) -> dict[str, Any]:
    values = zip(model.inputs, row.tolist(), strict=True)
    return {spec.name: as_json_input(spec, round(value, 2)) for spec, value in values if not np.isnan(value)}
