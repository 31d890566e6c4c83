"""A local stand-in for the Messages API that says no when the real one would.

`Simulator` is the part that people touch. It holds the little state that there is (scripts, queued
faults, the cache and a log) and routes each HTTP request. It is not a language model.
"""

import marshal
import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self, TypeVar

from agentscratch.sim.replies.built_in import built_in
from agentscratch.sim.replies.script import Policy, Reply, Say, call, plain, resolve, scripted
from agentscratch.sim.replies.strict import Audit, ScriptError, check_reply
from agentscratch.sim.replies.view import View, view_of
from agentscratch.sim.rules.models import profile_of
from agentscratch.sim.serving import chat_replies, chat_requests, endpoint
from agentscratch.sim.serving.cache import Cache
from agentscratch.sim.serving.drafts import Draft, draft_of
from agentscratch.sim.serving.endpoint import ApiError
from agentscratch.sim.serving.faults import Faults
from agentscratch.sim.serving.transport import HOST, Request, Response, Server
from agentscratch.sim.tokens import input_tokens
from agentscratch.sim.turns import Json, setting

DEFAULT_WINDOW = 1_000_000
_CHAT = "/v1/chat/completions"
_P = TypeVar("_P", bound=Policy)


class _Log:
    """The requests, with a single copy of each message, system prompt and list of tools.

    Each request repeats the conversation so far, so a plain log of a long run would grow with the
    square of its length. `marshal` makes the key, because it is quick and tells `1` from `true`.
    """

    def __init__(self) -> None:
        self.requests: list[Any] = []
        self.rejected: list[str] = []
        self._seen: dict[bytes, object] = {}

    def _shared(self, value: Any) -> Any:
        return self._seen.setdefault(marshal.dumps(value, 2), value)

    def add(self, body: object) -> None:
        if isinstance(body, dict) and isinstance(body.get("messages"), list):
            shared = {key: self._shared(body[key]) for key in ("system", "tools") if key in body}
            body = body | shared | {"messages": [self._shared(each) for each in body["messages"]]}
        self.requests.append(body)


def _authenticate(headers: dict[str, str]) -> None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if not (headers.get("x-api-key", "").strip() or (scheme.lower() == "bearer" and token.strip())):
        raise ApiError(401, "x-api-key header is required. The simulator accepts any key.")


class Simulator:
    """A Messages and chat completions server on loopback, run by scripts and policies.

    `window` replaces the model's context window, and `record=False` keeps `requests` and `rejected`
    empty. `thinking=True` adds a signed thinking block to every reply, and `None` adds one where
    the model would. With `strict`, a script that does not fit the requests fails the `with` block.

    An exception in a script or a policy is a bug in the test, not an outage. It comes back as a
    422, which no client retries and which cannot be mistaken for one of the API's 400s.
    """

    call = staticmethod(call)  # so that a script can be written with no import

    def __init__(
        self,
        *,
        port: int = 0,
        window: int | None = None,
        thinking: bool | None = False,
        record: bool = True,
        strict: bool = False,
    ) -> None:
        self.window = window
        self.thinking = thinking
        self.strict = strict
        self._port, self._record = port, record
        self._server: Server | None = None
        self._lock = threading.Lock()
        self._routes: dict[str, Callable[[object, str], Response]] = {
            "/v1/messages": self._messages,
            "/v1/messages/count_tokens": self._count_tokens,
            _CHAT: self._chat,
        }
        self.reset()

    def start(self) -> Self:
        "Start listening, unless it already is."
        with self._lock:
            self._server = self._server or Server(self._port, self._respond)
        return self

    def close(self) -> None:
        "Stop listening. The logs can still be read."
        with self._lock:
            server, self._server = self._server, None
        if server:
            server.close()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, kind: object = None, *exception: object) -> None:
        self.close()
        if self.strict and kind is None:
            self._audit.conclude(self._scripts)

    def __repr__(self) -> str:
        return f"<Simulator, {'running' if self._server else 'not running'}>"

    @property
    def url(self) -> str:
        "The base URL to give to a client."
        if self._server is None:
            raise RuntimeError(
                "The simulator is not running. Use `with Simulator()` or `.start()`."
            )
        return f"http://{HOST}:{self._server.port}"

    @property
    def requests(self) -> list[Any]:
        "The bodies sent for a reply, rejected ones too. They share parts, so do not edit them."
        return self._log.requests

    @property
    def rejected(self) -> list[str]:
        "The message of each 400 that was sent for a faulty request."
        return self._log.rejected

    @property
    def quirks(self) -> frozenset[str]:
        "The habits of other servers that this one imitates. Assign a set of names."
        return self._quirks

    @quirks.setter
    def quirks(self, names: Iterable[str]) -> None:
        chosen = frozenset([names] if isinstance(names, str) else names)
        if unknown := sorted(chosen - set(chat_replies.QUIRKS)):
            known = ", ".join(chat_replies.QUIRKS)
            raise ValueError(f"There is no quirk {unknown[0]!r}. Choose from: {known}.")
        self._quirks = chosen

    def answer(self, prompt: str, *replies: Reply) -> None:
        """Give `replies` in turn when the latest prompt is `prompt` and no more.

        Case, spacing and closing punctuation may differ. A request that offers tools must offer
        one that the replies call, if they call any.
        """
        follow = scripted(prompt, replies, whole=True)
        self._add_script(("is", plain(prompt)), follow)

    def script(self, prompt: str, *replies: Reply) -> None:
        "Give `replies` in turn whenever the latest prompt contains `prompt`, in any case."
        follow = scripted(prompt, replies)
        self._add_script(("contains", prompt.casefold()), follow)

    def _add_script(self, key: tuple[str, str], follow: Policy) -> None:
        with self._lock:
            self._scripts.pop(key, None)  # so that it becomes the latest
            self._scripts[key] = follow

    def policy(self, function: _P) -> _P:
        "Ask `function(view)` for a reply when no script applies. It returns `None` to pass."
        if not callable(function):
            raise TypeError("A policy is a function that takes a view of the request.")
        with self._lock:
            self._policies.append(function)
        return function

    def fail(
        self, kind: str, *, times: int = 1, after: int = 0, seconds: float | None = None
    ) -> None:
        "Queue a fault for `times` valid requests, once `after` of them have gone through."
        self._faults.add(kind, times, after, seconds)

    def clear_faults(self) -> None:
        "Forget the faults that have not happened yet."
        self._faults.clear()

    def reset(self) -> None:
        "Forget scripts, policies, faults, quirks, logs and the cache."
        with self._lock:
            self._scripts: dict[tuple[str, str], Policy] = {}
            self._policies: list[Policy] = []
            self._quirks = frozenset()
            self._faults, self._log, self._cache = Faults(), _Log(), Cache()
            self._audit = Audit()

    def _respond(self, request: Request) -> Response:
        body = None
        try:
            if request.method != "POST" or request.path not in self._routes:
                served = " and ".join(f"POST {path}" for path in self._routes)
                raise ApiError(404, f"Not found. This simulator serves {served}.")
            if "no_key" not in self.quirks:
                _authenticate(request.headers)
            body = endpoint.parse(request.body)
            return self._routes[request.path](body, request.headers.get("anthropic-version", ""))
        except RecursionError:
            error = ApiError(400, "The request body is nested too deeply.")
        except ApiError as raised:
            error = raised
        declined_thread = error.details is not None  # no mistake: the SDK goes on without one
        if error.status == 400 and self._record and not declined_thread:
            self.rejected.append(error.message)
        if request.path == _CHAT:
            return chat_replies.error_response(error, body, self.quirks)
        return endpoint.error_response(error, body)

    def _count_tokens(self, body: object, version: str) -> Response:
        request = endpoint.validate(body, "model", version=version)
        return endpoint.json_response({"input_tokens": input_tokens(request)}, request)

    def _messages(self, body: object, version: str) -> Response:
        if self._record:
            self._log.add(body)
        request = endpoint.validate(body, "model", "max_tokens", version=version)
        deliver = partial(endpoint.deliver, request=request)
        return self._answer(request, deliver, streamed=bool(request.get("stream")))

    def _chat(self, body: object, version: str) -> Response:
        if self._record:
            self._log.add(body)
        chat = chat_requests.validate(body, self.quirks)
        request = chat_requests.reworded(chat, self._window(chat))
        deliver = partial(chat_replies.deliver, chat=chat, quirks=self.quirks)
        return self._answer(request, deliver, streamed=bool(chat.get("stream")))

    def _window(self, request: Json) -> int:
        if self.window is not None:
            return self.window
        return profile_of(request["model"]).window or DEFAULT_WINDOW

    def _answer(self, request: Json, deliver: Callable[..., Response], streamed: bool) -> Response:
        window = self._window(request)
        prefix = endpoint.admit(request, window, self.quirks)
        fault = self._faults.take()
        if fault.kind == "reset":
            return Response(None)
        endpoint.raise_outage(fault, streamed=streamed)
        message, partial_json = endpoint.compose(
            request, prefix, self._draft(request), fault=fault, window=window, cache=self._cache
        )
        if "no_cache_writes" in self.quirks:
            usage = message["usage"]
            usage["input_tokens"] += usage.pop("cache_creation_input_tokens")
            del usage["cache_creation"]
        return deliver(message, partial_json, fault=fault)

    def _thinks(self, request: Json) -> bool:
        asked = setting(request, "thinking")
        if self.thinking is None and asked is None:
            return profile_of(request["model"]).thinks_unasked
        return self.thinking or asked in ("enabled", "adaptive")

    def _reply(self, view: View) -> Say:
        with self._lock:
            policies = [*reversed(self._scripts.values()), *reversed(self._policies)]
        for policy in policies:
            if (reply := policy(view)) is not None:
                self._audit.used[id(policy)] = policy
                said = resolve(reply, view)
                if self.strict:
                    check_reply(reply, said, view)
                return said
        if self.strict:
            raise ScriptError(f"No script or policy answers the prompt {view.prompt!r:.200}.")
        return built_in(view)

    def _draft(self, request: Json) -> Draft:
        try:
            said = self._reply(view_of(request))
            return draft_of(said, request["messages"], self._thinks(request))
        except BaseException as raised:  # pytest.fail and sys.exit raise no Exception
            text = f"A script or policy of the simulator raised {type(raised).__name__}: {raised}"
            text = str(raised) if isinstance(raised, ScriptError) else text
            if self.strict:
                self._audit.mistakes.append(text)
            raise ApiError(422, text) from raised
