"""Requests that arrive together are scored together, and none can tell."""

import asyncio
import random

import httpx
import pytest

from impact_risk.scoring.forest import Forest
from impact_risk.scoring.records import MAX_UNKNOWN_NAMES

QUESTIONS = [
    ("/score", {}),
    ("/score", {"horizon_years": 10}),
    ("/score", {"horizon_years": 2}),
    ("/explain/shap", {}),
    ("/explain/shap", {"reference": "peers"}),
    ("/explain/lime", {}),
    ("/consistency", {}),
    ("/explain/curve", {"input": "rdw"}),
    ("/explain/curve", {"input": "nothing"}),
]
EXTRAS = [
    *[{}] * 4,
    {"creatinine": {"value": 90, "unit": "umol/L"}},
    {"rdw": 24.5},
    {"age": 130},
    {"creatinin": 1},
    {f"x{number}": 1 for number in range(MAX_UNKNOWN_NAMES)},
]


@pytest.fixture
def matrix_sizes(monkeypatch):
    sizes, margin = [], Forest.margin
    monkeypatch.setattr(Forest, "margin", lambda self, rows: sizes.append(len(rows)) or margin(self, rows))
    return sizes


def post_together(client, requests):
    async def app(scope, receive, send):
        await client.app({**scope, "state": dict(client.app_state)}, receive, send)

    async def post_all():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as own:
            return await asyncio.gather(*(own.post(path, json=body) for path, body in requests))

    return client.portal.call(post_all)


def test_each_gets_the_answer_and_the_record_that_it_would_get_alone(client, matrix_sizes):
    generator, requests = random.Random(0), []
    for _ in range(400):
        path, options = generator.choice(QUESTIONS)
        inputs = {"age": generator.randrange(25, 85), "sex": generator.choice(["male", "female"])}
        inputs |= {"rdw": generator.uniform(12, 16)} | generator.choice(EXTRAS)
        requests.append(
            (path, {"model": generator.choice(["professional", "ehr"]), "inputs": inputs, **options})
        )

    together = post_together(client, requests)
    assert max(matrix_sizes) > 10
    assert {response.status_code for response in together} == {200, 422}
    for (path, body), response in zip(requests, together, strict=True):
        request_id = response.headers["x-request-id"]
        assert response.json() == client.post(path, json=body).json() | {"request_id": request_id}
        recorded = client.get(f"/predictions/{request_id}").json().get("records", [])
        assert [each["risk"] for each in recorded] == (
            [response.json()["risk"]] if response.is_success else []
        )


def test_a_failure_on_one_patient_falls_on_no_other(client, monkeypatch):
    margin = Forest.margin

    def fail_at_50(self, rows):
        assert 50 not in rows
        return margin(self, rows)

    monkeypatch.setattr(Forest, "margin", fail_at_50)
    bodies = [{"model": "professional", "inputs": {"age": age, "sex": "male"}} for age in (40, 50, 60)]
    responses = post_together(client, [("/score", body) for body in bodies])
    assert [response.status_code for response in responses] == [200, 500, 200]
