from itertools import combinations, product
from math import comb

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from lime.lime_tabular import LimeTabularExplainer

from impact_risk.schemas.errors import PublishRefused
from impact_risk.schemas.inputs import InputSpec
from impact_risk.scoring.bins import Bins
from impact_risk.scoring.lime import LimeExplainer
from impact_risk.scoring.sampled_lime import sample_lime
from impact_risk.scoring.shap import ShapExplainer
from impact_risk.training.export import forest_of
from impact_risk.training.oracles import library_shap, xgboost_margin
from impact_risk.training.reference import lime_bins
from tests.scoring.ensembles import GRID, booster_of, boosters, matrices

NUMBER = InputSpec(name="x", label="X", type="number")


def our_shap(booster, rows, reference, weights, medians=None):
    explainer = ShapExplainer(forest_of(booster), medians)
    table = explainer.table(explainer.count(reference, weights))
    return table.base_margin, explainer.explain(rows, table)


@settings(max_examples=150)
@given(boosters(), st.data())
def test_margin_is_xgboosts(booster, data):
    rows, forest = data.draw(matrices(booster, 40)), forest_of(booster)
    margins = forest.margin(rows)
    np.testing.assert_allclose(margins, xgboost_margin(booster, rows), rtol=0, atol=2e-5)
    assert (
        forest.margin_bounds[0] - 1e-12 <= margins.min() <= margins.max() <= forest.margin_bounds[1] + 1e-12
    )


@settings(max_examples=100)
@given(boosters(), st.data())
def test_shap_is_the_shap_packages_with_weights_as_repeats(booster, data):
    rows, reference = data.draw(matrices(booster, 20)), data.draw(matrices(booster, 12))
    weights = np.array([data.draw(st.integers(1, 3)) for _ in reference])
    base, values = our_shap(booster, rows, reference, weights)
    theirs = library_shap(booster, rows, reference.repeat(weights, axis=0))
    np.testing.assert_allclose(values, theirs, rtol=0, atol=1e-5)
    np.testing.assert_allclose(base + values.sum(axis=1), xgboost_margin(booster, rows), rtol=0, atol=2e-5)


@given(boosters(), st.data())
def test_shap_is_the_same_to_the_bit_whatever_the_medians(booster, data):
    rows, reference = data.draw(matrices(booster, 20)), data.draw(matrices(booster, 12))
    (medians,), weights = data.draw(matrices(booster, 1)), np.ones(len(reference), int)
    np.testing.assert_array_equal(
        our_shap(booster, rows, reference, weights, medians)[1],
        our_shap(booster, rows, reference, weights)[1],
    )


@given(boosters(), st.data())
def test_shap_meets_shapleys_definition(booster, data):
    (row,), reference = data.draw(matrices(booster, 1)), data.draw(matrices(booster, 6))
    inputs = range(len(row))
    coalitions = [frozenset(each) for size in range(len(row) + 1) for each in combinations(inputs, size)]
    worth = {
        members: xgboost_margin(booster, np.where(np.isin(inputs, list(members)), row, reference)).mean()
        for members in coalitions
    }
    expected = [
        sum((worth[c | {j}] - worth[c]) / comb(len(row) - 1, len(c)) for c in coalitions if j not in c)
        / len(row)
        for j in inputs
    ]
    _, values = our_shap(booster, row[None], reference, np.ones(len(reference), int))
    np.testing.assert_allclose(values[0], expected, rtol=0, atol=1e-5)


@given(boosters(), st.data())
def test_lime_is_the_weighted_regression_over_every_possible_sample(booster, data):
    (row,) = data.draw(matrices(booster, 1))
    known = np.flatnonzero(~np.isnan(row))
    levels, edges = GRID[[1, 3, 4]].astype(float), GRID[[1, 3]].astype(float)
    sizes = np.array([[data.draw(st.integers(1, 9)) for _ in levels] for _ in row])
    frequency = sizes / sizes.sum(axis=1, keepdims=True)
    bins = [Bins(edges, each, levels, np.zeros(3), levels, levels) for each in frequency]

    drawn = np.array(list(product(range(3), repeat=len(known))), int).reshape(3 ** len(known), len(known))
    samples = np.tile(row, (len(drawn), 1))
    samples[:, known] = levels[drawn]
    same_bin = drawn == np.searchsorted(edges, row[known])
    kernel = np.exp(-(~same_bin).sum(axis=1) / (2 * 0.75**2 * max(len(known), 1)))
    root = np.sqrt(frequency[known, drawn].prod(axis=1) * kernel)
    design = np.column_stack([np.ones(len(drawn)), same_bin])
    expected = np.linalg.lstsq(design * root[:, None], xgboost_margin(booster, samples) * root)[0]

    fit = LimeExplainer(forest_of(booster), bins).explain(row[None])
    np.testing.assert_allclose([fit.intercept[0], *fit.coefficients[0, known]], expected, rtol=0, atol=1e-5)
    assert not fit.coefficients[0, np.isnan(row)].any()


@settings(max_examples=15)
@given(boosters(), st.integers(0, 1000))
def test_lime_is_within_sampling_error_of_the_lime_package(booster, seed):
    generator, inputs = np.random.default_rng(seed), booster.num_features()
    # Some inputs are continuous. In others, whole bins hold a single value that is also a threshold.
    cohort = np.where(
        generator.random(inputs) < 0.5,
        generator.normal(0.5, 1.5, (400, inputs)),
        generator.choice(GRID[2:5], (400, inputs)),
    ).astype(np.float32)
    bins = [lime_bins(NUMBER, column, np.ones(400, int)) for column in cohort.T]
    row = cohort[0].copy()
    row[1:][generator.random(inputs - 1) < 0.25] = np.nan

    def margin(matrix):
        return xgboost_margin(booster, matrix)

    runs = np.array(
        [np.append(*sample_lime(margin, bins, [False] * inputs, row, 5000, s)) for s in range(10)]
    )
    fit = LimeExplainer(forest_of(booster), bins).explain(row[None])
    gaps = np.abs(np.append(fit.intercept, fit.coefficients) - runs.mean(axis=0))
    assert (gaps <= 6 * runs.std(axis=0, ddof=1) / np.sqrt(len(runs)) + 0.01).all()


def test_lime_matches_the_package_left_to_bin_the_cohort_itself():
    booster = booster_of([(0, 0.1, True, (1, 1.0, True, -1.0, 0.5), (0, 0.7, False, 0.2, 1.4))], 2)
    cohort = np.random.default_rng(0).normal(0.5, 1, (20_000, 2)).astype(np.float32)
    row = np.array([0.6, 1.5], np.float32)
    explainer = LimeTabularExplainer(cohort.astype(float), mode="regression", random_state=0)
    theirs = explainer.explain_instance(row, lambda x: xgboost_margin(booster, x), num_samples=200_000)
    bins = [lime_bins(NUMBER, column, np.ones(len(cohort), int)) for column in cohort.T]
    fit = LimeExplainer(forest_of(booster), bins).explain(row[None])
    np.testing.assert_allclose(fit.coefficients[0], [c for _, c in sorted(theirs.local_exp[1])], atol=0.015)
    assert fit.intercept[0] == pytest.approx(theirs.intercept[1], abs=0.015)


@pytest.mark.parametrize("value", [1.0, 2.0], ids=["everyone's bin", "an empty bin"])
def test_lime_is_zero_where_the_bin_holds_everyone_or_no_one(value):
    bins = [lime_bins(NUMBER, np.ones(30, np.float32), np.ones(30, int))]
    forest = forest_of(booster_of([(0, 1.5, True, -1.0, 1.0)], 1))
    fit = LimeExplainer(forest, bins).explain(np.array([[value]], np.float32))
    assert fit.coefficients[0, 0] == 0
    assert fit.intercept[0] == pytest.approx(forest.base_margin - 1)


def test_a_tree_that_is_too_deep_is_refused():
    tree = 1.0
    for _ in range(7):
        tree = (0, 1.0, True, 0.0, tree)
    with pytest.raises(PublishRefused, match="deeper than 6"):
        forest_of(booster_of([tree], 1))


def test_a_matrix_of_the_wrong_width_never_reaches_a_kernel():
    with pytest.raises(ValueError, match="2 columns"):
        forest_of(booster_of([(1, 1.0, True, 0.0, 1.0)], 2)).margin(np.zeros((3, 1), np.float32))


@pytest.mark.parametrize(("inputs", "depth"), [(9, 3), (40, 4), (150, 6)])
def test_shap_is_the_shap_packages_with_more_inputs_than_lanes(inputs, depth):
    generator = np.random.default_rng(inputs)
    cohort = generator.normal(size=(600, inputs)).astype(np.float32)
    cohort[generator.random(cohort.shape) < 0.15] = np.nan
    cohort[:, 3] = 0
    data = xgboost.DMatrix(cohort, generator.random(len(cohort)) < 0.4, nthread=1)
    booster = xgboost.train({"objective": "binary:logistic", "max_depth": depth, "nthread": 1}, data, 40)
    rows, reference = cohort[:30], cohort[30:60]
    _, values = our_shap(booster, rows, reference, np.ones(len(reference), int))
    np.testing.assert_allclose(values, library_shap(booster, rows, reference), rtol=0, atol=1e-5)
    assert not values[:, 3].any()
