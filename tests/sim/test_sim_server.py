"""HTTP, the life of a server, and its logs."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sim_helpers import assistant, connect, post, request, user

from agentscratch.sim import Simulator
from agentscratch.sim.serving import transport

KEY = {"x-api-key": "k"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (KEY, 200),
        ({"Authorization": "Bearer k"}, 200),
        ({}, 401),
        ({"x-api-key": ""}, 401),
        ({"Authorization": "Bearer "}, 401),
    ],
)
def test_keys(simulator, headers, status):
    assert post(simulator, request(), headers=headers).status == status


def test_not_found(simulator):
    assert "POST /v1/messages" in post(simulator, request(), "/v1/v1/messages").error
    assert post(simulator, request(model="claude-sonet-5-5")).status == 404
    assert post(simulator, request(), "/v1/messages?beta=true").status == 200


@pytest.mark.parametrize(
    "body", [b"", b"{", b"\xff", b"[]", b"null", b"[" * 100_000], ids=lambda body: repr(body[:4])
)
def test_bodies_that_are_no_request(simulator, body):
    assert post(simulator, body).status == 400


def test_a_body_over_the_limit(simulator, monkeypatch):
    monkeypatch.setattr(transport, "MAX_BODY", 1000)
    answer = post(simulator, request(user("x" * 3_000_000)))
    assert (answer.status, answer.body["error"]["type"]) == (413, "request_too_large")


def test_one_connection_serves_errors_streams_and_chunked_bodies(simulator):
    plain, stream = (json.dumps(request(stream=s)).encode() for s in (False, True))
    with connect(simulator) as connection:
        connection.connect()
        first = connection.sock
        for body, status in [(b"{", 400), (stream, 200), (iter([plain[:9], plain[9:]]), 200)]:
            connection.request("POST", "/v1/messages", body, KEY)
            response = connection.getresponse()
            assert response.read() and response.status == status
        assert connection.sock is first


def test_close_drops_waiting_clients_and_frees_the_port():
    reached = threading.Event()
    with Simulator().start() as sim, connect(sim) as waiting:
        port = int(sim.url.rpartition(":")[2])
        sim.policy(lambda view: reached.set())
        sim.fail("delay", seconds=3600)
        waiting.request("POST", "/v1/messages", json.dumps(request()), KEY)
        assert reached.wait(60)
        sim.close()
        with pytest.raises(ConnectionError):
            waiting.getresponse()
    with pytest.raises(RuntimeError, match="not running"):
        post(sim, request())
    with Simulator(port=port) as again:
        assert post(again, request()).status == 200


def test_two_hundred_clients_at_once(simulator):
    everyone = threading.Barrier(200, timeout=60)

    @simulator.policy
    def wait_for_the_rest(view):
        everyone.wait()

    def ask(number):
        return post(simulator, request(user(f"My name is N{number}."))).text

    resource = pytest.importorskip("resource", reason="no way to ask how many sockets may be open")
    if 0 <= resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 512:
        pytest.skip("too few file descriptors for both ends of 200 connections")
    with ThreadPoolExecutor(200) as pool:
        assert list(pool.map(ask, range(200))) == [f"Nice to meet you, N{n}." for n in range(200)]


def test_the_log_is_exact_and_holds_each_message_once(simulator):
    bodies = [request(user("Hi")), request(user("Hi"), assistant("Yes?"), user(""))]
    for body in bodies:
        post(simulator, body)
    post(simulator, bodies[0], "/v1/messages/count_tokens")
    assert simulator.requests == bodies
    assert simulator.requests[0]["messages"][0] is simulator.requests[1]["messages"][0]


def test_a_server_that_keeps_no_log():
    with Simulator(record=False) as sim:
        assert post(sim, request(user(""))).status == 400
    assert sim.requests == sim.rejected == []
