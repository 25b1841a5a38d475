"""What goes over the wire, where the service departs from uvicorn's own protocol."""

import json
import re
import socket
import threading
from contextlib import contextmanager

import httpx
import pytest
import uvicorn
from starlette.responses import PlainTextResponse, Response

from impact_risk.service.protocol import HttpProtocol
from tests.operations.programs import running_nginx
from tests.operations.support import REQUEST, wait_until
from tests.servers import free_port


@contextmanager
def serving(app, protocol):
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(app, port=port, http=protocol, lifespan="off", log_config=None))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_until(lambda: server.started)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize(("protocol", "is_lost"), [(HttpProtocol, False), ("httptools", True)])
def test_nginx_tries_the_other_replica_when_one_stops_between_head_and_body(protocol, is_lost, tmp_path):
    whole, stopped = PlainTextResponse("whole"), []

    async def stops_once(scope, receive, send):
        if scope["method"] != "POST" or stopped:
            await whole(scope, receive, send)
        else:
            stopped.append(scope["server"])
            await send({"type": "http.response.start", "status": 200, "headers": whole.raw_headers})

    port = free_port()
    with (
        serving(stops_once, protocol) as first,
        serving(stops_once, protocol) as second,
        running_nginx(tmp_path, port, [first, second]),
    ):
        if is_lost:
            with pytest.raises(httpx.RemoteProtocolError):
                httpx.post(f"http://127.0.0.1:{port}/score")
        else:
            assert httpx.post(f"http://127.0.0.1:{port}/score").text == "whole"
    assert stopped


@pytest.mark.parametrize("status", [200, 204, 304, 307])
def test_a_head_is_not_held_for_ever_when_the_body_is_empty(status):
    with serving(Response(status_code=status), HttpProtocol) as url:
        assert httpx.get(url).status_code == status


def test_pipelined_answers_come_whole_and_in_order_with_or_without_a_body(site):
    body = json.dumps(REQUEST).encode()
    requests = [
        b"HEAD /nowhere HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"POST /score HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body),
        b"GET /nowhere HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"GET /health/live HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n",
    ]
    with site.serve() as (url, _), socket.create_connection(("127.0.0.1", httpx.URL(url).port), 20) as wire:
        wire.sendall(b"".join(requests))
        answers = re.findall(
            rb"(?s)HTTP/1.1 (\d+).*?\r\n\r\n(.*?)(?=HTTP/1.1 |\Z)", wire.makefile("rb").read()
        )
    assert [status for status, _ in answers] == [b"404", b"200", b"404", b"200"]
    nothing, score, missing, _ = (content and json.loads(content) for _, content in answers)
    assert nothing == b"" and 0 < score["risk"] < 1 and missing["status"] == 404
