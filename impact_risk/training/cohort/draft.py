"""From a cohort to a model that is ready to publish, with its card."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.stats import poisson

from impact_risk.schemas.card import CohortSummary, ModelCard, Performance
from impact_risk.schemas.errors import PublishRefused
from impact_risk.schemas.manifest import ModelDescription
from impact_risk.scoring.arrays import Floats
from impact_risk.training.cohort.fit import Validated, fit_and_validate
from impact_risk.training.cohort.load import Cohort
from impact_risk.training.cohort.spec import CohortSpec
from impact_risk.training.masking import Omissions
from impact_risk.training.metrics import calibration_bins, performance
from impact_risk.training.missing_inputs import missing_input_results
from impact_risk.training.publish import ModelDraft

EVENT_RATIOS = (0.8, 1.25)
SLOPES = (0.5, 2)
_SMALLEST_SUBGROUP = 100
_CHANCE = 0.005
_TOO_GOOD_AUROC = 0.99
_LIMITS = (
    "It was validated only within its own table. Check it before use at another place or time.",
    "Attributions are associations in that table, not causes.",
)
_MORE = "It needs more people, or inputs that say more about the outcome."
_GAPS = (
    "If that will be so in use, as with a test that is ordered for the sick, add a required yes-or-no input "
    "that says whether it was measured. If it will not, set settings.ignore_gaps = true."
)
_LEAK = "Its AUROC is suspiciously high: check that no input was recorded after the outcome."


def draft_cohort_model(cohort: Cohort, spec: CohortSpec, data_hashes: Mapping[str, str]) -> ModelDraft:
    """Fit, calibrate and evaluate. A model that fails a check is refused."""
    validated = fit_and_validate(cohort, spec.settings)
    outcome = spec.outcome.label or spec.outcome.column.replace("_", " ")
    purpose = spec.description or f"The risk of {outcome}, in people like those that it was trained on."
    risk = validated.held_out_risk(cohort.matrix)
    telling_gaps = tuple(_telling_gaps(cohort, risk))
    card = _card(cohort, spec, validated, risk, purpose, telling_gaps)
    _check(card)
    if telling_gaps and not spec.settings.ignore_gaps:
        raise _refused(
            "gaps say something about the outcome, and the model reads nothing into them",
            " ".join([*telling_gaps, _GAPS]),
        )
    order, fitted = validated.model.order, validated.model.fitted
    figures = card.performance[0].model_dump(include={"auroc", "brier", "expected_over_observed"})
    description = ModelDescription(
        name=spec.name,
        title=spec.title or f"Risk of {outcome}",
        description=purpose,
        outcome=outcome,
        inputs=order.inputs,
        calibrations=fitted.calibrations,
        metrics=figures,
        card=card,
        data_hashes=dict(data_hashes),
        seed=spec.settings.seed,
        settings=spec.settings.model_dump() | {"trees": fitted.booster.num_boosted_rounds()},
    )
    return ModelDraft(description, fitted.booster, order.recode(cohort.matrix))


def _card(
    cohort: Cohort,
    spec: CohortSpec,
    validated: Validated,
    risk: Floats,
    purpose: str,
    limits: tuple[str, ...],
) -> ModelCard:
    outcome = cohort.outcome.astype(np.float64)
    overall = performance("everyone", outcome, risk, seed=spec.settings.seed)
    leak = [_LEAK] if overall.auroc and overall.auroc > _TOO_GOOD_AUROC else []
    return ModelCard(
        intended_use=purpose,
        limits=(*leak, *limits, *spec.limits, *_LIMITS),
        cohort=CohortSummary(
            description=spec.population or "The rows of one table.",
            people=overall.people,
            events=overall.events,
        ),
        method=(
            "Gradient-boosted trees, fitted on masked copies of imputed rows and calibrated out of fold. "
            f"Figures are from {spec.settings.folds}-fold cross-validation of that whole recipe."
        ),
        performance=(overall,),
        calibration=calibration_bins(outcome, risk),
        subgroups=tuple(_subgroups(cohort, outcome, risk)),
        missing_inputs=missing_input_results(
            Omissions(cohort.inputs), cohort.matrix, outcome, validated.held_out_risk
        ),
    )


def _subgroups(cohort: Cohort, outcome: Floats, risk: Floats) -> Iterator[Performance]:
    for spec, column in zip(cohort.inputs, cohort.matrix.T, strict=True):
        groups = {spec.level_label(level): column == level for level in range(spec.level_count)}
        for label, members in (groups | {"unknown": np.isnan(column)}).items():
            if members.sum() >= _SMALLEST_SUBGROUP:
                yield performance(
                    f"{spec.name}: {label}", outcome[members], risk[members], bootstrap_samples=0
                )


def _telling_gaps(cohort: Cohort, risk: Floats) -> Iterator[str]:
    """Inputs for which those with a value, or those without, are miscalibrated by more than chance."""
    for spec, column in zip(cohort.inputs, cohort.matrix.T, strict=True):
        sides = [
            (risk[who].sum(), cohort.outcome[who].sum()) for who in (~np.isnan(column), np.isnan(column))
        ]
        if any(_is_beyond_chance(*side) for side in sides):
            known, unknown = (f"{expected:,.0f} events against {observed:,}" for expected, observed in sides)
            yield f"It expects {known} observed where {spec.name} is known, and {unknown} where it is not."


def _is_beyond_chance(expected: float, observed: int) -> bool:
    fewest = poisson.ppf(_CHANCE, expected / EVENT_RATIOS[1])
    most = poisson.isf(_CHANCE, expected / EVENT_RATIOS[0])
    return bool(observed < fewest or observed > most)


def _check(card: ModelCard) -> None:
    overall = card.performance[0]
    if not overall.auroc_interval or overall.auroc_interval.low <= 0.5:
        raise _refused(f"with an AUROC of {overall.auroc:.3f}, it is not clearly better than chance", _MORE)
    # Where the outcome is all but certain, the slope is too unsteady to judge.
    if _LEAK not in card.limits and not _within(overall.calibration_slope, SLOPES):
        raise _refused(
            f"with a calibration slope of {overall.calibration_slope}, its risks are unsound", _MORE
        )
    if not _within(ratio := overall.expected_over_observed, EVENT_RATIOS):
        raise _refused(f"it expects {ratio:.2f} times the true events", _MORE)
    for each in reversed(card.missing_inputs):
        if not _within(ratio := each.expected_over_observed, EVENT_RATIOS):
            reason = f"without {', '.join(each.left_out)}, it expects {ratio:.2f} times the true events"
            raise _refused(reason, "List the inputs that it cannot do without as required.")


def _within(figure: float | None, span: tuple[float, float]) -> bool:
    return figure is not None and span[0] <= figure <= span[1]


def _refused(reason: str, fix: str) -> PublishRefused:
    return PublishRefused(f"The model was not published: {reason}. {fix}")
