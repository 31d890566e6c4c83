"""What a `Client` sends and how it gets there: settings, headers, proxies and the SDK's clients."""

import base64
import json
import logging
import os
import socket
import ssl
import struct
import subprocess
import sys
import threading
import zlib
from contextlib import closing, suppress
from select import select

import anthropic
import pytest
from library_helpers import user

from agentscratch import Agent, Client, ContextFull, Limits, Prices, ProviderError
from agentscratch._attempts import wait_named_in
from agentscratch._wire.models import describe_model
from agentscratch._wire.transport import events_in
from agentscratch.sim.serving.transport import Response, Server

HELLO = [user("Hello")]
MODEL = "claude-sonnet-5-5"
ADD = {"name": "add", "input_schema": {"type": "object"}}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}


def events(thinking=(), usage=None, **ending):
    "The events of a reply that says `Hi`."
    message = {"id": "msg_7", "model": "the-one-that-ran", "usage": {"input_tokens": 1000}}
    yield {"type": "message_start", "message": message}
    for index, (kind, pieces) in enumerate([("thinking", thinking), ("text", ["H", "i"])]):
        if pieces:
            block = {"type": kind, kind: ""}
            yield {"type": "content_block_start", "index": index, "content_block": block}
        for piece in pieces:
            delta = {"type": f"{kind}_delta", kind: piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
    delta, usage = {"stop_reason": "end_turn"} | ending, {"output_tokens": 1000} | (usage or {})
    yield {"type": "message_delta", "delta": delta, "usage": usage}
    yield {"type": "message_stop"}


def streamed(source):
    parts = [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in source]
    return Response(200, parts, {"content-type": "text/event-stream"}, chunked=True)


def refused(status, body):
    return Response(status, [json.dumps(body).encode()], {"content-type": "application/json"})


class Mock(Server):
    "Gives its `responses` in turn, and after those says `Hi`."

    def __init__(self):
        super().__init__(0, self.answer)
        self.url, self.seen, self.responses = f"http://127.0.0.1:{self.port}", [], []

    def answer(self, request):
        self.seen.append(request)
        return self.responses.pop(0) if self.responses else streamed(events())

    @property
    def body(self):
        return json.loads(self.seen[-1].body)


@pytest.fixture
def mock(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "AWS_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with closing(Mock()) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key")
        yield server


# Settings


def test_options_are_merged_and_their_tools_appended(mock):
    options = {
        "tools": [SEARCH],
        "tool_choice": {"type": "auto"},
        "temperature": 0,
        "betas": ["one", "two"],
        "output_config": {"task_budget": 5},
    }
    client = Client(effort="low", options=options, headers={"Anthropic-Beta": "zero"}, cache=False)
    for _ in range(2):
        client(HELLO, tools=[ADD])
        assert mock.seen[-1].headers["anthropic-beta"] == "zero,one,two"
        assert mock.body == {
            "model": MODEL,
            "max_tokens": 64_000,
            "messages": HELLO,
            "stream": True,
            "tools": [ADD, SEARCH],
            "tool_choice": {"type": "auto"},
            "temperature": 0,
            "output_config": {"task_budget": 5, "effort": "low"},
        }


def test_a_choice_of_tool_is_left_out_of_a_request_without_tools(mock):
    Client(options={"tool_choice": {"type": "auto"}})(HELLO)
    assert not {"tools", "tool_choice"} & mock.body.keys()


def test_caching_asked_for_in_options_is_left_alone(mock):
    Client(options={"cache_control": {"type": "ephemeral", "ttl": "1h"}})(HELLO, system="Be brief.")
    assert mock.seen[-1].body.count(b"cache_control") == 1


def test_an_output_format_keeps_the_effort_and_leaves_the_first_client_alone(mock):
    client, schema = Client(effort="high"), {"type": "object"}
    client._with_output_format(schema)(HELLO)
    wanted = {"type": "json_schema", "schema": schema}
    assert mock.body["output_config"] == {"effort": "high", "format": wanted}
    client(HELLO)
    assert mock.body["output_config"] == {"effort": "high"}


def test_recorded_settings_have_the_options_and_no_secret(mock):
    options = {"top_k": 3, "mcp_servers": [{"authorization_token": "secret"}]}
    settings = describe_model(Client(options=options, headers={"x-pass": "secret"})).settings
    assert settings["top_k"] == 3 and "secret" not in str(settings)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"effort": 3}, "effort"),
        ({"options": ["tools"]}, "options must be a dict"),
        ({"options": {"model": "another"}}, "'model'"),
        ({"options": {"stream": False}}, "'stream'"),
        ({"options": {"betas": "one"}}, "'betas'"),
        ({"options": {"betas": [1]}}, "'betas'"),
        ({"options": {"tools": SEARCH}}, "'tools'"),
        ({"headers": {"a b": "c"}}, "'a b'"),
        ({"headers": {"x-pass": "secret\nhost: b"}}, "x-pass"),
        ({"headers": {"x-pass": 7}}, "x-pass"),
        ({"sdk": "bedrock"}, "sdk must be"),
        ({"sdk": object(), "api_key": "k"}, "give the address and the key to the SDK"),
    ],
)
def test_a_bad_setting_is_named(mock, settings, named):
    with pytest.raises((TypeError, ValueError), match=named) as caught:
        Client(**settings)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("model", "settings", "wanted"),
    [
        (MODEL, {}, 64_000),
        (MODEL, {"max_tokens": 100}, 100),
        ("us.anthropic.claude-opus-5-v1:0", {}, 64_000),
        ("claude-haiku-4-5", {}, 16_000),
        ("claude-haiku-4-5", {"thinking": True}, 64_000),
        ("claude-opus-4-20250514", {"thinking": True}, 16_000),  # its limit is 32,000
        ("claude-3-5-haiku-20241022", {}, 16_000),
        ("granite", {}, 16_000),
    ],
)
def test_max_tokens_leaves_room_for_thinking(mock, model, settings, wanted):
    Client(model, **settings)(HELLO)
    assert mock.body["max_tokens"] == wanted


def thinker(tokens):
    "A server's part for a model that thinks for so many tokens before it answers."

    def respond(request):
        limit = json.loads(request.body)["max_tokens"]
        if limit > tokens:
            return streamed(events(["Hm"], {"output_tokens": tokens + 1}))
        cut = events(["Hm"], {"output_tokens": limit}, stop_reason="max_tokens")
        return streamed(event for event in cut if event.get("index") != 1)

    return respond


@pytest.mark.parametrize("max_cost", [None, 0.5])
def test_long_thinking_finishes(mock, max_cost):
    mock.respond = thinker(20_000)
    result = Agent(Client(), limits=Limits(max_cost=max_cost)).run("Think.")
    assert (result.stop, result.text) == ("done", "Hi")


@pytest.mark.parametrize(("max_cost", "most"), [(0.01, 0.17), (0.3, 0.31)])
def test_a_cost_limit_bounds_endless_thinking(mock, max_cost, most):
    mock.respond = thinker(1_000_000)
    client = Client(prices=Prices(2, 10))
    assert 0.16 < Agent(client, limits=Limits(max_cost=max_cost)).run("Think.").cost < most


def test_a_history_may_hold_the_sdks_blocks_and_any_text(mock):
    block = anthropic.types.TextBlock(type="text", text="é😀")
    for words in ("é", "half of a pair: \ud83d"):
        Client(cache=False)([{"role": "assistant", "content": [block]}, user(words)])
        said = {"role": "assistant", "content": [{"type": "text", "text": "é😀"}]}
        assert mock.body["messages"] == [said, user(words)]
    with pytest.raises(TypeError, match="cannot hold a socket"), socket.socket() as thing:
        Client(cache=False)([{"role": "user", "content": [{"text": thing}]}])


# Replies


def test_thinking_streams_and_the_reply_says_who_answered(mock):
    mock.responses = [streamed(events(["Let me ", "see."]))]
    *pieces, reply = Client().reply_pieces(HELLO)
    assert [(piece.kind, piece.text) for piece in pieces if hasattr(piece, "kind")] == [
        ("thinking_delta", "Let me "),
        ("thinking_delta", "see."),
        ("text_delta", "H"),
        ("text_delta", "i"),
    ]
    assert (reply.text, reply.content[0]["thinking"]) == ("Hi", "Let me see.")
    assert (reply.model, reply.id) == ("the-one-that-ran", "msg_7")
    assert (reply.stop_details, reply.cost) == (None, None)


def test_a_refusal_keeps_its_details(mock):
    details = {"type": "refusal", "category": "cyber", "explanation": "Not that."}
    mock.responses = [streamed(events(stop_reason="refusal", stop_details=details))]
    assert Client()(HELLO).stop_details == details


@pytest.mark.parametrize(
    ("reported", "prices", "wanted"),
    [(0.25, None, 0.25), (0, None, 0), (0.25, Prices(0, 0), None), (-1, None, None)]
    + [(odd, None, None) for odd in ("0.25", True, float("nan"), {"total": 1})],
)
def test_a_reported_cost_counts_unless_prices_are_given(mock, reported, prices, wanted):
    mock.responses = [streamed(events(usage={"cost": reported}))]
    assert Client(prices=prices)(HELLO).cost == wanted


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_a_stream_may_be_cut_anywhere(end, size):
    lines = [": hello", "", "event: a", 'data: {"a":', 'data:"é\u2028"}  ', "", "data: [DONE]", ""]
    wire = "".join(line + end for line in lines).encode() + b'data: {"cut'
    chunks = [wire[at : at + size] for at in range(0, len(wire), size)]
    assert list(events_in(chunks)) == [{"a": "é\u2028"}, {}]


# Waiting


@pytest.mark.parametrize(
    ("message", "seconds"),
    [
        ("You exceeded your current quota. Please retry in 34.5s.", 34.5),
        ("Please try again in 1m30s. Visit the docs.", 90),
        ("Please try again in 250ms.", 0.25),
        ("Please retry after 12 seconds.", 12),
        ("Try again in 2 minutes", 120),
        ("{'retryDelay': '53s'}", 53),
        ("Try again in 3 months.", None),
        ("Limit 30000, used 29s0. Try again later.", None),
    ],
)
def test_a_wait_is_read_from_the_message(message, seconds):
    assert wait_named_in(message) == seconds


def test_a_plain_run_waits_as_the_body_asks_and_says_so(mock, waits, capsys, monkeypatch):
    for name in ("", "agentscratch.retries"):  # as in a program that sets up no logging
        monkeypatch.setattr(logging.getLogger(name), "handlers", [])
    mock.responses = [refused(429, [{"error": {"message": "Please retry in 34s."}}])]
    assert Agent(Client()).run("Hello").text == "Hi" and waits == [34]
    assert capsys.readouterr() == (
        "",
        "The model call failed (status 429). Waiting 34 s to try again.\n",
    )


@pytest.mark.parametrize("status", [429, 529])
def test_the_retries_outlast_a_minute_and_are_logged(mock, waits, status, caplog, capsys):
    mock.responses = [refused(status, {"error": {"message": "Busy."}})] * 4
    assert Client()(HELLO).text == "Hi" and 60 < sum(waits) < 105
    assert caplog.text.count("Waiting") == 3 and capsys.readouterr().err == ""


# Headers, proxies and certificates


@pytest.mark.parametrize(
    ("variables", "api_key", "headers"),
    [
        ({}, None, None),
        ({}, "given", None),
        ({"ANTHROPIC_API_KEY": None, "ANTHROPIC_AUTH_TOKEN": "a-token"}, None, None),
        ({"ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "a-token"}, None, None),
        ({"ANTHROPIC_AUTH_TOKEN": "a-token"}, None, None),
        ({"ANTHROPIC_AUTH_TOKEN": "a-token"}, "given", None),
        ({"ANTHROPIC_CUSTOM_HEADERS": "X-A: 1\nnothing\nX-B: b:c"}, None, {"X-A": "2", "X-C": "3"}),
        ({}, None, {"Authorization": "Basic abc", "Anthropic-Version": "2023-06-01"}),
    ],
)
def test_our_headers_are_the_sdks(mock, monkeypatch, variables, api_key, headers):
    for name, value in variables.items():
        monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, value)
    Client(api_key=api_key, headers=headers)(HELLO)
    with anthropic.Anthropic(api_key=api_key, default_headers=headers) as sdk:
        sdk.messages.create(model=MODEL, max_tokens=9, messages=HELLO, stream=True).close()
    own = ("user-agent", "content-length", "x-stainless-")  # about the sender, and not the request
    ours, theirs = (
        {name: value for name, value in request.headers.items() if not name.startswith(own)}
        for request in mock.seen
    )
    assert ours == theirs and mock.seen[0].path == mock.seen[1].path


def test_a_first_answer_never_imports_the_sdk(mock):
    code = "from agentscratch import Agent; import sys; print(Agent().run('Hi').text, *sys.modules)"
    answer, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert answer == "Hi" and "httpx2" in modules and "anthropic" not in modules


def test_a_proxy_is_used_unless_the_host_is_excepted(mock, monkeypatch):
    with closing(Mock()) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        Client()(HELLO)
        assert (proxy.seen[0].headers["host"], mock.seen) == (f"127.0.0.1:{mock.port}", [])
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        Client()(HELLO)
        assert (len(proxy.seen), len(mock.seen)) == (1, 1)


def self_signed(path):
    "Write a key and a certificate for 127.0.0.1 to `path`."
    from datetime import UTC, datetime, timedelta
    from ipaddress import ip_address

    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.now(UTC), timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    private = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    path.write_bytes(private + certificate.public_bytes(forms.Encoding.PEM))


class Secure(Mock):
    def __init__(self, pem):
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(pem)
        super().__init__()
        self.url = self.url.replace("http", "https")

    def _serve(self, connection, address):
        with suppress(OSError):  # a client that does not trust us hangs up
            super()._serve(self.tls.wrap_socket(connection, server_side=True), address)


def tunnel(listener, port, asked):
    "Be an HTTPS proxy for one connection, which can lead only to `port` on this computer."
    with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
        asked.append(near.recv(4096).split(b"\r\n")[0].decode())
        near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with suppress(OSError):
            while data := (ready := select([near, far], [], [])[0][0]).recv(65536):
                (far if ready is near else near).sendall(data)


def test_a_certificate_is_checked_and_can_be_trusted_through_a_proxy(mock, monkeypatch, tmp_path):
    self_signed(pem := tmp_path / "server.pem")
    with closing(Secure(pem)) as server, socket.create_server(("127.0.0.1", 0)) as listener:
        with pytest.raises(ProviderError, match="CERTIFICATE_VERIFY_FAILED"):
            Client(base_url=server.url)(HELLO)
        assert server.seen == []
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        with Client(base_url=server.url) as client:
            assert client(HELLO).text == "Hi"
        asked = []
        threading.Thread(target=tunnel, args=(listener, server.port, asked), daemon=True).start()
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{listener.getsockname()[1]}")
        with Client(base_url=server.url) as client:
            assert client(HELLO).text == "Hi"
        assert asked == [f"CONNECT 127.0.0.1:{server.port} HTTP/1.1"]


# The SDK's clients. Each has made-up credentials, so that none goes looking for real ones.


def vertex(mock):
    return anthropic.AnthropicVertex(
        region="us-east5", project_id="p", access_token="made-up", base_url=mock.url
    )


def bedrock(mock):
    pytest.importorskip("boto3")
    return anthropic.AnthropicBedrock(
        aws_access_key="made", aws_secret_key="up", aws_region="us-east-1", base_url=mock.url
    )


def first_party(mock):
    return anthropic.Anthropic(api_key="made-up", base_url=mock.url)


def frame(body, **headers):
    "One message of AWS's binary event stream."
    names = {":" + name.replace("_", "-"): value for name, value in headers.items()}
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in names.items()
    )
    payload = json.dumps(body).encode()
    data = struct.pack(">II", 16 + len(head) + len(payload), len(head))
    data += struct.pack(">I", zlib.crc32(data)) + head + payload
    return data + struct.pack(">I", zlib.crc32(data))


def framed(source, *more):
    chunks = ({"bytes": base64.b64encode(json.dumps(event).encode()).decode()} for event in source)
    parts = [frame(chunk, message_type="event", event_type="chunk") for chunk in chunks]
    kind = {"content-type": "application/vnd.amazon.eventstream"}
    return Response(200, [*parts, *more], kind, chunked=True)


@pytest.mark.parametrize(
    ("make", "model", "wire", "path", "cost"),
    [
        (first_party, MODEL, streamed, "/v1/messages", 0.012),
        (vertex, MODEL, streamed, f"/models/{MODEL}:streamRawPredict", 0.012),
        (bedrock, f"us.anthropic.{MODEL}", framed, f"{MODEL}/invoke-with-response-stream", 0.0132),
    ],
)
def test_an_sdk_client_keeps_streaming_retries_and_prices(mock, make, model, wire, path, cost):
    mock.responses = [refused(529, {}), wire(list(events())[:3]), wire(events())]
    sdk = make(mock)
    with Client(model, sdk=sdk, options={"betas": ["one"]}, headers={"x-a": "1"}) as client:
        *pieces, reply = client.reply_pieces(HELLO)
    kinds = [piece.kind for piece in pieces if hasattr(piece, "kind")]
    assert kinds == ["retry", "text_delta", "retry", "text_delta", "text_delta"]
    assert (reply.text, client.window) == ("Hi", 1_000_000)
    assert client.cost(reply.usage) == pytest.approx(cost)
    sent = mock.seen[-1]
    assert sent.path.endswith(path) and "made" in sent.headers["authorization"]
    betas = mock.body.get("anthropic_beta") or [sent.headers["anthropic-beta"]]
    assert (betas, sent.headers["x-a"], sdk.is_closed()) == (["one"], "1", False)
    with pytest.raises(RuntimeError, match="closed"):
        client(HELLO)


@pytest.mark.parametrize(
    ("make", "body"),
    [
        (first_party, {"error": {"message": "prompt is too long: 9 tokens > 8 maximum"}}),
        (vertex, [{"error": {"code": 400, "message": "Prompt is too long"}}]),
        (bedrock, {"message": "Input is too long for requested model."}),
    ],
)
def test_an_sdk_client_keeps_overflow(mock, make, body):
    mock.responses = [refused(400, body)]
    with pytest.raises(ContextFull) as caught:
        Client(sdk=make(mock))(HELLO)
    assert "too long" in caught.value.message and "{" not in caught.value.message


OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
THROTTLED = frame({"message": "No"}, message_type="exception", exception_type="throttlingException")


@pytest.mark.parametrize(
    ("make", "response", "status"),
    [(vertex, streamed([OVERLOADED]), 529), (bedrock, framed([], THROTTLED), 429)],
)
def test_an_error_inside_a_clouds_stream_has_its_status(mock, make, response, status):
    mock.responses = [response]
    with pytest.raises(ProviderError) as caught:
        Client(sdk=make(mock), max_retries=0)(HELLO)
    assert caught.value.status == status


def test_an_sdk_client_signs_in_again_once(mock):
    tokens = (anthropic.AccessToken(f"token-{n}", None) for n in range(9))
    sdk = anthropic.Anthropic(credentials=lambda **_: next(tokens), base_url=mock.url)
    mock.responses = [refused(401, {})]
    assert Client(sdk=sdk)(HELLO).text == "Hi"
    assert [r.headers["authorization"] for r in mock.seen] == ["Bearer token-0", "Bearer token-1"]
    mock.responses = [refused(401, {})] * 3
    with pytest.raises(ProviderError, match="401"):
        Client(sdk=sdk)(HELLO)


def test_an_sdk_clients_broken_connection_is_a_provider_error(mock):
    mock.responses = [Response(None)]
    with pytest.raises(ProviderError, match="The connection failed"):
        Client(sdk=vertex(mock), max_retries=0)(HELLO)


def test_an_async_sdk_client_is_refused(mock):
    with pytest.raises(TypeError, match="not async"):
        Client(sdk=anthropic.AsyncAnthropic())
