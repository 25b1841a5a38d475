import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from scipy.stats import CensoredData, ecdf
from sklearn.metrics import roc_auc_score

from impact_risk.model_store.store import ModelStore
from impact_risk.schemas.errors import ImpactError
from impact_risk.service.app import create_app
from impact_risk.service.settings import Settings
from impact_risk.training.metrics import performance
from impact_risk.training.publish import publish
from impact_risk.training.study.censoring import Weighted, at_horizon, measure
from tests.study.planted import numbers, tables
from tests.synthetic import draft_model, made_up_rows

NAMES = ("age", "sex", "rdw", "creatinine")
PEOPLE = 12_000


def test_without_losses_the_figures_are_those_of_a_model_card():
    rng = np.random.default_rng(0)
    risk = rng.beta(1, 5, 5000).round(2) + 0.001
    event = rng.random(5000) < risk
    ours, card = measure(Weighted(event, np.ones(5000)), risk), performance("", event.astype(float), risk)
    assert ours.auroc == pytest.approx(roc_auc_score(event, risk))
    assert dict(ours.auroc_interval) == pytest.approx(dict(card.auroc_interval), abs=0.002)
    assert ours.brier == pytest.approx(card.brier, abs=1e-4)
    assert ours.calibration_slope == pytest.approx(card.calibration_slope, abs=1e-3)
    ratios = [risk[rows].sum() / event[rows].sum() for rows in rng.integers(0, 5000, (1000, 5000))]
    interval = [ours.ratio_interval.low, ours.ratio_interval.high]
    assert interval == pytest.approx(np.quantile(ratios, [0.025, 0.975]), abs=0.01)


@pytest.mark.parametrize("horizon", [1, 4, 4.5])
def test_the_weighted_rate_is_kaplan_and_meiers_even_with_ties(horizon):
    rng = np.random.default_rng(1)
    time, event = rng.integers(0, 8, 500).astype(float), rng.random(500) < 0.4
    weighted = at_horizon(event, time, horizon)
    expected = ecdf(CensoredData.right_censored(time, ~event)).cdf.evaluate(horizon)
    assert np.average(weighted.event, weights=weighted.weight) == pytest.approx(expected)
    assert weighted.weight.mean() == pytest.approx(1)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """People who die just as the model says, most of whom are lost before ten years, and three bad rows."""
    folder, rng = tmp_path_factory.mktemp("site"), np.random.default_rng(2)
    store = ModelStore(folder / "store")
    publish(draft_model("toy", NAMES), store)
    model, rows = store.load("toy"), made_up_rows(NAMES, PEOPLE, 5)
    rows[:, 2] = rows[:, 2].clip(11, 20)
    risks = model.risks(model.forest.margin(rows))
    luck = rng.random(PEOPLE)
    death = np.array(
        [np.interp(u, [0, *risk, 1], [0, 1, 3, 5, 10, 90]) for u, risk in zip(luck, risks, strict=True)]
    )
    lost = rng.uniform(0, 9, PEOPLE)
    table = pd.DataFrame(
        {
            "Age": rows[:, 0],
            "Gender": np.array(["M", "F"])[rows[:, 1].astype(int)],
            "RDW (%)": rows[:, 2].astype(str),
            "Creatinine [µmol/L]": rows[:, 3].astype(float) * 88.4,
            "Status": np.where(death <= lost, "dead", "alive"),
            "Months": (12 * np.minimum(death, lost)).round(4),
            "died_in_5": (death <= 5).astype(int),
        }
    )
    table.loc[0, "Age"], table.loc[1, "RDW (%)"], table.loc[2, "Creatinine [µmol/L]"] = 95, "<b>high</b>", 9e4
    table.to_csv(folder / "site.csv", index=False)
    return folder, table, risks


def validate(run_study, site, report, *options):
    folder = site[0]
    run_study(
        "validate",
        folder / "site.csv",
        "--model",
        "toy",
        "--store",
        folder / "store",
        "--report",
        report,
        *options,
    )
    return report.read_text("utf-8")


FOLLOWED = ("--outcome", "status", "--positive", "dead", "--follow-up", "months", "--time-unit", "months")


def test_a_true_model_is_found_calibrated_despite_losses_and_other_units(run_study, site, tmp_path):
    figures, refused = tables(validate(run_study, site, tmp_path / "r.html", *FOLLOWED, "--by", "Gender"))
    *measured, ten_years = (row for row in figures if row["Group"] == "everyone")
    assert [row["Horizon"] for row in measured] == ["1 year", "3 years", "5 years"]
    for row in measured:
        assert numbers(row["Expected / observed"])[0] == pytest.approx(1, abs=0.08)
        assert float(row["Calibration slope"]) == pytest.approx(1, abs=0.1)
    uncensored = roc_auc_score(site[1]["died_in_5"], site[2][:, 2])
    assert numbers(measured[2]["AUROC"])[0] == pytest.approx(uncensored, abs=0.01)
    assert "too few" in ten_years["Mean risk"]
    groups = {row["Group"]: numbers(row["People"])[0] for row in figures}
    assert groups["Gender: M"] + groups["Gender: F"] == groups["everyone"] == PEOPLE - 3
    assert [row["Row"] for row in refused] == ["2", "3", "4"]
    assert "<b>high</b>" in refused[1]["Why"]


def test_risks_and_refusals_are_the_services(run_study, site, tmp_path):
    html = validate(run_study, site, tmp_path / "r.html", "--outcome", "died_in_5", "--horizon", 5)
    (line,), refused = tables(html)
    assert "<b>" not in html
    assert numbers(line["Mean risk"])[0] == pytest.approx(100 * site[2][3:, 2].mean(), abs=0.02)
    with TestClient(create_app(Settings(store=site[0] / "store"))) as client:
        problem = client.post("/score", json={"model": "toy", "inputs": {"age": 95, "sex": "male"}}).json()
    assert refused[0]["Why"] == problem["detail"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--outcome", "died_in_5"], "Say when the outcome happened"),
        (["--outcome", "died_in_5", "--horizon", 2], "must be one of 1, 3, 5, 10"),
        (["--outcome", "dead_in_5", "--horizon", 5], "--outcome names 'dead_in_5'.*Did you mean"),
        (["--outcome", "Status", "--horizon", 5], "Name one with --positive"),
        (FOLLOWED[:-2], "go together"),
        ([*FOLLOWED[:-1], "days"], "seems to be in months"),
        ([*FOLLOWED, "--horizon", 10], "cannot be validated"),
        ([*FOLLOWED, "--by", "Age"], "--by takes up to 50"),
    ],
)
def test_a_doubt_is_an_error(run_study, site, tmp_path, options, message):
    with pytest.raises(ImpactError, match=message):
        validate(run_study, site, tmp_path / "r.html", *options)
    assert not (tmp_path / "r.html").exists()


def test_a_table_whose_every_row_is_refused_says_why(run_study, site, tmp_path):
    site[1].head(100).assign(Age=95).to_csv(tmp_path / "old.csv", index=False)
    model = ("--model", "toy", "--store", site[0] / "store", "--report", tmp_path / "r.html")
    with pytest.raises(ImpactError, match="100 for age, out of scope"):
        run_study("validate", tmp_path / "old.csv", *model, *FOLLOWED)


def test_follow_up_cut_off_in_days_reaches_its_horizon_and_namesakes_keep_their_sections(
    run_study, site, tmp_path
):
    table = site[1].assign(days=np.where(site[1]["died_in_5"], 400, 1825))
    model = ("--model", "toy", "--store", site[0] / "store", "--report", tmp_path / "r.html")
    followed = ("--outcome", "died_in_5", "--follow-up", "days", "--time-unit", "days", "--horizon", 5)
    for folder, people in (("a", 3000), ("b", 4000), ("a", 5000)):
        (tmp_path / folder).mkdir(exist_ok=True)
        table.tail(people).to_csv(tmp_path / folder / "site.csv", index=False)
        run_study("validate", tmp_path / folder / "site.csv", *model, *followed)
    sections = tables((tmp_path / "r.html").read_text("utf-8"))
    assert [numbers(line["People"])[0] for (line,) in sections] == [5000, 4000]
