"""`start()`, on the simulator and live. A second simulator plays the provider."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import anthropic
import httpx2
import pytest

from agentscratch._wire import prices
from agentscratch._wire.errors import ProviderError
from agentscratch.client import DEFAULT_MODEL, Client
from agentscratch.course import SettingsError, session, start
from agentscratch.course.meter import Meter, price
from agentscratch.sim import Simulator

REAL_KEY = "the-real-key"
HELLO = [{"role": "user", "content": "Hello"}]
REQUEST = {"model": DEFAULT_MODEL, "max_tokens": 2000, "messages": HELLO}


class Provider(Simulator):
    """A simulator that also remembers the headers of each request."""

    def __init__(self):
        super().__init__()
        self.headers = []

    def _respond(self, request):
        self.headers.append(request.headers)
        return super()._respond(request)


@pytest.fixture(autouse=True)
def provider(tmp_path, monkeypatch):
    """A new kernel, as it were, whose environment holds a key for the provider."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(session, "_process", process := session._Process())
    monkeypatch.setattr(prices, "GIVEN", {})
    settings()
    with Provider() as provider, patch.dict(os.environ):
        for name in list(os.environ):
            if name.startswith(("ANTHROPIC_", "AGENTSCRATCH_")) or name.lower().endswith("_proxy"):
                del os.environ[name]
        os.environ.update(ANTHROPIC_API_KEY=REAL_KEY, ANTHROPIC_BASE_URL=provider.url)
        yield provider
    for server in filter(None, (process.relay, process.sim)):
        server.close()


def settings(**values):
    with open("settings.ini", "w", encoding="utf-8") as file:
        file.writelines(["[course]\n", *(f"{key} = {value}\n" for key, value in values.items())])


def go_live(**values):
    settings(live=True, **values)
    return start()


def wire(course, path="/v1/messages", **changes):
    headers = {"x-api-key": course.key, "anthropic-version": "2023-06-01"}
    return {
        "method": "POST",
        "url": course.url + path,
        "headers": headers,
        "json": REQUEST | changes,
    }


def post(course, path="/v1/messages", **changes):
    return httpx2.request(**wire(course, path, **changes))


def test_a_key_in_the_environment_spends_nothing(provider, capsys):
    os.environ.update(ANTHROPIC_AUTH_TOKEN=REAL_KEY, ANTHROPIC_CUSTOM_HEADERS=f"x-key: {REAL_KEY}")
    course = start()
    post(course).raise_for_status()
    anthropic.Anthropic().messages.create(**REQUEST)
    Client()(HELLO)
    assert (len(course.sim.requests), provider.headers, course.spent) == (3, [], 0)
    assert (course.live, course.model) == (False, DEFAULT_MODEL)
    assert not any(REAL_KEY in value for value in os.environ.values())
    assert "not a language model" in capsys.readouterr().out


@pytest.mark.parametrize("live", [False, True])
def test_loopback_does_not_go_through_a_proxy(live):
    with Provider() as proxy:
        os.environ.update(HTTP_PROXY=proxy.url, NO_PROXY="intranet.invalid")
        settings(live=live)
        post(start()).raise_for_status()
        Client()(HELLO)
    assert proxy.headers == [] and "intranet.invalid" in os.environ["NO_PROXY"]


def test_only_the_relay_holds_the_real_key(provider, capsys):
    os.environ["ANTHROPIC_CUSTOM_HEADERS"] = "X-Gateway: pass"
    course = go_live(max_cost=0.5)
    said = capsys.readouterr().out
    assert DEFAULT_MODEL in said and "$0.5" in said and "127.0.0.1" not in said
    assert REAL_KEY not in f"{said} {course} {course.key} {dict(os.environ)}"
    post(course).raise_for_status()
    anthropic.Anthropic().messages.create(**REQUEST)
    by_hand, by_sdk = provider.headers
    assert (by_hand["x-api-key"], by_sdk["authorization"]) == (REAL_KEY, f"Bearer {REAL_KEY}")
    assert by_sdk["x-gateway"] == "pass" and course.key not in str(provider.headers)
    assert course.sim.requests == [] and course.sim.url not in (course.url, provider.url)


def test_a_token_goes_live_however_the_caller_sends_its_key(provider):
    os.environ["ANTHROPIC_AUTH_TOKEN"] = os.environ.pop("ANTHROPIC_API_KEY")
    course = go_live()
    post(course).raise_for_status()
    Client()(HELLO)
    sent = [(headers["authorization"], headers.get("x-api-key")) for headers in provider.headers]
    assert sent == [(f"Bearer {REAL_KEY}", None)] * 2 and REAL_KEY not in os.environ.values()


@pytest.mark.parametrize("model", ["claude-sonnet-5-6", DEFAULT_MODEL])
def test_given_prices_count_for_the_cap_and_the_lessons(model, capsys):
    course = go_live(model=model, prices="1000, 3000")
    assert "$1000 and $3000" in capsys.readouterr().out
    client = Client(course.model)
    usage = client(HELLO).usage
    wanted = (usage.input_tokens + 3 * usage.output_tokens) / 1000
    assert wanted > 0 and [course.spent, client.cost(usage)] == pytest.approx([wanted] * 2)


@pytest.mark.parametrize("later", [{}, {"prices": "free"}])
def test_without_prices_the_list_counts_again_and_free_lifts_no_cap(later):
    go_live(prices="1000, 3000")
    course = go_live(**later)
    usage = post(course).json()["usage"]
    assert 0 < course.spent < (usage["input_tokens"] + usage["output_tokens"]) * 1e-4
    with pytest.raises(SettingsError, match="prices = "):
        go_live(model="claude-sonnet-5-6", **later)


def test_the_first_cell_of_lesson_0_shows_the_servers_message():
    notebook = json.loads((Path(__file__).parents[2] / "nbs/00_client.ipynb").read_text("utf-8"))
    sources = ("".join(cell["source"]) for cell in notebook["cells"])
    exec(next(source for source in sources if "def post(" in source), lesson := {"course": start()})
    with pytest.raises(RuntimeError, match=r"400: .*max_tokens: Field required"):
        lesson["post"]({"model": DEFAULT_MODEL, "messages": HELLO})


def test_the_relay_serves_only_those_with_its_key(provider):
    request = wire(go_live()) | {"headers": {"x-api-key": "a guess"}}
    assert httpx2.request(**request).status_code == 401 and provider.headers == []


def test_every_kind_of_call_is_metered():
    course = go_live()
    sdk, client = anthropic.Anthropic(), Client()
    usages = [post(course).json()["usage"], sdk.messages.create(**REQUEST).usage.to_dict()]
    with sdk.messages.stream(**REQUEST) as stream:
        usages.append(stream.get_final_message().usage.to_dict())
    expected = sum(price(DEFAULT_MODEL, usage) for usage in usages)
    written, read = (client(HELLO, system="Be brief. " * 3000).usage for _ in range(2))
    assert written.cache_creation_input_tokens and read.cache_read_input_tokens
    assert course.spent == pytest.approx(expected + client.cost(written) + client.cost(read))


def test_claudette_in_a_child_process_is_under_the_same_cap(provider):
    course = go_live()
    code = f"import claudette; claudette.Client('{DEFAULT_MODEL}').c.messages.create(**{REQUEST})"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
    assert course.spent > 0 and len(provider.requests) == 1


def test_the_cap_stops_every_client_without_retries(provider):
    course = go_live(max_cost="0.000001")
    Client()(HELLO)
    assert post(course).status_code == 402
    with pytest.raises(anthropic.APIStatusError, match="spending cap") as error:
        anthropic.Anthropic().messages.create(**REQUEST)
    assert error.value.request.headers["x-stainless-retry-count"] == "0"
    with pytest.raises(ProviderError, match="max_cost"):
        Client()(HELLO)
    assert len(provider.requests) == 1
    assert anthropic.Anthropic().messages.count_tokens(model=DEFAULT_MODEL, messages=HELLO)


def test_calls_under_way_finish_and_are_all_counted(provider):
    course, together = go_live(max_cost="0.000001"), threading.Barrier(4, timeout=60)

    @provider.policy
    def wait_for_the_others(view):
        together.wait()

    with ThreadPoolExecutor(4) as pool:
        usages = list(pool.map(lambda _: post(course).json()["usage"], range(4)))
    assert course.spent == pytest.approx(sum(price(DEFAULT_MODEL, usage) for usage in usages))
    assert post(course).status_code == 402


@pytest.mark.parametrize(
    ("path", "changes", "status"),
    [
        ("/v1/messages", {"model": "unheard-of"}, 402),
        ("/v1/messages", {"model": None}, 400),
        ("/v1/messages", {"max_tokens": "many"}, 400),
        ("/v1/messages/batches", {}, 403),
    ],
)
def test_what_cannot_be_metered_is_not_sent(provider, path, changes, status):
    refused = post(go_live(), path, **changes)
    assert (refused.status_code, refused.headers["x-should-retry"]) == (status, "false")
    assert refused.json()["error"]["message"] and provider.headers == []


def test_the_providers_errors_pass_through_free(provider):
    course = go_live()
    provider.fail("rate_limit", seconds=7)
    limited = post(course)
    assert (limited.status_code, float(limited.headers["retry-after"])) == (429, 7)
    assert post(course, messages=[]).json()["error"]["message"] == provider.rejected[0]
    provider.fail("reset")
    assert post(course).status_code == 502
    assert course.spent == 0


@pytest.mark.parametrize(
    ("fault", "stream"), [("cut_stream", True), ("stream_error", True), ("cut_stream", False)]
)
def test_a_reply_that_is_cut_is_charged_for_all_of_max_tokens(provider, fault, stream):
    course = go_live()
    provider.fail(fault)
    if stream:
        assert "message_stop" not in post(course, stream=True).text
    else:
        with pytest.raises(httpx2.RemoteProtocolError):
            post(course)
    output = price(DEFAULT_MODEL, {"input_tokens": 0, "output_tokens": REQUEST["max_tokens"]})
    assert output < course.spent < output * 1.1


def test_a_stream_is_passed_on_before_it_ends(provider):
    course = go_live()
    provider.fail("stall", seconds=3600)
    with httpx2.stream(**wire(course, stream=True), timeout=60) as reply:
        assert next(reply.iter_lines()) == "event: message_start"


def test_a_caller_that_hangs_up_is_charged_the_true_cost(provider, monkeypatch):
    course = go_live()
    post(course, stream=True)
    whole, charged = course.spent, threading.Event()
    relay, charge = session._process.relay, session._process.relay.charge
    monkeypatch.setattr(relay, "charge", lambda dollars: (charge(dollars), charged.set()))
    provider.fail("stall", seconds=0.2)
    with httpx2.stream(**wire(course, stream=True)) as reply:
        next(reply.iter_lines())
    assert charged.wait(60) and course.spent == pytest.approx(2 * whole)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_the_meter_does_not_mind_where_chunks_end(provider, newline):
    course = go_live()
    provider.script("Hello", "Grüße. " + json.dumps({"usage": {"output_tokens": 0}}))
    meter = Meter(REQUEST, streamed=True)
    for byte in post(course, stream=True).content.replace(b"\n", newline):
        meter.feed(bytes([byte]))
    assert meter.cost() == course.spent == price(DEFAULT_MODEL, post(course).json()["usage"])


def test_starting_again_keeps_clients_key_and_total_and_takes_new_settings(provider, capsys):
    on_simulator, early = start(), Client()
    first, client = go_live(max_cost="0.000001"), Client()
    assert "may still use the simulator" in capsys.readouterr().out
    client(HELLO)
    spent = first.spent
    assert post(start()).status_code == 402

    second = go_live(max_cost=5, model="claude-haiku-4-5")
    assert (second.spent, second.model, second.sim) == (spent, "claude-haiku-4-5", on_simulator.sim)
    client(HELLO)
    early(HELLO)
    assert second.spent == pytest.approx(2 * spent) and len(second.sim.requests) == 1
    assert provider.headers[-1]["authorization"] == f"Bearer {REAL_KEY}"


@pytest.mark.parametrize("live", ["false", "flase"])
def test_earlier_clients_stop_spending_when_live_is_off_or_unreadable(provider, live):
    course, client = go_live(), Client()
    settings(live=live)
    if live == "false":
        start()
    else:
        with pytest.raises(SettingsError):
            start()
    client(HELLO)
    assert (provider.headers, course.spent, len(course.sim.requests)) == ([], 0, 1)


def test_live_needs_a_key_which_may_come_later(provider):
    del os.environ["ANTHROPIC_API_KEY"]
    for _ in range(2):  # The second time, the environment holds the simulator's dummy key.
        with pytest.raises(SettingsError, match="ANTHROPIC_API_KEY is not set"):
            go_live()
    os.environ["ANTHROPIC_API_KEY"] = " typed-in-later\n"
    post(start())
    assert provider.headers[0]["x-api-key"] == "typed-in-later"


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("AGENTSCRATCH_MODEL", "unheard-of", "No price is known"),
        ("ANTHROPIC_API_KEY", "“quoted”", "Paste it again"),
        ("ANTHROPIC_BASE_URL", "localhost:8000", "http://"),
        ("ANTHROPIC_BASE_URL", "http://localhost:port", "http://"),
    ],
)
def test_live_refuses_at_once_what_could_never_work(name, value, said):
    os.environ[name] = value
    with pytest.raises(SettingsError, match=said):
        go_live()


def test_a_closed_simulator_is_started_again():
    start().sim.close()
    post(start()).raise_for_status()


def test_scripts_outlive_a_rerun_of_start_but_not_their_notebook(monkeypatch):
    start().sim.script("Hello", "Scripted.")
    start()
    assert Client()(HELLO).text == "Scripted."
    monkeypatch.setitem(sys.modules, "__main__", type(sys)("__main__"))  # as nbdev-test does
    start()
    assert Client()(HELLO).text != "Scripted."
