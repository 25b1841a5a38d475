from math import log

import pytest

from impact_risk.schemas.responses import LimeResponse, ScoreResponse, ShapResponse
from impact_risk.scoring import wording

PATIENT = {"model": "professional", "inputs": {"age": 67, "sex": "male", "rdw": 14.2}}


@pytest.mark.parametrize(
    ("risk", "words"),
    [
        (0, "fewer than 1 of 1,000"),
        (0.00049, "fewer than 1 of 1,000"),
        (0.0005, "about 1 of 1,000"),
        (0.0099, "about 10 of 1,000"),
        (0.01, "about 1 of 100"),
        (0.0849, "about 8 of 100"),
        (0.125, "about 13 of 100"),
        (0.994, "about 99 of 100"),
        (1, "more than 99 of 100"),
    ],
)
def test_a_risk_in_words(risk, words):
    assert wording.in_words(risk) == words


@pytest.mark.parametrize(
    ("years", "event"), [(None, "relapse"), (1, "relapse within 1 year"), (5, "relapse within 5 years")]
)
def test_the_summary_names_the_outcome_and_any_horizon(years, event):
    assert (
        wording.summary("relapse", years, 0.08, wording.LIKE_YOU)
        == f"The model expects {event} in about 8 of 100 people like you."
    )


@pytest.mark.parametrize(
    ("percentile", "place"),
    [
        (0, "lower than that of 99%"),
        (28.2, "lower than that of 72%"),
        (71.6, "higher than that of 72%"),
        (100, "higher than that of 99%"),
    ],
)
def test_the_place_among_peers(percentile, place):
    assert place in wording.peer_comparison("male, age 65-69", 0.11, percentile, risk=0.2)


def test_a_risk_above_most_peers_yet_below_their_average_is_explained():
    assert "pulled up" in wording.peer_comparison("men", 0.11, 62, risk=0.09)
    assert "pulled up" not in wording.peer_comparison("men", 0.11, 80, risk=0.15)
    assert "pulled up" not in wording.peer_comparison("men", 0.11, 30, risk=0.05)


def test_a_score_words_its_own_numbers(api):
    score = ScoreResponse(**api.post("/score", json=PATIENT | {"horizon_years": 10}).json())
    assert f"within 10 years in {wording.in_words(score.risk)}" in score.summary
    assert score.frequency.people == round(score.risk * score.frequency.out_of)
    assert score.words_by_horizon == {
        years: wording.in_words(risk) for years, risk in score.risk_by_horizon.items()
    }
    assert score.peers.summary.endswith(f"{wording.in_words(score.peers.mean_risk)}.")


@pytest.mark.parametrize(
    ("path", "schema"), [("/explain/shap", ShapResponse), ("/explain/lime", LimeResponse)]
)
def test_each_factor_is_an_odds_ratio(api, path, schema):
    factors = schema(**api.post(path, json=PATIENT).json()).attributions
    assert len(factors) == 3
    assert [log(each.odds_ratio) for each in factors] == pytest.approx([each.attribution for each in factors])
