import http.client
import json
import re
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import select

from impact_risk.service.access.keys import create_key
from impact_risk.service.app import create_app
from impact_risk.service.database.connections import Database
from impact_risk.service.database.tables import predictions
from impact_risk.service.settings import Settings
from tests.servers import running_service

INPUTS = {"age": 67, "sex": "male", "rdw": 14.2}
REQUEST = {"model": "plain", "inputs": INPUTS}


def batch_of(patients, **options):
    return {
        "model": "plain",
        "patients": [{"id": f"p{place}", "inputs": inputs} for place, inputs in enumerate(patients)],
        **options,
    }


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Site:
    """A store and a database, and the ways to run the service on them."""

    def __init__(self, store, database_url, folder):
        self.store, self.database_url, self.log = store, database_url, folder / "service.log"

    def connection(self):
        return Database(Settings(database_url=self.database_url)).for_command()

    def key(self, name="tests", scopes=("predict", "audit", "metrics")):
        with self.connection() as connection:
            return create_key(connection, name, scopes)

    def records(self):
        with self.connection() as connection:
            return connection.execute(select(predictions).order_by(*predictions.primary_key)).all()

    def client(self, base_url="http://testserver", **settings):
        settings = Settings(store=self.store.root, database_url=self.database_url, **settings)
        return TestClient(create_app(settings), base_url)

    def environment(self, **settings):
        settings = {"store": self.store.root, "database_url": self.database_url, **settings}
        return {f"IMPACT_{name.upper()}": str(value) for name, value in settings.items()}

    @contextmanager
    def serve(self, **settings):
        with self.log.open("ab") as log:
            options = {"stdout": log, "stderr": log, "start_new_session": True}
            with running_service(env=self.environment(**settings), **options) as running:
                yield running

    def log_lines(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def wait_for_workers(self, count):
        wait_until(lambda: self.log.read_text().count("Application startup complete") >= count)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)


def resident_megabytes(process):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


class Reply(NamedTuple):
    status: int | None
    """None where the connection failed."""
    body: dict


@contextmanager
def under_load(url, key=None, request=REQUEST, path="/score", clients=8):
    """Yields the list of replies, which grows until the block ends."""
    replies, done = [], threading.Event()

    def call():
        connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
        while not done.is_set():
            try:
                connection.request("POST", path, json.dumps(request).encode(), bearer(key) if key else {})
                response = connection.getresponse()
                replies.append(Reply(response.status, json.loads(response.read())))
            except (OSError, http.client.HTTPException, ValueError) as error:
                replies.append(Reply(None, {"error": repr(error)}))
                connection.close()
            if replies[-1].status != 200:
                done.wait(0.02)
        connection.close()

    threads = [threading.Thread(target=call) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield replies
    finally:
        done.set()
        for thread in threads:
            thread.join()


def wait_for_more(replies, count, status=200):
    start = len(replies)
    wait_until(lambda: sum(reply.status == status for reply in replies[start:]) >= count)


def assert_all_recorded(replies, site):
    answered = {reply.body["request_id"]: reply.body["risk"] for reply in replies if reply.status == 200}
    recorded = {record.request_id: record.risk for record in site.records()}
    assert answered and answered.items() <= recorded.items()


def total(text, name, **labels):
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())
