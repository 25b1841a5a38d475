import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from uuid import UUID, uuid4

import httpx
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from hypothesis import given
from hypothesis import strategies as st

from impact_risk.service.audit.pruning import prune
from impact_risk.service.database.schema import MIGRATIONS
from impact_risk.service.database.tables import REVISION, metadata
from impact_risk.service.errors import BadSetUp
from impact_risk.service.request_ids import first_request_id, new_request_id, time_of
from tests.operations.support import INPUTS, REQUEST, batch_of, wait_until


def test_every_answer_can_be_read_back_and_no_refusal_is_recorded(any_site):
    with any_site.client() as client:
        assert client.post("/score", json={"model": "plain", "inputs": {}}).status_code == 422
        assert any_site.records() == []
        for endpoint in ("/score", "/explain/shap", "/explain/lime", "/consistency"):
            before = datetime.now(UTC)
            response = client.post(endpoint, json=REQUEST)
            answer, after = response.json(), datetime.now(UTC)
            (record,) = client.get(f"/predictions/{response.headers['x-request-id']}").json()["records"]
            assert before <= datetime.fromisoformat(record.pop("time")) <= after
            assert record == {
                "request_id": answer["request_id"],
                "position": 0,
                "client": "local",
                "endpoint": endpoint,
                "model": "plain",
                "version": answer["model"]["version"],
                "horizon_years": None,
                "risk": answer["risk"],
                "inputs": None,
            }
        assert client.get(f"/predictions/{uuid4()}").status_code == 404


def test_a_batch_has_a_record_for_each_answered_patient_in_its_place(any_site):
    patients = [{**INPUTS, "age": 20 + place % 60 if place % 7 else -1} for place in range(1500)]
    with any_site.client() as client:
        response = client.post("/score/batch", json=batch_of(patients))
        records = client.get(f"/predictions/{response.headers['x-request-id']}").json()["records"]
    risks = {place: each["risk"] for place, each in enumerate(response.json()["results"]) if place % 7}
    assert {record["position"]: record["risk"] for record in records} == risks


def test_the_listing_is_paged_newest_first_and_filtered_by_time(any_site):
    with any_site.client() as client:
        client.post("/score/batch", json=batch_of([INPUTS] * 7))
        for _ in range(4):
            client.post("/score", json=REQUEST)
        seen, query = [], {"limit": 3}
        while query.get("cursor", True):
            page = client.get("/predictions", params=query).json()
            seen, query["cursor"] = seen + page["records"], page["next_cursor"]
            client.post("/score", json=REQUEST)
        stored = [(record.request_id, record.position) for record in any_site.records()[:11]]
        assert [(record["request_id"], record["position"]) for record in seen] == stored[::-1]

        def listed(**query):
            return client.get("/predictions", params=query).json()["records"]

        assert listed(since=seen[3]["time"], until=seen[0]["time"], client="local") == seen[1:4]
        assert listed(model="other") == listed(client="other") == listed(until="0001-01-01T00:00:00") == []


def test_inputs_are_stored_when_asked_for_and_give_the_same_risk_again(any_site):
    inputs = {**INPUTS, "creatinine": {"value": 97, "unit": "umol/L"}, "diabetes": False, "smoking": "never"}
    with any_site.client(audit_inputs=True) as client:
        client.post("/score", json={**REQUEST, "inputs": inputs})
        (record,) = client.get("/predictions").json()["records"]
        assert record["inputs"] == inputs
        again = {name: record[name] for name in ("model", "version", "inputs")}
        assert client.post("/score", json=again).json()["risk"] == record["risk"]


def test_pruning_deletes_only_what_is_older(any_site, impact):
    with any_site.client() as client:
        client.post("/score/batch", json=batch_of([INPUTS] * 2500))
        between = datetime.now(UTC)
        kept = client.post("/score", json=REQUEST).json()["request_id"]
    assert "Deleted 0 " in impact(any_site, "audit", "prune", "--older-than-days", "1")
    with any_site.connection() as connection:
        assert prune(connection, between) == 2500
    assert [record.request_id for record in any_site.records()] == [kept]
    assert "Deleted 1 " in impact(any_site, "audit", "prune", "--older-than-days", "0")


def test_an_answer_that_cannot_be_recorded_is_withheld(site, tmp_path):
    with site.client() as client, closing(sqlite3.connect(tmp_path / "impact.db")) as outsider:
        outsider.execute("ALTER TABLE predictions RENAME TO away")
        refused = client.post("/score", json=REQUEST)
        assert (refused.status_code, refused.json()["code"]) == (503, "database_unavailable")
        assert "risk" not in refused.json() and refused.headers["retry-after"]
        outsider.execute("ALTER TABLE away RENAME TO predictions")
        assert client.post("/score", json=REQUEST).status_code == 200
    assert len(site.records()) == 1


@pytest.mark.parametrize("sync", [False, True])
def test_a_locked_sqlite_file_holds_up_only_the_answers_that_need_a_record(site, tmp_path, sync):
    with (
        site.client(sqlite_sync_every_commit=sync) as client,
        closing(sqlite3.connect(tmp_path / "impact.db", isolation_level=None)) as outsider,
        ThreadPoolExecutor() as threads,
    ):
        assert client.post("/score", json=REQUEST).status_code == 200
        outsider.execute("BEGIN IMMEDIATE")
        waiting = threads.submit(client.post, "/score", json=REQUEST)
        for _ in range(100):
            assert client.get("/health/live").status_code == 200
        assert not waiting.done()
        outsider.execute("ROLLBACK")
        assert waiting.result().status_code == 200
    assert len(site.records()) == 2


def test_an_sqlite_file_that_stays_locked_gives_503_and_then_recovery(site, tmp_path):
    with site.client() as client, closing(sqlite3.connect(tmp_path / "impact.db")) as outsider:
        outsider.execute("BEGIN IMMEDIATE")
        assert client.post("/score", json=REQUEST).status_code == 503
        outsider.rollback()
        answer = client.post("/score", json=REQUEST).json()
    assert site.records()[-1].request_id == answer["request_id"]


@pytest.mark.parametrize("is_replaced", [False, True])
def test_no_answer_is_recorded_in_a_file_that_is_gone(site, tmp_path, is_replaced):
    with site.client() as client:
        assert client.post("/score", json=REQUEST).status_code == 200
        (tmp_path / "impact.db").unlink()
        if is_replaced:
            (tmp_path / "impact.db").touch()
        assert client.post("/score", json=REQUEST).status_code == 503
        wait_until(lambda: client.get("/health/ready").status_code == 503)


def test_pruned_inputs_leave_the_disk_while_the_service_runs(site, tmp_path):
    def on_disk():
        return any(b"14.2345" in path.read_bytes() for path in tmp_path.glob("impact.db*"))

    with site.serve(audit_inputs=True) as (url, _):
        httpx.post(f"{url}/score", json=REQUEST | {"inputs": INPUTS | {"rdw": 14.2345}}).raise_for_status()
        assert on_disk()
        with site.connection() as connection:
            assert prune(connection, datetime.now(UTC)) == 1
        assert not on_disk()


def test_the_trail_can_be_turned_off(site):
    with site.client(audit=False) as client:
        assert client.post("/score", json=REQUEST).status_code == 200
    assert site.records() == []


def test_the_migrations_give_the_declared_tables(any_site):
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == REVISION
    with any_site.connection() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'later'")
    with pytest.raises(BadSetUp, match="later release"):
        any_site.records()


@given(st.integers(0, 4 * 10**15))
def test_request_ids_are_uuids_that_sort_by_time(microseconds):
    made, time = new_request_id(microseconds), time_of(microseconds)
    assert (str(UUID(made)), UUID(made).version, UUID(made).int >> 80) == (made, 7, microseconds // 1000)
    assert first_request_id(time) < made < first_request_id(time + timedelta(microseconds=1))
