import argparse
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from scipy.special import expit

from examples.covid import study
from impact_risk import ImpactError, score_frame
from impact_risk.model_store.store import ModelStore
from impact_risk.service import cli
from impact_risk.service.app import create_app
from impact_risk.service.settings import Settings
from impact_risk.training.cohort import command
from impact_risk.training.cohort.load import load_cohort
from impact_risk.training.cohort.spec import CohortSpec, Outcome, read_spec

SPEC = """
name = "readmission"
[outcome]
column = "Status"
positive = "readmitted"
[inputs]
numeric = ["Age", "Lactate"]
boolean = ["frail"]
categorical = ["ward", "sex"]
required = ["Age"]
[settings]
ignore_gaps = true
folds = 2
"""
WARDS = {"east": 0.8, "north": -0.8, "west": 0.0}


def people(count, seed):
    """Made up, so that the true risk is known. Lactate is measured mostly in those who come back."""
    generator = np.random.default_rng(seed)
    age, lactate = generator.integers(20, 90, count), generator.uniform(0.5, 4, count).round(1)
    frail, ward = generator.random(count) < 0.3, generator.choice(list(WARDS), count)
    truth = expit(-5 + 0.03 * age + 0.5 * lactate + frail + np.array([WARDS[each] for each in ward]))
    event = generator.random(count) < truth
    return pd.DataFrame(
        {
            "Age": age,
            "Lactate [mmol/L]": np.where(
                generator.random(count) < np.where(event, 0.9, 0.5), lactate, np.nan
            ),
            "frail": np.where(frail, "Y", "N"),
            "ward": ward,
            "sex": generator.choice(["male", "female"], count),
            "Status": np.where(event, "readmitted", "home"),
            "truth": truth,
        }
    )


def train(folder, frame, spec=SPEC):
    frame.to_csv(folder / "table.csv", index=False)
    (folder / "spec.toml").write_text(spec)
    parser = argparse.ArgumentParser()
    command.add_parser(parser.add_subparsers())
    arguments = parser.parse_args(
        ["cohort", f"{folder}/table.csv", f"--spec={folder}/spec.toml", f"--store={folder}/store"]
    )
    arguments.run(arguments)
    return ModelStore(folder / "store", shipped=None)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(tmp_path_factory.mktemp("cohort"), people(3000, seed=0))


@pytest.mark.parametrize(
    "left_out", [[], ["Lactate [mmol/L]"], ["ward"], ["Lactate [mmol/L]", "frail", "ward", "sex"]]
)
def test_risks_stay_calibrated_on_new_people_whatever_is_left_out(trained, left_out):
    scored = score_frame(people(20_000, seed=1).drop(columns=left_out), "readmission", store=trained.root)
    assert scored["error"].isna().all()
    assert scored["risk"].mean() / scored["truth"].mean() == pytest.approx(1, abs=0.1)
    assert scored["risk"].corr(scored["truth"]) > (0.35 if len(left_out) > 1 else 0.7)


def test_the_manifest_orders_levels_by_rate_and_has_no_horizons(trained):
    manifest = trained.manifest("readmission")
    assert [choice.value for choice in manifest.inputs[3].choices] == ["north", "west", "east"]
    assert manifest.horizon_years == [] and manifest.card.cohort.people == 3000
    assert ("lactate",) in [each.left_out for each in manifest.card.missing_inputs]


def test_every_endpoint_and_the_file_scorer_serve_it(trained, tmp_path, monkeypatch):
    with TestClient(create_app(Settings(store=trained.root))) as client:
        served = []
        for path, item in client.get("/openapi.json").json()["paths"].items():
            body = item.get("post", {}).get("requestBody", {}).get("content", {}).get("application/json", {})
            if example := body.get("examples", {}).get("readmission"):
                response = client.post(path, json=example["value"])
                assert response.is_success and '"error"' not in response.text, path
                served.append(path)
        assert {"/score", "/explain/shap", "/explain/lime/batch", "/consistency/batch"} <= set(served)
        inputs = {"age": 70, "lactate": 2.5, "ward": "east", "sex": "male"}
        risk = client.post("/score", json={"model": "readmission", "inputs": inputs}).json()["risk"]
        beyond = client.post("/score", json={"model": "readmission", "inputs": inputs | {"lactate": 12}})
        assert beyond.json()["code"] == "out_of_scope"
    monkeypatch.setattr("signal.signal", lambda *_: None)
    (tmp_path / "new.csv").write_text("Age,Lactate,Ward,Sex\n70,2.5,East,M\n")
    cli.main(["score", str(tmp_path / "new.csv"), "--model", "readmission", "--store", str(trained.root)])
    assert f",{risk}," in (tmp_path / "new.scored.csv").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("numeric =", "numerc =", "Did you mean numeric"),
        ("folds = 2", "depth = 9", "settings.depth"),
        ("folds = 2", 'title = "x"', "wrong heading"),
        ('["frail"]', '"frail"', "must be a list"),
        ('["frail"]', '["frail"', "not TOML"),
        ('["frail"]', '["frial"]', "Did you mean 'frail'"),
        ('["frail"]', '["frail", "Status"]', "both the outcome and an input"),
        ('["frail"]', '["frail", "age"]', "more than once"),
        ('required = ["Age"]', 'required = ["bmi"]', "not listed as an input"),
        ('required = ["Age"]', 'required = ["Lactate"]', r"Row \d+ \(and \d+ more\): lactate is required"),
        ('"Lactate"', '"Lactate [mg/dL]"', "the table has it in mmol/L"),
        ('"ward", "sex"', '"ward", "truth"', "different values"),
        ('positive = "readmitted"', "", "Name one as outcome.positive"),
        ('"readmitted"', '"dead"', "It holds 'home', 'readmitted'"),
        ('"readmission"', '"My Model"', "lower-case"),
        ('"readmission"', '"ehr"', "shipped model"),
    ],
)
def test_a_mistake_in_the_spec_is_named(tmp_path, old, new, message):
    with pytest.raises(ImpactError, match=message):
        train(tmp_path, people(300, seed=0), SPEC.replace(old, new))


@pytest.mark.parametrize(
    ("column", "rows", "value", "message"),
    [
        ("Age", [4], "old", "Row 6: age of 'old' is not a number"),
        ("Age", [4], "inf", "Row 6: age of inf is not possible"),
        ("frail", [4, 9], "maybe", r"Row 6 \(and 1 more\): frail of 'maybe'"),
        ("frail", slice(None), "N", "same for everyone"),
        ("Lactate [mmol/L]", slice(10, None), None, "lactate is known for"),
        ("Status", [4], None, "Row 6: outcome is required"),
        ("Status", slice(40, None), "home", "at least 30"),
    ],
)
def test_a_mistake_in_the_table_is_named(tmp_path, column, rows, value, message):
    frame = people(300, seed=0).astype(object)
    frame.loc[rows, column] = value
    with pytest.raises(ImpactError, match=message):
        train(tmp_path, frame)


def test_spellings_and_rare_values_are_merged(tmp_path):
    frame = people(300, seed=0)
    frame.loc[:3, "ward"] = [" EAST", "annex", "mobile unit", "NA"]
    frame.loc[:39, "sex"] = ["M", "F"] * 20
    frame.to_excel(tmp_path / "table.xlsx", index=False)
    (tmp_path / "spec.toml").write_text(SPEC)
    cohort = load_cohort(tmp_path / "table.xlsx", read_spec(tmp_path / "spec.toml", CohortSpec))
    assert [choice.value for choice in cohort.inputs[3].choices] == ["east", "north", "west", "other"]
    assert [choice.value for choice in cohort.inputs[4].choices] == ["female", "male"]
    np.testing.assert_array_equal(cohort.matrix[:4, 3], [0, 3, 3, np.nan])


def loaded(folder, frame, spec=SPEC):
    frame.to_csv(folder / "table.csv", index=False)
    (folder / "spec.toml").write_text(spec)
    return load_cohort(folder / "table.csv", read_spec(folder / "spec.toml", CohortSpec))


def test_a_column_of_units_must_hold_one(tmp_path):
    frame = people(300, seed=0).rename(columns={"Lactate [mmol/L]": "Lactate"}).assign(lactate_unit="mmol/L")
    frame.loc[:50, "lactate_unit"] = "MMOL/l"
    assert loaded(tmp_path, frame).inputs[1].unit.code == "mmol/L"
    with pytest.raises(ImpactError, match="the table has it in mmol/L"):
        loaded(tmp_path, frame, SPEC + '[details.Lactate]\nunit = "mg/dL"')
    frame.loc[7, "lactate_unit"] = "mg/dL"
    with pytest.raises(ImpactError, match=r"'Lactate' is in several units \('mg/dL', 'mmol/L'\)"):
        loaded(tmp_path, frame)


def test_a_dash_beside_a_plus_is_a_value(tmp_path):
    frame = people(3000, seed=0).replace({"ward": {"north": "-", "west": "+", "east": "++"}})
    scored = score_frame(frame, "readmission", store=train(tmp_path, frame).root).groupby("ward")
    np.testing.assert_allclose(scored["risk"].mean(), scored["truth"].mean(), rtol=0.2)


def test_common_values_that_are_merged_or_taken_as_unknown_are_noted(tmp_path):
    cohort = loaded(tmp_path, people(300, seed=0).assign(ward=["AA", "Aa", "NA", "b"] * 75))
    assert cohort.notes == (
        "ward: 'AA' and 'Aa' count as one value.",
        "ward: 'NA' counts as unknown, for 75 people.",
    )


def test_gaps_that_tell_of_the_outcome_are_refused_until_an_input_says_so(tmp_path, trained):
    assert any("where lactate is known" in limit for limit in trained.manifest("readmission").card.limits)
    frame, spec = people(3000, seed=0), SPEC.replace("ignore_gaps = true", "")
    with pytest.raises(ImpactError, match=r"where lactate is known.*whether it was measured"):
        train(tmp_path, frame, spec)
    frame["measured"] = frame["Lactate [mmol/L]"].notna()
    spec = spec.replace('["frail"]', '["frail", "measured"]').replace('["Age"]', '["Age", "measured"]')
    scored = score_frame(frame, "readmission", store=train(tmp_path, frame, spec).root)
    groups = scored.assign(event=scored["Status"] == "readmitted").groupby("measured")
    np.testing.assert_allclose(groups["risk"].mean(), groups["event"].mean(), rtol=0.15)


def test_noise_is_not_published_however_many_levels_it_has(tmp_path):
    generator = np.random.default_rng(0)
    frame = people(1500, seed=0).assign(ward=generator.integers(0, 50, 1500))
    frame["Status"] = generator.permutation(frame["Status"])
    with pytest.raises(ImpactError, match=r"not published.*needs more people"):
        train(tmp_path, frame, SPEC + "trees = 30")
    assert not (tmp_path / "store").exists()


def test_the_covid_page_holds_what_its_script_measures(shared, tmp_path):
    page = Path(__file__).parents[2] / "docs" / "covid.md"
    copy = Path(shutil.copy(page, tmp_path))
    study.main([str(shared / "covid" / "covid_mexico_2020.csv"), f"--page={copy}", "--patients=5"])

    def figures(path):
        rows = re.search("<!-- accuracy -->(.*?)<!-- end -->", path.read_text("utf-8"), re.S)[1]
        return [float(each) for each in re.findall(r"\b0\.\d{3}\b", rows)]

    assert copy.read_bytes() != page.read_bytes() and len(figures(copy)) == 12
    assert figures(copy) == pytest.approx(figures(page), abs=0.003)
    drawn = {path.name for path in (tmp_path / "figures" / "covid").iterdir()}
    assert drawn == set(re.findall(r"figures/covid/([\w.-]+)\)", page.read_text("utf-8")))


def test_the_outcomes_positive_value_may_be_a_number():
    assert Outcome(column="status", positive=2).positive == "2"
