"""Get a checked Python object out of an agent, or a clear reason why not.

The schema goes in the prompt, which works on every model and only adds to the end of the history.
A prefill or a forced tool would keep the model from using its tools first, and a new tool would
void the cache and the thinking. An invalid answer is sent back in the same conversation, so that
the model sees its mistake and need not repeat its tool calls. A provider's schema mode is an
addition to all that, since it takes only part of JSON Schema.
"""

import asyncio
import inspect
import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError, create_model

from agentscratch._runtime import aio
from agentscratch._runtime.checks import check_numbers
from agentscratch._schema.native import native_schema
from agentscratch._wire.blocks import prompt_message, with_note
from agentscratch._wire.models import held_to
from agentscratch.agent import Agent, Plugin, Prompt, Run, current_run
from agentscratch.stops import Limits, Result, Stop
from agentscratch.tools import clip

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")


def request_for(adapter: TypeAdapter[Any]) -> str:
    schema = json.dumps(adapter.json_schema(), ensure_ascii=False)
    return (
        "Use your tools first if you need them. Then give your final answer to this message as one "
        f"JSON value, with no other text. It must match this JSON Schema:\n{schema}"
    )


def json_in(text: str) -> str:
    """What is inside the code fence, if `text` has exactly one, or else all of `text`.

    Nothing more is forgiven. A hunt for anything that parses might find an example, or one item of
    a broken list, and return it as the answer.
    """
    fenced: list[str] = re.findall(r"(?ms)^ *```[^`\n]*\n(.*?)^ *```", text)
    return fenced[0] if len(fenced) == 1 else text


def problems_in(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return clip(f"- {str(error).strip() or FAILED}", 2000)
    lines = [
        f"- {'.'.join(map(str, problem['loc'])) or 'the whole answer'}: {problem['msg']}"
        for problem in error.errors()
    ]
    return clip("\n".join(lines), 2000)


FEEDBACK = "That answer was not valid:\n{}\nSend the whole answer again, corrected, as JSON only."
FAILED = "It did not pass the check."


def added(earlier: Result, latest: Result) -> Result:
    "How the latest run ended, with what both spent."
    cost = None if earlier.cost is None or latest.cost is None else earlier.cost + latest.cost
    steps, usage = earlier.steps + latest.steps, earlier.usage + latest.usage
    return replace(latest, text=latest.text or earlier.text, steps=steps, usage=usage, cost=cost)


def left_of(limits: Limits, spent: Result, seconds: float) -> Limits:
    def less(limit: float | None, used: float) -> Any:
        return None if limit is None else max(0, limit - used)

    return replace(
        limits,
        max_steps=less(limits.max_steps, spent.steps),
        max_input_tokens=less(limits.max_input_tokens, spent.usage.total_input_tokens),
        max_cost=less(limits.max_cost, spent.cost or 0),
        max_seconds=less(limits.max_seconds, seconds),
    )


class Budget:
    "Makes several runs of an agent share its limits, and its `last_result`."

    def __init__(self, agent: Agent) -> None:
        self.agent, self.limits, self.began = agent, agent.limits, time.monotonic()
        self.spent: Result | None = None

    @contextmanager
    def attempt(self) -> Iterator[None]:
        "Allow one run what is left, and record what it spent however it ends, Ctrl-C included."
        agent, earlier, before = self.agent, self.spent, self.agent.last_result
        try:
            if earlier:
                agent.limits = left_of(self.limits, earlier, time.monotonic() - self.began)
            yield
        finally:
            if earlier:
                agent.limits = self.limits
            latest = agent.last_result
            if latest and latest is not before:  # otherwise the run never began
                agent.last_result = self.spent = added(earlier, latest) if earlier else latest


class ExtractionError(Exception):
    "There is no valid answer. `result` says why, and what all the attempts spent."

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"{self.result.stop}: {self.result.detail}"


def adapter_for(shape: Any) -> TypeAdapter[Any]:
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(shape)
        adapter.json_schema()
    except Exception as error:
        wanted = "a type that pydantic can read from JSON, such as a dataclass or list[int]"
        raise TypeError(f"shape must be {wanted}, not {shape!r:.80}.") from error
    return adapter


class SchemaMode(Plugin):
    "Holds an agent's own model calls to a schema. Its sub-agents and summaries may write prose."

    def __init__(self, agent: Agent, schema: dict[str, Any]) -> None:
        if held_to(agent.client, schema) is None:
            raise TypeError("native=True needs a Client or an OpenAIClient as the agent's model.")
        self.agent, self.schema = agent, schema

    def held(self, model: Any) -> Any:
        return held_to(model, self.schema) or model  # a fallback may have no schema mode

    def before_run(self, run: Run) -> None:
        if run.agent is self.agent:  # a sub-agent may have been given its parent's plugins
            run.adapt_model = self.held

    @contextmanager
    def attempt(self) -> Iterator[None]:
        plugins = self.agent.plugins
        self.agent.plugins = [self, *plugins]
        try:
            yield
        finally:
            self.agent.plugins = plugins


class Extraction:
    "What `extract` and `aextract` share: the next `prompt`, and the verdict on each answer."

    def __init__(
        self, agent: Agent, prompt: Prompt, shape: Any, retries: int, check: object, native: bool
    ) -> None:
        check_numbers(max_retries=retries, whole=True, zero=True)
        if not (check is None or callable(check)):
            raise TypeError(f"check must be a function of the answer, not {check!r:.80}.")
        content = None if prompt is None else prompt_message(prompt)["content"]
        self.agent, self.budget, self.retries = agent, Budget(agent), retries
        self.adapter = adapter_for(shape)
        # Some providers' schema modes want an object at the top.
        self.wrapped = native and "properties" not in self.adapter.json_schema()
        if self.wrapped:
            self.adapter = TypeAdapter(create_model("Answer", value=(shape, ...)))
        self.mode = SchemaMode(agent, native_schema(self.adapter.json_schema())) if native else None
        request = request_for(self.adapter)
        self.prompt: Prompt = with_note(content, request) if content else None
        self.reminder = "" if content else f"\n{request}"  # an earlier run may have had no schema

    @contextmanager
    def attempt(self) -> Iterator[None]:
        with self.budget.attempt(), self.mode.attempt() if self.mode else nullcontext():
            yield

    def value_in(self, result: Result) -> Any:
        "The answer of a run. Raises `ValueError` if it is not valid, or gives up if there is none."
        self.total = total = self.budget.spent or result
        if result.stop != Stop.DONE:
            if total.steps > result.steps:
                note = "This was a retry, with what was left of the limits."
                total = replace(total, detail=f"{total.detail} {note}")
            raise self.failure(total)
        value = self.adapter.validate_json(json_in(result.text))
        return value.value if self.wrapped else value

    def reject(self, error: ValueError) -> None:
        "Put a correction in `prompt`, or give up."
        if self.retries == 0:
            detail = f"No retries are left, and the answer is not valid:\n{problems_in(error)}"
            raise self.failure(replace(self.total, stop=Stop.NO_ANSWER, detail=detail)) from error
        self.prompt = FEEDBACK.format(problems_in(error)) + self.reminder
        self.retries, self.reminder = self.retries - 1, ""

    def failure(self, result: Result) -> ExtractionError:
        self.agent.last_result = result
        return ExtractionError(result)


def heed(verdict: object) -> None:
    "A check that was written as a predicate must not pass everything."
    if verdict is False:
        raise ValueError(FAILED)


def awaited(verdict: Any) -> object:
    "What an async check returns, from code that is not async."
    if not inspect.isawaitable(verdict):
        return verdict
    return aio.scope_for(current_run()).inside(lambda: aio.wait_for(verdict))


def extract(
    agent: Agent,
    prompt: Prompt,
    shape: "TypeForm[T]",
    *,
    max_retries: int = 2,
    context: Any = None,
    check: Callable[[T], object] | None = None,
    native: bool = False,
) -> T:
    """Run `agent` on `prompt`, and return its answer as a `shape`. Raises `ExtractionError`.

    A `ValueError` from `check(answer)` goes back to the model. A prompt of `None` carries on.
    """
    job = Extraction(agent, prompt, shape, max_retries, check, native)
    while True:
        with job.attempt():
            result = agent.run(job.prompt, context=context)
        try:
            value = job.value_in(result)
            if check is not None:
                heed(awaited(check(value)))
            return cast(T, value)
        except ValueError as error:
            job.reject(error)


async def aextract(
    agent: Agent,
    prompt: Prompt,
    shape: "TypeForm[T]",
    *,
    max_retries: int = 2,
    context: Any = None,
    check: Callable[[T], object] | None = None,
    native: bool = False,
) -> T:
    "Like `extract`, without blocking the event loop."
    job = Extraction(agent, prompt, shape, max_retries, check, native)
    while True:
        with job.attempt():
            result = await agent.arun(job.prompt, context=context)
        try:
            value = job.value_in(result)
            if check is not None:
                verdict = await asyncio.to_thread(check, value)  # a plain check may block
                heed(await verdict if inspect.isawaitable(verdict) else verdict)
            return cast(T, value)
        except ValueError as error:
            job.reject(error)
