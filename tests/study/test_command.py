import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from impact_risk.schemas.errors import ImpactError
from impact_risk.service.app import create_app
from impact_risk.service.settings import Settings
from tests.study.planted import draw, images, numbers, tables

AWKWARD = "</section><script>alert(1)</script> $\\frac$ & 年齢"
SPEC = f"""
name = "ward"
population = '{AWKWARD}'
settings = {{ trees = 60, folds = 2, ignore_gaps = true }}
outcome.column = "died"
details.lactate.label = '{AWKWARD}'
[inputs]
numeric = ["age", "lactate", "noise"]
categorical = ["unit"]
required = ["age"]
"""
PLAN = 'age_cuts = []\nintervals = [{ input = "lactate", low = 0, high = 2 }]\n'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("ward"), np.random.default_rng(0)
    age, lactate, unit = (
        rng.integers(20, 90, 2500),
        rng.lognormal(0.5, 0.6, 2500).round(1),
        rng.integers(0, 3, 2500),
    )
    died = draw(0.04 * (age - 60) + 2.5 * (lactate > 3) + 1.5 * (unit == 1) - 2.5, rng)
    table = pd.DataFrame(
        {"age": age, "lactate": lactate, "noise": rng.normal(size=2500).round(2), "died": died}
    )
    table["unit"] = np.array(["<i>a</i>", "b", "c"])[unit]
    # Mostly the well go untested, which a served model must not read as health.
    table.loc[rng.random(2500) < np.where(died, 0.03, 0.2), "lactate"] = np.nan
    table.to_csv(folder / "ward.csv", index=False)
    (folder / "spec.toml").write_text(SPEC, "utf-8")
    (folder / "plan.toml").write_text(PLAN)
    return folder


@pytest.fixture(scope="module")
def cohort(folder):
    return folder / "ward.csv", "--spec", folder / "spec.toml"


@pytest.fixture(scope="module")
def report(run_study, folder, cohort):
    run_study("all", *cohort, "--plan", folder / "plan.toml", "--report", folder / "study.html")
    return (folder / "study.html").read_text("utf-8")


def test_every_part_is_in_one_report_that_needs_nothing_else(report):
    assert report.count("<section") == report.count("</section>") == 5
    assert all(link.startswith(("#", "data:")) for link in re.findall('(?:src|href)="([^"]*)"', report))
    assert numbers(tables(report)[-1][0]["everyone"])[0] < 10


def test_a_users_text_stays_text(report):
    assert "<script" not in report and "<i>" not in report
    assert AWKWARD in [row["Input"] for row in tables(report)[1]]
    drawings = [ElementTree.parse(image).getroot() for image in images(report)]
    assert AWKWARD in [text.strip() for text in drawings[1].itertext()]
    assert not [node for drawing in drawings for node in drawing.iter() if node.tag.endswith("script")]


def test_a_part_replaces_its_own_section_and_repeats_exactly(run_study, folder, cohort, report, tmp_path):
    (path := tmp_path / "study.html").write_text(report, "utf-8")
    run_study("explanations", *cohort, "--plan", folder / "plan.toml", "--report", path, "--workers", 1)
    assert path.read_text("utf-8") == report
    run_study("intervals", *cohort, "--report", path)
    assert tables(path.read_text("utf-8")) == tables(report)[:-1]


def test_a_selection_from_the_report_is_published_and_served(run_study, folder, cohort, report):
    (chosen,) = (row for row in tables(report)[3] if row["Inputs"] == "3")
    names = chosen["Names, most important first"]
    run_study("publish", *cohort, "--inputs", names, "--name", "short", "--store", folder / "store")
    table = pd.read_csv(folder / "ward.csv")
    with TestClient(create_app(Settings(store=folder / "store"))) as client:

        def risks(patients):
            body = {
                "model": "short",
                "patients": [{"id": str(k), "inputs": x} for k, x in enumerate(patients)],
            }
            return [each["risk"] for each in client.post("/score/batch", json=body).json()["results"]]

        assert [spec["name"] for spec in client.get("/models/short").json()["inputs"]] == [
            "age",
            "lactate",
            "unit",
        ]
        well, ill = risks([{"age": 60, "unit": "c", "lactate": lactate} for lactate in (1, 5)])
        assert (well, ill) == pytest.approx((0.076, 0.5), rel=0.35)
        untested = risks(table[["age", "unit"]].head(1000).to_dict("records"))
        assert np.mean(untested) == pytest.approx(table["died"].mean(), rel=0.12)


def test_a_file_that_is_not_a_report_is_left_alone(run_study, folder, cohort):
    before = (folder / "ward.csv").read_bytes()
    with pytest.raises(ImpactError, match="not a study's report"):
        run_study("models", *cohort, "--report", folder / "ward.csv")
    assert (folder / "ward.csv").read_bytes() == before


def test_mistakes_are_named(run_study, folder, cohort, tmp_path):
    pd.read_csv(folder / "ward.csv").head(80).to_csv(tmp_path / "few.csv", index=False)
    to_store, to_report = ("--store", tmp_path), ("--report", tmp_path / "r.html")
    for message, arguments in {
        "go together": ("models", cohort[0], *to_report),
        "no folder": ("models", *cohort, "--report", tmp_path / "none" / "r.html"),
        "needs at least 50": ("models", tmp_path / "few.csv", *cohort[1:], *to_report),
        "not a key": ("models", *cohort, "--plan", folder / "spec.toml", *to_report),
        "Did you mean lactate": ("publish", *cohort, "--inputs", "lactat", "--name", "x", *to_store),
        "shipped model": ("publish", *cohort, "--inputs", "age", "--name", "public", *to_store),
        "lower-case": ("publish", *cohort, "--inputs", "age", "--name", "../x", *to_store),
    }.items():
        with pytest.raises(ImpactError, match=message):
            run_study(*arguments)


def test_help_imports_no_heavy_library():
    code = "import sys, impact_risk.training.study.command; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
