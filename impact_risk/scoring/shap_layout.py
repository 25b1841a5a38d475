"""How the SHAP table is laid out, so that an explanation takes few look-ups and each is one vector addition.

Neighbouring twigs, which share most of their tests, are merged into a *term*. The outcomes of a term's tests,
as bits, pick one row of the table, and each lane of that row belongs to one input. An explanation is a
running total of rows, noted after each *stretch* of terms. Between stretches a lane or two change hands, and
an input's value is what its lanes gained during its *tenures* of them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from impact_risk.scoring.arrays import Flags, Floats, Indices, Ints, kernel
from impact_risk.scoring.forest import MAX_DEPTH, Forest
from impact_risk.scoring.lanes import LANES
from impact_risk.scoring.twigs import Twigs

FLIP_SHIFT = 8
_PLACED = LANES + 1
"""More inputs than any term can lack."""


class Flips(NamedTuple):
    """A patient's row in each term is that of a middling patient, with the bits that differ flipped."""

    middling_rows: Indices
    flips: Indices
    """Each is a term, shifted up by FLIP_SHIFT, and a bit."""
    test_start: Indices
    """The flips of test t start here. Those of one input are in the order of their thresholds."""
    pivot: Indices
    """[input]: the middling patient goes right at the input's flips before this one."""
    missing_start: Indices
    """[input]: where the flips for an unknown value start."""


class Layout(NamedTuple):
    twig_term: Ints
    twig_bits: Ints
    """[twig, bit]: which of its term's bits each bit of a twig's pattern is, as a mask."""
    twig_lanes: Ints
    """[twig, slot]"""
    first_row: Ints
    """[term]: a multiple of its row count, so that a row's low bits are the term's bits."""
    row_count: Ints
    stretch: Indices
    """[term], counted from 1."""
    tenure_start: Indices
    """Input j's tenures are in the rows tenure_start[j] to tenure_start[j + 1] of `tenures`."""
    tenures: Indices
    """Where among the noted totals an input took a lane, and where it gave it up. Two such pairs to a row."""
    flips: Flips


def lay_out(forest: Forest, twigs: Twigs, medians: Floats | None) -> Layout:
    twig_term, term_tests = _merge_twigs(forest, twigs)
    test_input = np.searchsorted(forest.tests.start, np.arange(len(forest.tests.threshold)), side="right") - 1
    order, stretch, holders = _chain_terms(_distinct(test_input[term_tests]), forest.input_count)
    twig_term, term_tests = order.argsort()[twig_term], term_tests[order]

    row_count = 1 << np.count_nonzero(term_tests, axis=1)
    largest_first = np.argsort(-row_count, kind="stable")
    first_row = row_count[largest_first].cumsum()[largest_first.argsort()] - row_count
    bit_test, twig_holders = twigs.bit_test[:, :, None], holders[stretch[twig_term], None, :]
    same_test = (bit_test == term_tests[twig_term, None, :]) & (bit_test > 0)
    tenures = [_tenures(holders == column) for column in range(forest.input_count)]
    return Layout(
        twig_term=twig_term,
        twig_bits=same_test @ (1 << np.arange(LANES)),
        twig_lanes=(twigs.slot_input[:, :, None] == twig_holders).argmax(axis=2),
        first_row=first_row,
        row_count=row_count,
        stretch=stretch.astype(np.uint32),
        tenure_start=np.cumsum([0, *map(len, tenures)]).astype(np.uint32),
        tenures=np.concatenate(tenures).astype(np.uint32),
        flips=_find_flips(forest, term_tests, test_input, first_row, medians),
    )


def _merge_twigs(forest: Forest, twigs: Twigs) -> tuple[Ints, Ints]:
    """Each twig's term, and each term's tests, padded with 0."""
    # One bit more than the deepest twig has halves the look-ups, and leaves the table's size as it was.
    most_tests = forest.depth + 1
    tree, node, level = (array[twigs.split] for array in forest.splits[:3])
    twig_term, tests_of_twig = np.empty(len(node), np.int64), twigs.bit_test.tolist()
    terms: list[set[int]] = []
    for twig in np.lexsort((node << (MAX_DEPTH - level), tree)).tolist():
        tests = set(tests_of_twig[twig]) - {0}
        if not terms or len(terms[-1] | tests) > most_tests:
            terms.append(set())
        terms[-1] |= tests
        twig_term[twig] = len(terms) - 1
    padded = [sorted(tests) + [0] * (LANES - len(tests)) for tests in terms]
    return twig_term, np.array(padded, np.int64).reshape(len(terms), LANES)


def _distinct(term_inputs: Ints) -> Ints:
    """With -1 in place of each repeat. Equal inputs come side by side."""
    return np.where(np.diff(term_inputs, axis=1, prepend=-1) == 0, -1, term_inputs)


@kernel
def _chain_terms(term_inputs: Ints, input_count: int) -> tuple[Ints, Ints, Ints]:
    """An order in which lanes seldom change hands, each term's stretch, and [stretch, lane] the holders."""
    terms = len(term_inputs)
    uses = np.zeros((input_count + 1, terms), np.int8)
    for term in range(terms):
        for column in term_inputs[term]:
            uses[column, term] = column >= 0
    lacking = uses.sum(axis=0).astype(np.int8)  # How many of each term's inputs hold no lane.
    order, stretch = np.empty(terms, np.int64), np.empty(terms, np.int64)
    holders = np.full((terms + 1, LANES), -1)
    placed = stretches = 0
    while placed < terms:
        wanted, stretches = term_inputs[lacking.argmin()], stretches + 1
        lanes = holders[stretches]
        lanes[:] = holders[stretches - 1]
        for column in wanted:
            if column >= 0 and column not in lanes:
                lacking -= uses[column]
                lane = _least_missed_lane(lanes, wanted, uses, lacking)
                lacking += uses[lanes[lane]]
                lanes[lane] = column
        for ready in np.flatnonzero(lacking == 0):
            order[placed], stretch[placed], lacking[ready], uses[:, ready] = ready, stretches, _PLACED, 0
            placed += 1
    return order, stretch, holders[: stretches + 1]


@kernel
def _least_missed_lane(lanes: Ints, wanted: Ints, uses: NDArray[np.int8], lacking: NDArray[np.int8]) -> int:
    """A term would miss an input eight times less for each other input that it lacks."""
    best, least = 0, np.inf
    for lane in range(LANES):
        if lanes[lane] < 0 or lanes[lane] not in wanted:
            used, missed = uses[lanes[lane]], np.int32(0)
            for term in range(len(lacking)):
                missed = np.int32(missed + np.int32(used[term] * 8**3 >> 3 * lacking[term]))
            if missed < least:
                best, least = lane, float(missed)
    return best


def _tenures(held: Flags) -> Ints:
    """From [stretch, lane]. A tenure of no length fills the last row."""
    lane, stretch = np.nonzero(np.diff(held, axis=0, append=False).T)
    places = stretch * LANES + lane
    return np.append(places, np.zeros(len(places) % 4, np.int64)).reshape(-1, 4)


def _find_flips(
    forest: Forest, term_tests: Ints, test_input: Ints, first_row: Ints, medians: Floats | None
) -> Flips:
    term, position = np.nonzero(term_tests)
    order = np.argsort(term_tests[term, position], kind="stable")
    term, bit, test = term[order], 1 << position[order], term_tests[term, position][order]
    test_start = np.searchsorted(test, np.arange(len(test_input) + 1))
    input_start = test_start[forest.tests.start]
    if medians is None:
        pivot = (input_start[:-1] + input_start[1:]) // 2
    else:
        passed = test[medians[test_input[test]] >= forest.tests.threshold[test]]
        pivot = input_start[:-1] + np.bincount(test_input[passed], minlength=forest.input_count)
    goes_right = np.arange(len(test)) < pivot[test_input[test]]
    (differs,) = np.nonzero(goes_right != forest.tests.missing_right[test])
    flips = term << FLIP_SHIFT | bit
    return Flips(
        middling_rows=(first_row + np.bincount(term, bit * goes_right, len(term_tests))).astype(np.uint32),
        flips=np.append(flips, flips[differs]).astype(np.uint32),
        test_start=test_start.astype(np.uint32),
        pivot=pivot.astype(np.uint32),
        missing_start=(len(test) + np.searchsorted(differs, input_start)).astype(np.uint32),
    )
