"""Builders for requests, and a client that is nothing but HTTP."""

import json
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple

MODEL = "claude-sonnet-5-5"
MARK = {"type": "ephemeral"}


def user(*content):
    return _message("user", content)


def assistant(*content):
    return _message("assistant", content)


def _message(role, content):
    plain = len(content) == 1 and isinstance(content[0], str)
    return {"role": role, "content": content[0] if plain else list(content)}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def use(id="a", **more):
    return {"type": "tool_use", "id": id, "name": "f", "input": {}, **more}


def result(call="a", content="ok", **more):
    return {"type": "tool_result", "tool_use_id": call, "content": content, **more}


def schema(name, **types):
    properties = {key: {"type": kind} for key, kind in types.items()}
    return {"name": name, "input_schema": {"type": "object", "properties": properties}}


def request(*messages, **more):
    messages = list(messages) or [user("Hello")]
    return {"model": MODEL, "max_tokens": 2000, "messages": messages, **more}


class Answer(NamedTuple):
    status: int
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def text(self):
        return "".join(block.get("text", "") for block in self.body["content"])

    @property
    def error(self):
        return self.body["error"]["message"]

    @property
    def events(self):
        return [json.loads(line[6:]) for line in self.raw.splitlines() if line[:6] == b"data: "]


def connect(sim):
    return closing(HTTPConnection(sim.url.removeprefix("http://"), timeout=60))


def post(sim, body, path="/v1/messages", headers=None):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    with connect(sim) as connection:
        connection.request("POST", path, data, {"x-api-key": "k"} if headers is None else headers)
        response = connection.getresponse()
        return Answer(response.status, dict(response.getheaders()), response.read())


def converse(sim, prompt, functions, history=None, steps=12):
    """Run a plain loop. Returns the last text, and the calls of each reply that made some."""
    history = [] if history is None else history
    history.append(user(prompt))
    tools = []
    for name, function in functions.items():
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        properties = {parameter: {} for parameter in names}
        tools.append({"name": name, "input_schema": {"type": "object", "properties": properties}})
    rounds = []
    for _ in range(steps):
        answer = post(sim, request(*history, tools=tools))
        assert answer.status == 200, answer.raw
        history.append(assistant(*answer.body["content"]))
        calls = [block for block in answer.body["content"] if block["type"] == "tool_use"]
        if not calls:
            break
        rounds.append([(call["name"], *call["input"].values()) for call in calls])
        history.append(user(*(_run(call, functions[call["name"]]) for call in calls)))
    return answer.text, rounds


def _run(call, function):
    try:
        return result(call["id"], str(function(**call["input"])))
    except Exception as error:
        return result(call["id"], str(error), is_error=True)
