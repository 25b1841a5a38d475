"""Logs and metrics: what they hold, and what they never hold."""

import json
import logging
import re
from datetime import date

import httpx

from impact_risk.scoring import answers
from impact_risk.service.database.tables import metadata
from impact_risk.service.logs import JsonFormatter
from tests.operations.support import INPUTS, REQUEST, batch_of, bearer, total, under_load, wait_for_more

WORD, NUMBER = "Zyxmarker", 13.918273645


def test_metrics_and_log_lines_add_up_over_several_workers(site):
    with site.serve(workers=2) as (url, _):
        site.wait_for_workers(2)
        with under_load(url, clients=16) as replies:
            wait_for_more(replies, 1000)
        httpx.post(f"{url}/score/batch", json=batch_of([{"age": 50, "sex": "male"}] * 3 + [{"age": 50}] * 2))
        for _ in range(4):
            httpx.post(f"{url}/score", json={**REQUEST, "inputs": {**INPUTS, "age": -1}})
        scrapes = [httpx.get(f"{url}/metrics").text for _ in range(4)]

    count, model = len(replies), {"model": "plain", "version": site.store.current_version("plain")}
    for text in scrapes:
        assert total(text, "impact_requests_total", endpoint="/score", status="200", **model) == count
        assert total(text, "impact_request_seconds_count", endpoint="/score", **model) == count + 4
        assert total(text, "impact_predictions_total", **model) == count + 3
        for name, missing in {"age": 0, "rdw": 3, "diabetes": count + 3}.items():
            assert total(text, "impact_missing_inputs_total", input=name, **model) == missing
        assert total(text, "impact_refusals_total", endpoint="/score", code="impossible_value") == 4
        assert total(text, "impact_refusals_total", endpoint="/score/batch", code="required") == 2
    logged = [
        line for line in site.log_lines() if (line.get("endpoint"), line.get("status")) == ("/score", 200)
    ]
    assert sorted(line["request_id"] for line in logged) == sorted(r.body["request_id"] for r in replies)


def marked_bodies():
    good = {**INPUTS, "rdw": NUMBER}
    patient = {"resourceType": "Patient", "id": WORD, "gender": "male", "name": [{"family": WORD}]}
    patient["birthDate"] = f"{date.today().year - 60}-01-01"
    context = {"patientId": WORD, "userId": f"Practitioner/{WORD}"}
    return [
        {**REQUEST, "inputs": good},
        {**REQUEST, "inputs": {**good, "age": NUMBER, "sex": WORD, WORD: 1}},
        {**REQUEST, "inputs": {**good, "creatinine": {"value": NUMBER, "unit": WORD}}},
        {**REQUEST, "version": WORD},
        {"model": WORD, "inputs": good, WORD: NUMBER},
        {"model": "plain", "patients": [{"id": WORD, "inputs": good}, {"id": "2", "inputs": {WORD: NUMBER}}]},
        {"resourceType": "Bundle", "type": "collection", "entry": [{"resource": patient}]},
        {"hook": "patient-view", "hookInstance": WORD, "context": context, "prefetch": {"patient": patient}},
        {"feedback": [{"card": WORD, "outcome": "overridden", "overrideReason": {"userComment": WORD}}]},
    ]


def test_a_marker_sent_to_every_route_is_in_no_log_metric_or_table(any_site, request, tmp_path):
    headers = {**bearer(any_site.key()), "X-Request-ID": WORD, "User-Agent": WORD}
    bodies = [*map(json.dumps, marked_bodies()), f'{{"{WORD}": {NUMBER}', WORD * 40_000]
    with any_site.serve() as (url, _), httpx.Client(base_url=url, headers=headers, timeout=60) as client:
        statuses = set()
        for template in [*client.get("/openapi.json").json()["paths"], "/{other}", "/static/{other}"]:
            path = re.sub(r"{\w+}", WORD, template)
            statuses.add(client.get(path, params={"patient": WORD, "version": WORD}).status_code)
            statuses.add(client.post(path, headers=bearer(WORD)).status_code)
            statuses |= {client.post(path, content=body).status_code for body in bodies}
        metrics = client.get("/metrics").text
    assert statuses >= {200, 400, 401, 404, 405, 413, 422} and max(statuses) < 500

    with any_site.connection() as connection:
        tables = repr([connection.execute(table.select()).all() for table in metadata.tables.values()])
    assert "/score/batch" in tables and "/score/batch" in metrics and len(any_site.log_lines()) > 100
    files = [any_site.log, *tmp_path.glob("impact.db*")]
    if any_site.database_url.startswith("postgresql"):
        files.append(request.getfixturevalue("cluster").log)
    for text in (tables, metrics, *(file.read_text("latin-1") for file in files)):
        assert WORD.lower() not in text.lower() and str(NUMBER)[:9] not in text


def test_a_failure_is_logged_by_its_place_and_not_its_words(client, monkeypatch, caplog):
    def fail(*_):
        raise ValueError(f"cannot score {WORD}")

    monkeypatch.setattr(answers, "score", fail)
    response = client.post("/score", json=REQUEST)
    logging.getLogger("some.library").warning("GET /Patient/%s", WORD)
    pooled, ours, theirs = (JsonFormatter().format(record) for record in caplog.records)
    assert response.status_code == 500 and WORD not in response.text + pooled + ours + theirs
    line = json.loads(ours)
    assert (line["request_id"], line["exception"]) == (response.json()["request_id"], "ValueError")
    assert line["traceback"][-1].endswith(" in fail")
