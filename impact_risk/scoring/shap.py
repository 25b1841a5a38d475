"""Exact interventional SHAP against a reference population of any size.

The reference's pattern counts (`twigs`) give each twig's SHAP values for each pattern that a patient can
have. With those in a table (`shap_layout`), an explanation is a sum of look-ups.
"""

from math import factorial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from impact_risk.scoring.arrays import Floats, Indices, Ints, Matrix, as_matrix, kernel, over_rows
from impact_risk.scoring.forest import MAX_DEPTH, Forest
from impact_risk.scoring.lanes import empty_lanes, run_totals
from impact_risk.scoring.shap_layout import FLIP_SHIFT, lay_out
from impact_risk.scoring.twigs import count_patterns, find_twigs

# [p, n]: the Shapley share of each of p conditions that hold for the patient alone, given n that hold
# for the reference alone.
_SHARE = np.array(
    [
        [factorial(p - 1) * factorial(n) / factorial(p + n) if p else 0.0 for n in range(MAX_DEPTH + 1)]
        for p in range(MAX_DEPTH + 1)
    ]
)


class ShapTable(NamedTuple):
    base_margin: float
    """The reference's mean margin."""
    values: NDArray[np.float32]


class ShapExplainer:
    def __init__(self, forest: Forest, medians: Floats | None = None) -> None:
        """The inputs' `medians` change no answer. Patients near them are explained sooner."""
        self._forest = forest
        self.twigs = find_twigs(forest)
        self._layout = layout = lay_out(forest, self.twigs, medians)
        look_ups = layout.stretch, layout.tenure_start, layout.tenures
        self._arguments = (forest.tests.start, forest.tests.threshold, *layout.flips, *look_ups)

    def count(self, matrix: Matrix, weights: Ints) -> Ints:
        """Summarise reference rows."""
        return count_patterns(self._forest, self.twigs, matrix, weights)

    def table(self, counts: NDArray[np.integer]) -> ShapTable:
        twigs, layout = self.twigs, self._layout
        values = empty_lanes(int(layout.row_count.sum()), np.dtype(np.float32))
        values.fill(0)
        twig_mean = _tabulate(
            counts.astype(np.float64).reshape(twigs.cell_start[-1]),
            twigs.path,
            twigs.cell_start,
            twigs.leaf_values,
            twigs.slot_bits,
            layout.twig_term,
            layout.twig_bits,
            layout.twig_lanes,
            layout.first_row,
            layout.row_count,
            values,
        )
        return ShapTable(self._forest.constant_margin + twig_mean, values)

    def explain(self, matrix: Matrix, table: ShapTable, threads: int = 1, scale: float = 1.0) -> Floats:
        """[row, input]. Unscaled, and with the table's base margin, a row's values add up to its margin."""
        matrix = as_matrix(matrix, self._forest.input_count)
        values = np.empty(matrix.shape)
        over_rows(_explain, (*self._arguments, table.values, scale), (matrix, values), threads)
        return values


@kernel
def _tabulate(
    counts: Floats,
    path: Ints,
    cell_start: Ints,
    leaf_values: Floats,
    slot_bits: Ints,
    twig_term: Ints,
    twig_bits: Ints,
    twig_lanes: Ints,
    first_row: Ints,
    row_count: Ints,
    table: NDArray[np.float32],
) -> float:
    """Fill the table, and return the reference's mean of all twigs' leaves."""
    most = 1 << MAX_DEPTH
    set_size = np.zeros(most, np.int64)
    for members in range(1, most):
        set_size[members] = set_size[members >> 1] + (members & 1)
    # A set of failing slots is a bit mask.
    failing, share = np.zeros(most, np.int64), np.zeros(most)
    values = np.zeros((most, MAX_DEPTH))
    pattern_of = np.zeros(2 * most, np.int64)
    mean = 0.0
    for twig in range(len(path)):
        cells = counts[cell_start[twig] : cell_start[twig + 1]]
        total, slots = cells.sum(), np.count_nonzero(slot_bits[twig])
        rows = table[first_row[twig_term[twig]] :][: row_count[twig_term[twig]]]
        for bits in range(len(rows)):
            pattern_of[bits] = 0
            for bit in range(MAX_DEPTH):
                pattern_of[bits] |= ((bits & twig_bits[twig, bit]) != 0) << bit
        for side in range(2):
            leaf = leaf_values[twig, side]
            if leaf == 0:
                continue
            share[: 1 << slots] = 0
            for pattern in range(len(cells)):
                wrong_turns = pattern ^ (2 * path[twig] + side)
                failing[pattern] = 0
                for slot in range(slots):
                    failing[pattern] |= ((wrong_turns & slot_bits[twig, slot]) != 0) << slot
                share[failing[pattern]] += cells[pattern] / total
            mean += leaf * share[0]

            values[: 1 << slots] = 0
            for reference in range(1 << slots):
                if share[reference] == 0:
                    continue
                # Only patients who hold every condition that the reference fails: subsets of the others.
                others = (1 << slots) - 1 - reference
                patient = others
                for _ in range(1 << set_size[others]):
                    gain = leaf * share[reference] * _SHARE[set_size[reference], set_size[patient]]
                    loss = leaf * share[reference] * _SHARE[set_size[patient], set_size[reference]]
                    for slot in range(slots):
                        values[patient, slot] += gain * (reference >> slot & 1) - loss * (patient >> slot & 1)
                    patient = (patient - 1) & others

            for bits in range(len(rows)):
                for slot in range(slots):
                    rows[bits, twig_lanes[twig, slot]] += values[failing[pattern_of[bits]], slot]
    return mean


@kernel
def _explain(
    input_tests: Indices,
    threshold: NDArray[np.float32],
    middling_rows: Indices,
    flips: Indices,
    test_start: Indices,
    pivot: Indices,
    missing_start: Indices,
    stretch: Indices,
    tenure_start: Indices,
    tenures: Indices,
    table: NDArray[np.float32],
    scale: float,
    matrix: Matrix,
    values: Floats,
) -> None:
    table_rows, spans = np.empty_like(middling_rows), np.empty((matrix.shape[1], 2), np.uint32)
    totals = empty_lanes(stretch[-1] + 1 if len(stretch) else 1, np.float64)
    totals[0] = 0
    noted = totals.ravel()
    for row in range(len(matrix)):
        for term in range(len(table_rows)):
            table_rows[term] = middling_rows[term]
        # Finding every span first lets the processor overlap the searches.
        for column in range(matrix.shape[1]):
            value = matrix[row, column]
            thresholds, passed = threshold[input_tests[column] : input_tests[column + 1]], np.int32(0)
            for test in range(len(thresholds)):
                passed = np.int32(passed + (value >= thresholds[test]))
            own, is_unknown = test_start[input_tests[column] + passed], np.isnan(value)
            spans[column, 0] = missing_start[column] if is_unknown else min(own, pivot[column])
            spans[column, 1] = missing_start[column + 1] if is_unknown else max(own, pivot[column])
        for column in range(matrix.shape[1]):
            for flip in range(spans[column, 0], spans[column, 1]):
                table_rows[np.uint32(flips[flip] >> FLIP_SHIFT)] ^= np.uint8(flips[flip])

        run_totals(totals, stretch, table, table_rows)
        for column in range(matrix.shape[1]):
            # Two sums, so that fewer additions wait for the one before.
            first = second = 0.0
            for at in range(tenure_start[column], tenure_start[column + 1]):
                first += noted[tenures[at, 1]] - noted[tenures[at, 0]]
                second += noted[tenures[at, 3]] - noted[tenures[at, 2]]
            values[row, column] = scale * (first + second)
