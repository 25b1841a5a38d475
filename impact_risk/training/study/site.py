"""Another cohort's table, scored by a published model. Rows are read and screened as `impact score` does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import logit

from impact_risk.schemas.errors import quote
from impact_risk.schemas.inputs import InputSpec, Range, name_key
from impact_risk.schemas.units import Unit
from impact_risk.scoring.arrays import Flags, Floats, Ints
from impact_risk.scoring.model import Model
from impact_risk.tables.arguments import ReadOptions
from impact_risk.tables.cells import UNKNOWN, Notation, notation_of, tidy
from impact_risk.tables.files import FileJob, Tally
from impact_risk.tables.headers import Column, HeaderMatcher, positions_of, split_unit
from impact_risk.tables.report import describe_mapping, describe_outcome
from impact_risk.tables.scorer import Question
from impact_risk.tables.table import as_text
from impact_risk.training.cohort.load import read_column, read_outcome
from impact_risk.training.cohort.spec import Outcome
from impact_risk.training.errors import TrainingError
from impact_risk.training.study.censoring import Weighted, at_horizon

MOST_GROUPS = 50
MOST_ROWS_LISTED = 1000
LONGEST_FOLLOW_UP_YEARS = 100
PER_YEAR = {"days": 365, "months": 12, "years": 1}
"""With leap days, follow-up that was cut off at 365 or 1,826 days would fall just short of its horizon."""
_ABBREVIATIONS = {"days": ("d",), "months": ("mo",), "years": ("a", "y", "yr")}


class Labels(NamedTuple):
    """Where the table says what became of each person."""

    outcome: Outcome
    horizon_years: int | None = None
    """That the outcome column speaks of, where there is no follow-up column."""
    follow_up: str | None = None
    """The column of time to the event or to the end of follow-up."""
    time_unit: str | None = None
    by: str | None = None
    """A column of subgroups."""


@dataclass(frozen=True)
class Site:
    """Each array has a place for every row of the table."""

    risks: dict[int | None, Floats]
    """By horizon. NaN for a refused row."""
    coverage: Floats
    event: Flags
    years: Floats | None
    groups: dict[str, Flags]
    refusals: list[tuple[int, str]]
    """The first of them, by row number."""
    reading: list[str]
    tally: list[str]

    def outcome(self, years: int | None, who: Flags) -> Weighted:
        if self.years is None or years is None or not who.any():
            return Weighted(self.event[who], np.ones(who.sum()))
        return at_horizon(self.event[who], self.years[who], years)


class _Matcher(HeaderMatcher):
    """Finds the columns of `Labels` too. The outcome and its time are never taken for inputs."""

    def __init__(self, model: Model, labels: Labels, mapping: dict[str, str], ignore: Sequence[str]) -> None:
        named = {"--outcome": labels.outcome.column, "--follow-up": labels.follow_up}
        super().__init__(model.inputs, mapping, [*ignore, *filter(None, named.values())])
        self._named = {option: column for option, column in (named | {"--by": labels.by}).items() if column}
        self.positions: dict[str, int] = {}

    def match(self, headers: Sequence[str]) -> list[Column]:
        for option, column in self._named.items():
            self.positions[option], *others = positions_of(column, headers, option)
            if others:
                raise TrainingError(f"Several columns are called {quote(column)}. Keep one.")
        return super().match(headers)


def read_site(
    path: Path,
    model: Model,
    labels: Labels,
    options: ReadOptions,
    mapping: dict[str, str],
    ignore: Sequence[str],
) -> Site:
    horizons, matcher = _horizons(model, labels), _Matcher(model, labels, mapping, ignore)
    job = FileJob(path, model, Question(horizons[0]), matcher, options)
    tally, results, numbers, extras = Tally(), [], [], []
    for chunk in job.chunks:
        scored = job.scorer.score(job.inputs_of(chunk))
        tally.add(chunk, scored, job.scorer.prefix)
        results.append(scored.results)
        numbers.append(chunk.row_numbers)
        extras.append(pa.record_batch({key: chunk.cells[at] for key, at in matcher.positions.items()}))
    answers, cells, rows = pa.concat_batches(results), pa.concat_batches(extras), np.concatenate(numbers)
    risk, coverage, errors = (answers[job.scorer.prefix + name] for name in ("risk", "coverage", "error"))
    refused = np.flatnonzero(errors.is_valid())[:MOST_ROWS_LISTED]

    years = None
    if labels.time_unit:
        header, times = job.table.schema.names[matcher.positions["--follow-up"]], cells["--follow-up"]
        notation = (
            job.notation if job.notation.thousands else notation_of(job.table, [times], options.decimal)
        )
        years = _years(header, labels.time_unit, times, rows, notation)
    try:
        event = read_outcome(labels.outcome, cells["--outcome"], rows)
    except TrainingError as error:
        raise TrainingError(error.detail.replace("as outcome.positive", "with --positive")) from None

    # Every horizon is a line through the same margin, so one pass over the table gives them all.
    line = model.calibrations[model.horizon(horizons[0])]
    risks = model.risks((logit(risk.to_numpy(zero_copy_only=False)) - line.intercept) / line.slope)
    return Site(
        risks={each: risks[:, model.horizon(each)] for each in horizons},
        coverage=coverage.to_numpy(zero_copy_only=False),
        event=event,
        years=years,
        groups=_groups(labels.by, cells["--by"]) if labels.by else {},
        refusals=list(zip(rows[refused].tolist(), errors.take(refused).to_pylist(), strict=True)),
        reading=describe_mapping(job),
        tally=describe_outcome(job, tally),
    )


def _horizons(model: Model, labels: Labels) -> Sequence[int | None]:
    horizons = model.manifest.horizon_years
    if bool(labels.follow_up) != bool(labels.time_unit):
        raise TrainingError("--follow-up and --time-unit go together.")
    if labels.follow_up and not horizons:
        raise TrainingError(f"{model.name} has no horizons, so it takes no --follow-up.")
    if labels.horizon_years is not None or not horizons:
        return [labels.horizon_years]
    if not labels.follow_up:
        raise TrainingError(
            "Say when the outcome happened: --follow-up COLUMN with --time-unit, or, if everyone was "
            "followed for a whole horizon and the outcome counts only events within it, --horizon YEARS."
        )
    return horizons


def _years(header: str, unit: str, cells: pa.Array, rows: Ints, notation: Notation) -> Floats:
    words = {word.removesuffix("s") for word in re.findall("[a-z]+", header.lower())}
    bracketed = (split_unit(header)[1] or "").lower()
    named = [each for each in PER_YEAR if each[:-1] in words or bracketed in _ABBREVIATIONS[each]]
    if named and unit not in named:
        raise TrainingError(f"The column {quote(header)} seems to be in {named[0]}, not in {unit}.")
    possible = Range(low=0, high=LONGEST_FOLLOW_UP_YEARS * PER_YEAR[unit])
    spec = InputSpec(
        name="follow_up",
        label=header,
        type="number",
        required=True,
        units=(Unit(code=unit),),
        possible=possible,
    )
    return read_column(spec, cells, rows, notation) / PER_YEAR[unit]


def _groups(column: str, cells: pa.Array) -> dict[str, Flags]:
    encoded = as_text(cells).fill_null("").dictionary_encode()
    texts = [tidy(text) for text in encoded.dictionary.to_pylist()]
    texts = ["unknown" if text.casefold() in UNKNOWN else text for text in texts]
    _, first, place = np.unique(list(map(name_key, texts)), return_index=True, return_inverse=True)
    values = [texts[position] for position in first]
    if len(values) > MOST_GROUPS:
        raise TrainingError(
            f"{quote(column)} has {len(values):,} values, and --by takes up to {MOST_GROUPS}."
        )
    group = place[encoded.indices.to_numpy()]
    return {f"{column}: {value}": group == number for number, value in enumerate(values)}
