"""Made-up cohorts whose answers are known."""

import base64
import io
import re
from html import unescape

import numpy as np
from scipy.special import expit

from impact_risk.schemas.inputs import InputSpec
from impact_risk.training.study import figures
from impact_risk.training.study.plan import Plan
from impact_risk.training.study.report import Section
from impact_risk.training.study.study import People, Study
from impact_risk.training.study.trees import Training


def draw(log_odds, rng):
    return (rng.random(len(log_odds)) < expit(log_odds)).astype(float)


def training_of(matrix, outcome):
    return Training(matrix.astype(np.float32), outcome, np.arange(len(outcome)) % 5 == 0, 0)


def people_of(columns, outcomes, specs=()):
    """Each column is a plain number unless `specs` declares it."""
    declared = {spec.name: spec for spec in specs}
    inputs = tuple(declared.get(name) or InputSpec(name=name, label=name, type="number") for name in columns)
    matrix = np.column_stack(list(columns.values())).astype(np.float32)
    return People(
        "made up", "Made up.", inputs, {spec.name for spec in specs if spec.choices}, matrix, outcomes
    )


def study_of(columns, outcomes, specs=(), **plan):
    return Study(people_of(columns, outcomes, specs), Plan(**plan), workers=1)


def written(part, study):
    section = Section("A part", "", None)
    with figures.style():
        part.write(study, section)
    return section.html


def tables(html):
    """Each table as rows of {heading: text}."""
    found = []
    for table in re.findall("<table>.*?</table>", html, re.DOTALL):
        header, *rows = (
            [unescape(cell) for cell in re.findall("<t[hd][^>]*>(.*?)</t[hd]>", row, re.DOTALL)]
            for row in re.findall("<tr>(.*?)</tr>", table, re.DOTALL)
        )
        found.append([dict(zip(header, row, strict=True)) for row in rows])
    return found


def numbers(cell):
    return [float(each) for each in re.findall(r"[-+]?\d+\.?\d*", cell.replace(",", ""))]


def images(html):
    return [io.BytesIO(base64.b64decode(each)) for each in re.findall('base64,([^"]+)"', html)]
