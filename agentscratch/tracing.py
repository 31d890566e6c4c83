"""OpenTelemetry spans for runs, model calls and tools, named by the GenAI conventions.

A run may be a generator that is read from any thread, so its span is never made current. Each child
is given its parent explicitly. Only a tool's span is current, while the tool runs, so that the
tool's own spans nest under it.
"""

import json
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

from agentscratch._runtime.extras import install_hint
from agentscratch._wire.models import describe_model
from agentscratch._wire.text import plain
from agentscratch.agent import Plugin, Run
from agentscratch.client import Block, Message, Reply
from agentscratch.events import Event
from agentscratch.stops import Result, Stop
from agentscratch.tools import ToolCall, ToolResult

try:
    from opentelemetry import trace
except ImportError as error:
    raise ImportError(f"Tracing needs OpenTelemetry. {install_hint('tracing')}") from error

__all__ = ["Tracing"]

Attributes = dict[str, Any]
_NO_FAILURE = (Stop.DONE, Stop.PAUSED, Stop.CANCELLED, Stop.INTERRUPTED)


def known(attributes: Attributes) -> Attributes:
    return {name: plain(value) for name, value in attributes.items() if value is not None}


def as_json(value: Any) -> str:
    return json.dumps(plain(value), ensure_ascii=False)


def parts_of(content: str | list[Block]) -> list[Attributes]:
    "Content in the conventions' format. Of an attachment, only the type is kept."
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [part_of(block) for block in blocks]


def part_of(block: Block) -> Attributes:
    match block["type"]:
        case "text":
            return {"type": "text", "content": block["text"]}
        case "thinking":
            return {"type": "reasoning", "content": block["thinking"]}
        case "tool_use":
            call = {"id": block.get("id"), "name": block["name"], "arguments": block["input"]}
            return {"type": "tool_call", **call}
        case "tool_result":
            response = response_of(block.get("content", ""))
            return {"type": "tool_call_response", "id": block["tool_use_id"], "response": response}
    return {"type": block["type"]}


def response_of(content: str | list[Block]) -> str | list[Attributes]:
    return content if isinstance(content, str) else parts_of(content)


def messages_of(messages: list[Message], **more: str) -> str:
    return as_json([{"role": m["role"], "parts": parts_of(m["content"]), **more} for m in messages])


def request_of(client: Any) -> Attributes:
    "What is known of a call before it is made. The provider is the API that the client speaks."
    model = describe_model(client)
    classes, url = [each.__name__ for each in type(client).__mro__], urlsplit(model.url)
    provider = "openai" if "OpenAIClient" in classes else "anthropic" if model.url else "unknown"
    return {
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model.name,
        "gen_ai.request.max_tokens": model.settings.get("max_tokens"),
        "server.address": url.hostname,
        "server.port": url.port or {"http": 80, "https": 443}.get(url.scheme),
    }


def response_attributes(reply: Reply) -> Attributes:
    return {
        "gen_ai.response.id": reply.id,
        "gen_ai.response.model": reply.model,
        "gen_ai.response.finish_reasons": [reply.stop_reason],
        "gen_ai.usage.input_tokens": reply.usage.total_input_tokens,
        "gen_ai.usage.output_tokens": reply.usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": reply.usage.cache_read_input_tokens,
        "gen_ai.usage.cache_write.input_tokens": reply.usage.cache_creation_input_tokens,
    }


def error_type(error: BaseException) -> str:
    return str(getattr(error, "status", None) or type(error).__name__)


class NextCall:
    """The model call that a run would make now.

    No method tells a plugin that a call begins: after `before_model`, a later plugin may compact
    the history or end the run. So the call's span is opened only once the run has counted a step,
    and is dated back to the last thing that happened before that.
    """

    def __init__(self, run: Run) -> None:
        agent = run.agent
        self.time, self.steps = time.time_ns(), run.steps
        self.client, self.system, self.history = agent.client, agent.system, list(agent.history)


class Traced:
    "The open spans of one run."

    def __init__(self, span: trace.Span) -> None:
        self.span = span
        self.next: NextCall | None = None
        self.call: trace.Span | None = None
        self.error: Exception | None = None  # that of the call's latest attempt


class Tracing(Plugin):
    """Reports each run, model call and tool call as a span. Agents and threads may share one.

    Prompts, replies, arguments, results and errors' messages are left out unless `content` is true.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        content: bool = False,
        tracer_provider: trace.TracerProvider | None = None,
    ) -> None:
        if not isinstance(name, str | None):
            raise TypeError(f"name must be the agent's name, not {name!r:.80}.")
        if not isinstance(content, bool):  # the string "false" would count as a yes
            raise TypeError(f"content must be True or False, not {content!r:.80}.")
        self._name, self._content = name, content
        self._tracer = trace.get_tracer("agentscratch", tracer_provider=tracer_provider)
        self._runs: dict[Run, Traced] = {}
        self._tool: ContextVar[tuple[Run | None, str]] = ContextVar("tool", default=(None, ""))

    def before_run(self, run: Run) -> None:
        if run in self._runs:  # it is listed twice
            return
        above = self._runs.get(run.parent) if run.parent else None
        caller, tool = self._tool.get()
        in_tool = above is not None and caller is run.parent
        name = tool if in_tool else None if above else self._name
        attributes = {"gen_ai.agent.name": name}
        attributes["gen_ai.request.model"] = describe_model(run.agent.client).name
        parent = above.span if above and not in_tool else trace.get_current_span()
        self._runs[run] = Traced(self._start("invoke_agent", name, parent, attributes))

    def before_model(self, run: Run) -> None:
        if traced := self._current(run):
            self._fail_call(traced, traced.error)  # another plugin has asked for a new try
            traced.next = NextCall(run)

    def on_model_error(self, run: Run, error: Exception) -> bool:
        if traced := self._current(run):
            self._fail_call(traced, error)
        return False

    def on_event(self, run: Run | None, event: Event) -> None:
        if not (run and (traced := self._current(run))):
            return
        if traced.next:
            traced.next = NextCall(run)
        elif traced.call and event.kind == "retry":
            traced.error = event.error
            traced.call.add_event(
                "retry", {"error.type": error_type(event.error), "wait": event.wait}
            )
        elif traced.call and event.kind == "model_replied":
            call, traced.call, reply = traced.call, None, event.reply
            call.set_attributes(known(response_attributes(reply)))
            if self._content:
                said = messages_of([reply.message], finish_reason=reply.stop_reason)
                call.set_attribute("gen_ai.output.messages", said)
            call.end()

    def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], ToolResult]
    ) -> ToolResult:
        if not (traced := self._runs.get(run)) or self._tool.get()[0] is run:
            return proceed(call)
        attributes = {
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.call.arguments": as_json(call.input) if self._content else None,
        }
        span = self._start("execute_tool", call.name, traced.span, attributes)
        token = self._tool.set((run, call.name))
        with trace.use_span(span, True, record_exception=False, set_status_on_exception=False):
            try:
                result = proceed(call)
            except Exception as error:
                self._fail(span, error_type(error), str(error))
                raise
            finally:
                self._tool.reset(token)
            if result.is_error and run.stop != Stop.PAUSED:
                self._fail(span, "tool_error", str(response_of(result.content)))
            elif self._content:
                span.set_attribute("gen_ai.tool.call.result", as_json(response_of(result.content)))
            return result

    def after_run(self, run: Run, result: Result) -> None:
        if not (traced := self._current(run)):
            return
        del self._runs[run]
        if traced.call:
            self._fail(traced.call, result.stop.value, result.detail)
            traced.call.end()
        totals = {"stop": result.stop, "steps": result.steps, "cost": result.cost}
        traced.span.set_attributes(known({f"agentscratch.{k}": v for k, v in totals.items()}))
        if result.stop not in _NO_FAILURE:
            self._fail(traced.span, result.stop.value, result.detail)
        traced.span.end()

    def _start(
        self,
        operation: str,
        subject: str | None,
        parent: trace.Span,
        facts: Attributes,
        **more: Any,
    ) -> trace.Span:
        name = plain(f"{operation} {subject}" if subject else operation)
        attributes = known({"gen_ai.operation.name": operation, **facts})
        context = trace.set_span_in_context(parent)
        return self._tracer.start_span(name, context, attributes=attributes, **more)

    def _current(self, run: Run) -> Traced | None:
        "The spans of `run`, with one for its model call if that has begun."
        traced = self._runs.get(run)
        if traced and (made := traced.next) and run.steps > made.steps:
            facts = request_of(made.client)
            if self._content:
                facts["gen_ai.input.messages"] = messages_of(made.history)
                system = as_json(parts_of(made.system)) if made.system else None
                facts["gen_ai.system_instructions"] = system
            model, kind = facts["gen_ai.request.model"], trace.SpanKind.CLIENT
            traced.call = self._start(
                "chat", model, traced.span, facts, kind=kind, start_time=made.time
            )
            traced.next = traced.error = None
        return traced

    def _fail(self, span: trace.Span, kind: str, message: str) -> None:
        span.set_attribute("error.type", kind)
        span.set_status(trace.StatusCode.ERROR, plain(message) if self._content else None)

    def _fail_call(self, traced: Traced, error: Exception | None) -> None:
        call, traced.call = traced.call, None
        if call:
            self._fail(call, error_type(error) if error else "_OTHER", str(error or ""))
            call.end()
