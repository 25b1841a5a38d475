"""The scoring core. Everything takes a matrix: one patient is a batch of one."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from impact_risk.schemas.errors import Fault, refusal
from impact_risk.schemas.inputs import InputSpec, format_amount, format_number
from impact_risk.schemas.manifest import DEFAULT_HORIZON_YEARS, Manifest, PeerGroup
from impact_risk.schemas.requests import Reference
from impact_risk.schemas.units import Unit
from impact_risk.scoring.arrays import Floats, Ints, Matrix, as_matrix, kernel
from impact_risk.scoring.lime import LimeExplainer, LimeFit
from impact_risk.scoring.peers import PeerFinder, percentiles
from impact_risk.scoring.records import RecordReader
from impact_risk.scoring.sampled_lime import sample_lime
from impact_risk.scoring.screen import Screen
from impact_risk.scoring.shap import ShapExplainer, ShapTable
from impact_risk.scoring.summaries import Summaries

_PEER_TABLES = 32
"""Among all models. One takes about a megabyte, and two milliseconds to build again."""


class ShapValues(NamedTuple):
    base: Floats
    values: Floats
    """[row, input], unknown inputs too."""


class Model:
    """A `horizon` is a position in the manifest's calibrations. Explanations are in its log-odds."""

    def __init__(self, manifest: Manifest, summaries: Summaries) -> None:
        self.manifest, self.summaries = manifest, summaries
        self.name, self.version, self.inputs = manifest.name, manifest.version, manifest.inputs
        self.input_names = [spec.name for spec in self.inputs]
        self.calibrations = manifest.calibrations
        self.forest = summaries.forest
        self.screen = Screen(self.inputs)
        self.reader = RecordReader(self.inputs, self.screen)
        self.peer_groups: tuple[PeerGroup, ...] = manifest.peers.groups if manifest.peers else ()
        self._peer_finder = manifest.peers and PeerFinder(manifest.peers, self.input_names)

        self._horizons = {each.years: horizon for horizon, each in enumerate(self.calibrations)}
        self._horizons.setdefault(None, self._horizons.get(DEFAULT_HORIZON_YEARS, 0))
        self._lines = np.array([(each.intercept, each.slope) for each in self.calibrations])
        self._importance = np.array([0.0 if s.required else manifest.importance[s.name] for s in self.inputs])

        self._conditions = [
            {
                unit and unit.code: _conditions(spec, bins.edges.tolist(), unit)
                for unit in spec.units or [None]
            }
            for spec, bins in zip(self.inputs, summaries.bins, strict=True)
        ]

    # The explainers take most of a model's time to load, and a risk needs none of them.
    @cached_property
    def _shap(self) -> ShapExplainer:
        return ShapExplainer(self.forest, np.array([each.median for each in self.summaries.bins]))

    @cached_property
    def _population_table(self) -> ShapTable:
        return self._shap.table(self.summaries.counts.sum(axis=0))

    @cached_property
    def _lime(self) -> LimeExplainer:
        return LimeExplainer(self.forest, self.summaries.bins)

    def option_faults(self, horizon_years: int | None, reference: Reference = "population") -> list[Fault]:
        faults = []
        if horizon_years not in self._horizons:
            horizons = ", ".join(map(str, self.manifest.horizon_years))
            fix = f"one of {horizons}" if horizons else f"left out, as {self.name} has no horizons"
            faults.append(Fault("horizon_years", "unknown_horizon", f"horizon_years must be {fix}."))
        if reference == "peers" and not self.peer_groups:
            message = f"reference must be population, as {self.name} has no peer groups."
            faults.append(Fault("reference", "no_peers", message))
        return faults

    def horizon(self, years: int | None = None) -> int:
        if years not in self._horizons:
            raise refusal(self.option_faults(years))
        return self._horizons[years]

    def log_odds(self, margins: Floats, horizon: int) -> Floats:
        calibration = self.calibrations[horizon]
        return calibration.intercept + calibration.slope * margins

    def risks(self, margins: Floats) -> Floats:
        """[row, horizon], from `forest.margin`."""
        return _risks(self._lines, margins)

    def coverage(self, matrix: Matrix) -> Floats:
        return _coverage(self._importance, as_matrix(matrix, len(self.inputs)))

    def peer_group(self, matrix: Matrix) -> Ints:
        """Each row's position in `peer_groups`."""
        if not self._peer_finder:
            raise refusal(self.option_faults(None, "peers"))
        return self._peer_finder.groups(as_matrix(matrix, len(self.inputs)))

    def peer_percentile(self, groups: Ints, margins: Floats) -> Floats:
        return percentiles(self.summaries.margin_percentiles, groups, margins)

    def shap(
        self, matrix: Matrix, horizon: int, reference: Reference = "population", threads: int = 1
    ) -> ShapValues:
        line, bases = self.calibrations[horizon], np.empty(len(matrix))
        if reference == "population":
            bases.fill(line.intercept + line.slope * self._population_table.base_margin)
            return ShapValues(bases, self._shap.explain(matrix, self._population_table, threads, line.slope))
        groups, values = self.peer_group(matrix), np.empty(matrix.shape)
        for group in set(groups.tolist()):
            table, members = _peer_table(self._shap, self.summaries, group), groups == group
            values[members] = self._shap.explain(matrix[members], table, threads, line.slope)
            bases[members] = table.base_margin
        return ShapValues(self.log_odds(bases, horizon), values)

    def lime(self, matrix: Matrix, horizon: int, threads: int = 1) -> LimeFit:
        return self._in_log_odds(self._lime.explain(matrix, threads), horizon)

    def sampled_lime(self, matrix: Matrix, horizon: int, num_samples: int, seed: int) -> LimeFit:
        """Each row starts from the same seed, so that its answer does not depend on its neighbours."""
        fit = self._lime.explain(matrix)
        categorical = [not spec.is_numeric for spec in self.inputs]
        for row in np.flatnonzero((fit.bins >= 0).any(axis=1)):
            fit.intercept[row], fit.coefficients[row] = sample_lime(
                self.forest.margin, self.summaries.bins, categorical, matrix[row], num_samples, seed
            )
        return self._in_log_odds(fit, horizon)

    def _in_log_odds(self, fit: LimeFit, horizon: int) -> LimeFit:
        slope = self.calibrations[horizon].slope
        return LimeFit(self.log_odds(fit.intercept, horizon), slope * fit.coefficients, fit.bins)

    def condition(self, column: int, lime_bin: int, unit: Unit | None) -> str:
        """A LIME bin in words, such as "RDW > 14.1 %"."""
        return self._conditions[column][unit and unit.code][lime_bin]


@lru_cache(_PEER_TABLES)
def _peer_table(explainer: ShapExplainer, summaries: Summaries, group: int) -> ShapTable:
    return explainer.table(summaries.counts[group])


def _conditions(spec: InputSpec, edges: list[float], unit: Unit | None) -> list[str]:
    if not spec.is_numeric:
        return [f"{spec.label} = {spec.level_label(level)}" for level in range(spec.level_count)]
    lows = ["", *(f"{format_number(unit.from_model(edge) if unit else edge)} < " for edge in edges[:-1])]
    bounded = [
        f"{low}{spec.label} <= {format_amount(edge, unit)}" for low, edge in zip(lows, edges, strict=True)
    ]
    return [*bounded, f"{spec.label} > {format_amount(edges[-1], unit)}"]


@kernel
def _risks(lines: Floats, margins: Floats) -> Floats:
    risks = np.empty((len(margins), len(lines)))
    for row in range(len(margins)):
        for horizon in range(len(lines)):
            risks[row, horizon] = 1 / (1 + np.exp(-(lines[horizon, 0] + lines[horizon, 1] * margins[row])))
    return risks


@kernel
def _coverage(importance: Floats, matrix: Matrix) -> Floats:
    coverage = np.ones(len(matrix))
    for row in range(len(matrix)):
        known = total = 0.0
        for column in range(len(importance)):
            total += importance[column]
            known += 0.0 if np.isnan(matrix[row, column]) else importance[column]
        if total > 0:
            coverage[row] = known / total
    return coverage
