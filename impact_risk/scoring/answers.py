"""The jobs. Each gives one answer a patient, in the shape of its class in `schemas.responses`."""

from collections.abc import Callable
from itertools import compress, pairwise
from math import exp
from typing import Any

import numpy as np

from impact_risk.schemas.errors import Fault, refusal
from impact_risk.schemas.requests import (
    CurveOptions,
    LimeOptions,
    ScoreOptions,
    ShapOptions,
    as_json_input,
    example_inputs,
)
from impact_risk.scoring import consistency, curve, wording
from impact_risk.scoring.arrays import Floats
from impact_risk.scoring.lime import LimeFit
from impact_risk.scoring.model import Model
from impact_risk.scoring.records import Patients, Reading
from impact_risk.scoring.screen import Verdict

Answer = dict[str, Any]
Job = Callable[[Model, Patients, Any], list[Answer]]


def score(model: Model, patients: Patients, options: ScoreOptions) -> list[Answer]:
    horizon = model.horizon(options.horizon_years)
    answers, margins, risks = _predict(model, patients, horizon)
    keys = [(at, str(each.years)) for at, each in enumerate(model.calibrations) if each.years is not None]
    event = wording.event(model.manifest.outcome, model.calibrations[horizon].years)
    for answer, by_horizon in zip(answers, risks, strict=True):
        people, out_of, text = wording.frequency(by_horizon[horizon])
        answer["summary"] = wording.expectation(event, text)
        answer["frequency"] = {"people": people, "out_of": out_of, "text": text}
        risk_by_horizon, words_by_horizon = {}, {}
        for position, key in keys:
            risk_by_horizon[key] = risk = by_horizon[position]
            words_by_horizon[key] = wording.in_words(risk)
        answer["risk_by_horizon"] = risk_by_horizon or None
        answer["words_by_horizon"] = words_by_horizon or None
        answer["peers"] = None
    if model.peer_groups:
        groups = model.peer_group(patients.matrix)
        places = model.peer_percentile(groups, margins).tolist()
        for answer, group, place in zip(answers, groups.tolist(), places, strict=True):
            peers = model.peer_groups[group]
            label, mean_risk = peers.label, peers.mean_risks[horizon]
            answer["peers"] = {
                "group": label,
                "mean_risk": mean_risk,
                "percentile": place,
                "summary": wording.peer_comparison(label, mean_risk, place, answer["risk"]),
            }
    return answers


def explain_shap(model: Model, patients: Patients, options: ShapOptions) -> list[Answer]:
    horizon = model.horizon(options.horizon_years)
    answers, margins, _ = _predict(model, patients, horizon)
    shap = model.shap(patients.matrix, horizon, options.reference)
    bases, outputs = shap.base.tolist(), model.log_odds(margins, horizon).tolist()
    groups = model.peer_group(patients.matrix).tolist() if options.reference == "peers" else None
    for row, values in enumerate(shap.values.tolist()):
        readings = patients.readings[row]
        unknown = [value for value, reading in zip(values, readings, strict=True) if reading[1] is None]
        answers[row].update(
            reference_group=model.peer_groups[groups[row]].label if groups else None,
            base_value=bases[row],
            unknown_attribution=sum(unknown, 0.0),
            output_value=outputs[row],
            attributions=_attributions(model, readings, values, _largest_first(readings, values)),
        )
    return answers


def explain_lime(model: Model, patients: Patients, options: LimeOptions) -> list[Answer]:
    horizon = model.horizon(options.horizon_years)
    answers, _, _ = _predict(model, patients, horizon)
    fit = _fit_lime(model, patients, horizon, options)
    rows = zip(answers, patients.readings, *(array.tolist() for array in fit), strict=True)
    for answer, readings, intercept, coefficients, bins in rows:
        columns = _largest_first(readings, coefficients)
        attributions = _attributions(model, readings, coefficients, columns)
        for attribution, column in zip(attributions, columns, strict=True):
            attribution["condition"] = model.condition(column, bins[column], readings[column][2])
        answer.update(
            intercept=intercept, local_prediction=sum(coefficients, intercept), attributions=attributions
        )
    return answers


def measure_consistency(model: Model, patients: Patients, options: LimeOptions) -> list[Answer]:
    horizon = model.horizon(options.horizon_years)
    answers, _, _ = _predict(model, patients, horizon)
    by_shap = model.shap(patients.matrix, horizon).values
    fit = _fit_lime(model, patients, horizon, options)
    result = consistency.compare(by_shap, fit.coefficients, fit.bins >= 0)
    arrays = (by_shap, fit.coefficients, *result)
    rows = zip(answers, patients.readings, *(array.tolist() for array in arrays), strict=True)
    for answer, readings, shap, lime, agreement, correlations, same, shap_rank, lime_rank, difference in rows:
        raising, lowering = _nulled(correlations)
        shap_rank, lime_rank, difference = _nulled(shap_rank), _nulled(lime_rank), _nulled(difference)
        answer["sign_agreement"] = agreement
        answer["spearman"] = {"raising": raising, "lowering": lowering}
        answer["inputs"] = [
            {
                "input": model.input_names[column],
                "shap": shap[column],
                "lime": lime[column],
                "same_sign": same[column],
                "shap_rank": shap_rank[column],
                "lime_rank": lime_rank[column],
                "rank_difference": difference[column],
            }
            for column in _largest_first(readings, shap)
        ]
    return answers


def explain_curve(model: Model, patients: Patients, options: CurveOptions) -> list[Answer]:
    name = curve.default_input(model) if options.input is None else options.input
    if faults := curve.request_faults(model, name, options.unit):
        raise refusal(faults + patients.faults.get(0, []))
    horizon, column = model.horizon(options.horizon_years), model.input_names.index(name)
    spec = model.inputs[column]
    answers, _, _ = _predict(model, patients, horizon)
    for answer, row, readings in zip(answers, patients.matrix, patients.readings, strict=True):
        value, shown, sent_in = readings[column]
        unit = spec.find_unit(options.unit) if options.unit else sent_in or spec.unit
        if unit and sent_in and unit != sent_in:
            shown = unit.from_model(value)
        answer.update(
            input=name, label=spec.label, value=shown, unit=unit and unit.code, steps=None, levels=None
        )
        if spec.is_numeric:
            edges, margins = curve.steps(model, row, column, unit)
            spans = zip(pairwise(edges.tolist()), model.risks(margins)[:, horizon].tolist(), strict=True)
            answer["steps"] = [{"low": low, "high": high, "risk": risk} for (low, high), risk in spans]
        else:
            levels, margins = curve.levels(model, row, column)
            answer["levels"] = [
                {"value": as_json_input(spec, level), "label": spec.level_label(int(level)), "risk": risk}
                for level, risk in zip(
                    levels.tolist(), model.risks(margins)[:, horizon].tolist(), strict=True
                )
            ]
        if not len(margins):
            message = f"No value of {name} applies to this patient, so it has no curve."
            raise refusal([Fault("input", Verdict.NOT_APPLICABLE.code, message)])
    return answers


def warm_up(model: Model) -> None:
    """Build the explainers and run every kernel once, so that no request waits for either."""
    patients = model.reader.read([example_inputs(model.inputs)])
    score(model, patients, ScoreOptions(model=model.name))
    measure_consistency(model, patients, LimeOptions(model=model.name))


def _predict(
    model: Model, patients: Patients, horizon: int
) -> tuple[list[Answer], Floats, list[list[float]]]:
    """The fields that every answer has, then the margins, then the risks at every horizon."""
    margins = model.forest.margin(patients.matrix)
    risks, coverages = model.risks(margins).tolist(), model.coverage(patients.matrix).tolist()
    identity, years = {"name": model.name, "version": model.version}, model.calibrations[horizon].years
    answers = [
        {
            "model": identity,
            "horizon_years": years,
            "risk": by_horizon[horizon],
            "missing": list(compress(model.input_names, is_unknown)),
            "coverage": coverage,
            "warnings": warnings,
        }
        for by_horizon, coverage, is_unknown, warnings in zip(
            risks, coverages, np.isnan(patients.matrix).tolist(), patients.warnings, strict=True
        )
    ]
    return answers, margins, risks


def _fit_lime(model: Model, patients: Patients, horizon: int, options: LimeOptions) -> LimeFit:
    if options.method == "sampled":
        return model.sampled_lime(patients.matrix, horizon, options.num_samples, options.seed)
    return model.lime(patients.matrix, horizon)


def _largest_first(readings: list[Reading], values: list[float]) -> list[int]:
    """The columns of the known inputs."""
    known = [column for column, reading in enumerate(readings) if reading[1] is not None]
    return sorted(known, key=list(map(abs, values)).__getitem__, reverse=True)


def _attributions(
    model: Model, readings: list[Reading], values: list[float], columns: list[int]
) -> list[Answer]:
    attributions = []
    for column in columns:
        spec, (_, shown, unit) = model.inputs[column], readings[column]
        attributions.append(
            {
                "input": spec.name,
                "label": spec.label,
                "value": shown,
                "unit": unit and unit.code,
                "attribution": values[column],
                "odds_ratio": exp(values[column]),
            }
        )
    return attributions


def _nulled(values: list[float]) -> list[float | None]:
    return [value if value == value else None for value in values]
