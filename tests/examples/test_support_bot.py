"""The example service, through real sockets."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
import uvicorn

from agentscratch.examples.shop import Shop
from agentscratch.examples.support_bot import make_app
from agentscratch.sim import call, lint

CROWD = {f"guest{number}": f"g{number}" for number in range(40)}
USERS = {"one": "c1", "two": "c2", "boss": "manager"} | CROWD
YES = {"call_id": "toolu_01", "approve": True}


def eventually(condition):
    give_up = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.01)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "shop.db")


@pytest.fixture
def browser(client, shop):
    server = uvicorn.Server(uvicorn.Config(make_app(client, shop, USERS), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with httpx2.Client(base_url=url, trust_env=False, timeout=30) as browser:
            yield browser
        server.should_exit = True
        thread.join(30)


def as_user(token):
    return {"Authorization": f"Bearer {token}"}


def is_free(shop):
    return not shop.query("SELECT 1 FROM conversations WHERE held_until > 0")


def say(browser, message, token="one"):
    response = browser.post("/chat", json={"message": message}, headers=as_user(token))
    return response.status_code, [json.loads(line) for line in response.text.splitlines()]


def test_customers_keep_their_own_conversations_and_orders(browser):
    say(browser, "My name is Ada.")
    assert "Ada" not in say(browser, "What is my name?", "two")[1][-1]["text"]
    _, lines = say(browser, "What is my name?")
    assert "".join(line.get("delta", "") for line in lines) == "Your name is Ada."
    assert "ring" not in str(say(browser, "Where is order B2001?"))
    assert "ring" in say(browser, "Where is order B2001?", "two")[1][-1]["text"]


def test_messages_sent_back_to_back_are_never_busy(browser):
    assert [say(browser, "Hello")[0] for _ in range(20)] == [200] * 20


def test_forty_customers_at_once_lose_nothing(browser, shop, monkeypatch):
    connect = sqlite3.connect

    def impatient(path, **options):  # any contention is an error, however fast the disk
        db = connect(path, timeout=0)
        db.execute("PRAGMA synchronous = OFF")
        return db

    def visit(token):
        return [say(browser, m, token) for m in (f"My name is {token}.", "What is my name?")]

    monkeypatch.setattr(sqlite3, "connect", impatient)
    with ThreadPoolExecutor(len(CROWD)) as pool:
        answers = [lines[-1]["text"] for _, (_, lines) in pool.map(visit, CROWD)]
    assert answers == [f"Your name is {token}." for token in CROWD]
    assert {len(shop.history(customer)) for customer in CROWD.values()} == {4}


FAILING = """
from fastapi.testclient import TestClient
from agentscratch.examples.support_bot import from_environment
app = from_environment()
app.state.shop.query("DROP TABLE orders")
browser = TestClient(app, headers={"Authorization": "Bearer one"})
for message in ("Where is order A1042?", "Hello", "Hello"):
    browser.post("/chat", json={"message": message})
"""


def test_every_failure_is_in_the_servers_log(sim, tmp_path):
    sim.fail("refusal", after=2)
    sim.fail("rate_limit", seconds=3600)
    env = os.environ | {"SHOP_USERS": json.dumps(USERS), "SHOP_DB": str(tmp_path / "shop.db")}
    env |= {"ANTHROPIC_BASE_URL": sim.url, "ANTHROPIC_API_KEY": "k"}
    done = subprocess.run([sys.executable, "-c", FAILING], capture_output=True, text=True, env=env)
    for words in ("no such table: orders", "stopped with refusal", "A run failed.", "rate limit"):
        assert words in done.stderr


def test_bad_requests(browser, sim):
    assert [say(browser, "Hello", "wrong")[0], say(browser, " ")[0]] == [401, 422]
    assert browser.post("/approvals/c1", json=YES, headers=as_user("one")).status_code == 403
    assert browser.post("/approvals/c1", json=YES, headers=as_user("boss")).status_code == 409
    assert sim.requests == []


APPROVER = """
from fastapi.testclient import TestClient
from agentscratch.examples.support_bot import from_environment
browser = TestClient(from_environment(), headers={"Authorization": "Bearer boss"})
(call,) = browser.get("/approvals/c1").json()
print(browser.post("/approvals/c1", json={"call_id": call["id"], "approve": True}).json()["text"])
"""


def test_another_process_approves(browser, shop, sim, monkeypatch):
    assert say(browser, "Refund order A1042.")[1][-1]["stop"] == "paused"
    assert say(browser, "Hello?")[0] == 409 and shop.query("SELECT * FROM refunds") == []
    settings = {"SHOP_USERS": json.dumps(USERS), "SHOP_DB": str(shop.path)}
    for name, value in (
        settings | {"ANTHROPIC_BASE_URL": sim.url, "ANTHROPIC_API_KEY": "k"}
    ).items():
        monkeypatch.setenv(name, value)
    done = subprocess.run([sys.executable, "-c", APPROVER], capture_output=True, text=True)
    assert "Refunded A1042." in done.stdout, done.stderr
    assert say(browser, "Hello")[1][-1]["stop"] == "done" and sim.rejected == []
    assert len(shop.query("SELECT * FROM refunds")) == 1


def test_of_many_approvals_at_once_one_is_taken(browser, shop):
    say(browser, "Refund order A1042.")
    with ThreadPoolExecutor(8) as pool:
        clicks = [
            pool.submit(browser.post, "/approvals/c1", json=YES, headers=as_user("boss"))
            for _ in range(8)
        ]
    assert sorted(click.result().status_code for click in clicks) == [200] + [409] * 7


def test_a_refund_is_recorded_though_the_model_then_fails(browser, shop, sim):
    say(browser, "Refund order A1042.")
    sim.fail("server_error", times=5)
    assert browser.post("/approvals/c1", json=YES, headers=as_user("boss")).status_code == 502
    assert shop.history("c1")[-1]["content"][0]["content"] == "Refunded A1042."
    say(browser, "Refund order A1042.")
    again = browser.post(
        "/approvals/c1", json=YES | {"call_id": "toolu_02"}, headers=as_user("boss")
    )
    assert "already been refunded" in again.json()["text"]


def test_an_outage_is_a_last_line_without_the_providers_words(browser, shop, sim):
    sim.fail("overloaded", times=5)
    _, lines = say(browser, "Hello")
    assert lines[-1]["stop"] == "error" and "verloaded" not in str(lines)
    assert shop.history("c1") == [] and say(browser, "Hello")[1][-1]["stop"] == "done"


def test_a_disconnect_cancels_the_run(browser, shop, sim, monkeypatch):
    monkeypatch.setattr("agentscratch.examples.support_bot.PATIENCE", 0.2)
    asked, may_answer = threading.Event(), threading.Event()

    def slow(view):
        asked.set()
        may_answer.wait(60)
        return call("lookup_order", order_id="again")

    sim.script("go", ["Looking.", call("lookup_order", order_id="A1042")], slow, "Too late.")
    with browser.stream("POST", "/chat", json={"message": "go"}, headers=as_user("one")):
        assert asked.wait(30)
        assert say(browser, "Hello")[0] == 409
    eventually(lambda: is_free(shop))  # while the model call still hangs
    may_answer.set()
    history = shop.history("c1")
    assert len(history) == 3 and "desk lamp" in str(history) and lint(history) == []
    assert say(browser, "Hello")[1][-1]["stop"] == "done" and len(sim.requests) == 3
