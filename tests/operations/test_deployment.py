"""docker-compose.yml, and its topology as plain processes behind the same nginx file."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack

import httpx

from tests.operations.programs import ROOT, find_program, running_nginx
from tests.operations.support import (
    REQUEST,
    assert_all_recorded,
    bearer,
    under_load,
    wait_for_more,
    wait_until,
)
from tests.servers import free_port


def test_the_compose_file_is_valid_confined_and_has_no_default_password(tmp_path):
    command = [find_program("docker-compose"), "config", "--format", "json"]
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)

    def configure(**variables):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **variables}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    for refused in (configure(), configure(POSTGRES_PASSWORD="")):
        assert refused.returncode and "POSTGRES_PASSWORD" in refused.stderr
    services = json.loads(configure(POSTGRES_PASSWORD="chosen").stdout)["services"]
    assert set(services) == {"database", "replica1", "replica2", "proxy"}
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    for name in ("replica1", "replica2", "proxy"):
        assert services[name]["read_only"] and all(each["read_only"] for each in services[name]["volumes"])
    assert services["replica1"]["environment"]["PGPASSWORD"] == "chosen"


def test_two_replicas_behind_nginx_survive_a_promotion_and_the_loss_of_one(
    postgresql_site, versions, impact, tmp_path
):
    find_program("nginx")
    site, port = postgresql_site, free_port()
    site.store, _, second = versions
    key, url = site.key(), f"http://127.0.0.1:{port}"
    with ExitStack() as stack:
        urls, processes = zip(*(stack.enter_context(site.serve(public_url=url)) for _ in "12"), strict=True)
        stack.enter_context(running_nginx(tmp_path, port, urls))
        client = stack.enter_context(httpx.Client(base_url=url, headers=bearer(key), timeout=60))
        assert httpx.post(f"{url}/score", json=REQUEST).status_code == 401
        assert client.post("/score/batch", content=b" " * 30 * 2**20).json()["code"] == "malformed_json"
        too_large = client.post("/score/batch?patient=Zyxmarker", content=b" " * 65 * 2**20)
        assert (too_large.status_code, too_large.json()["code"]) == (413, "body_too_large")

        with under_load(url, key) as replies:
            wait_for_more(replies, 200)
            impact(site, "models", "promote", "plain", second)
            for number in (1, 2):
                answering = f'impact_predictions_total{{endpoint="/score",model="plain",version="{second}"}}'
                wait_until(
                    lambda n=number, line=answering: line in client.get(f"/metrics/replica{n}").text, 15
                )
            processes[0].send_signal(signal.SIGKILL)
            wait_for_more(replies, 500)
            assert client.get("/models?patient=Zyxmarker").status_code == 200
    assert not [reply for reply in replies if reply.status != 200]
    assert_all_recorded(replies, site)
    proxy_log = (tmp_path / "nginx.log").read_text()
    assert replies[-1].body["request_id"] in proxy_log and "Zyxmarker" not in proxy_log
