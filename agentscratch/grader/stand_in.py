"""The little of `anthropic.Anthropic` that most loops use, without the cost of importing it.

The stand-in sends a plain `messages.create` to the simulator, and lets the reply be read and sent
back. It imitates nothing else. Any other use, even printing a block, fails the case in doubt, and
`grade` then starts again with the SDK itself. So code passes and fails as it would with the SDK.
"""

import json
from contextlib import closing
from http.client import HTTPConnection
from typing import Any, NoReturn
from urllib.parse import urlsplit

from agentscratch.grader.trial import Failure, Trial

_REQUIRED = {"model", "max_tokens", "messages"}
_OPTIONAL = {"tools", "tool_choice", "system"}
_MOST_TOKENS = 21_333  # above this the SDK insists on streaming
_HEADERS = {"x-api-key": "none", "anthropic-version": "2023-06-01"}
_BLOCK_FIELDS = {"text", "thinking", "signature", "id", "name", "input"}
_OPERATORS = ("repr", "eq", "hash", "iter", "getitem", "setattr", "delattr", "enter", "exit")


def _give_up(t: Trial) -> NoReturn:
    t.doubt()
    t.fail("This needs the real SDK.")


def _object(t: Trial, name: str, fields: dict[str, Any]) -> Any:
    "An object that can only be read. Its class has the SDK's `name`, which Python's errors quote."

    def read(self: object, field: str) -> Any:
        if field in fields:
            return fields[field]
        if name.endswith("Block") and field in _BLOCK_FIELDS:
            raise AttributeError(f"{name!r} object has no attribute {field!r}")
        _give_up(t)

    refused = {f"__{each}__": lambda *args: _give_up(t) for each in _OPERATORS}
    return type(name, (), refused | {"__getattribute__": read})()


def _json(t: Trial, value: Any) -> bytes:
    try:
        text = json.dumps(
            value, default=lambda each: each.to_dict(), ensure_ascii=False, allow_nan=False
        )
        return text.encode()
    except Exception:
        _give_up(t)


def _part(t: Trial, name: str, fields: dict[str, Any]) -> Any:
    "A reply, or something in one."

    def to_dict(*args: Any, **options: Any) -> Any:
        if args or options.keys() - {"exclude_none", "exclude_unset"}:
            _give_up(t)
        return json.loads(_json(t, fields))

    def model_dump(*args: Any, **options: Any) -> Any:
        t.doubt()  # the SDK's also holds None for each field that was not sent
        return to_dict(*args, **options)

    return _object(t, name, fields | {"to_dict": to_dict, "model_dump": model_dump})


def stand_in(t: Trial, url: str) -> Any:
    "A client of the simulator at `url`."

    def create(*args: Any, **request: Any) -> Any:
        plain = not args and _REQUIRED <= request.keys() <= _REQUIRED | _OPTIONAL
        if not plain or request["max_tokens"] not in range(_MOST_TOKENS + 1):
            _give_up(t)
        with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
            connection.request("POST", "/v1/messages", _json(t, request), _HEADERS)
            reply = json.load(response := connection.getresponse())
        if response.status == 400 or t.failure:
            raise Failure(t.rule)  # the case is lost, and its caller knows why
        if response.status != 200:
            _give_up(t)
        content = [
            _part(t, f"{block['type'].title().replace('_', '')}Block", block)
            for block in reply["content"]
        ]
        usage = _part(t, "Usage", reply["usage"])
        return _part(t, "Message", reply | {"content": content, "usage": usage})

    return _object(t, "Anthropic", {"messages": _object(t, "Messages", {"create": create})})
