"""Get a checked Python object out of an agent, or a clear reason why not.

The schema goes in the prompt, which works on every model and only adds to the end of the history.
A prefill or a forced tool would keep the model from using its tools first, and a new tool would
void the cache and the thinking. An invalid answer is sent back in the same conversation, so that
the model sees its mistake and need not repeat its tool calls.
"""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from agentscratch._runtime.checks import check_numbers
from agentscratch._wire.blocks import prompt_message, with_note
from agentscratch.agent import Agent
from agentscratch.client import Block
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


def problems_in(error: ValidationError) -> str:
    lines = [
        f"- {'.'.join(map(str, problem['loc'])) or 'the whole answer'}: {problem['msg']}"
        for problem in error.errors()
    ]
    return clip("\n".join(lines), 2000)


FEEDBACK = "That answer was not valid:\n{}\nSend the whole answer again, corrected, as JSON only."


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


class Extraction:
    "What `extract` and `aextract` share: the next `prompt`, and the check of each answer."

    def __init__(self, agent: Agent, prompt: str | list[Block], shape: Any, retries: int) -> None:
        self.agent, self.budget = agent, Budget(agent)
        check_numbers(max_retries=retries, whole=True, zero=True)
        content = prompt_message(prompt)["content"]  # refuses an empty prompt
        self.adapter, self.retries = adapter_for(shape), retries
        self.prompt = with_note(content, request_for(self.adapter))

    def accepts(self, result: Result) -> bool:
        "True once `value` is set, or False with a correction in `prompt`. Raises to give up."
        total = self.budget.spent or result
        if result.stop != Stop.DONE:
            if total.steps > result.steps:
                note = "This was a retry, with what was left of the limits."
                total = replace(total, detail=f"{total.detail} {note}")
            raise self.failure(total)
        try:
            self.value = self.adapter.validate_json(json_in(result.text))
        except ValidationError as error:
            if self.retries == 0:
                detail = f"No retries are left, and the answer is not valid:\n{problems_in(error)}"
                raise self.failure(replace(total, stop=Stop.NO_ANSWER, detail=detail)) from error
            self.retries, self.prompt = self.retries - 1, FEEDBACK.format(problems_in(error))
            return False
        return True

    def failure(self, result: Result) -> ExtractionError:
        self.agent.last_result = result
        return ExtractionError(result)


def extract(
    agent: Agent,
    prompt: str | list[Block],
    shape: "TypeForm[T]",
    *,
    max_retries: int = 2,
    context: Any = None,
) -> T:
    "Run `agent` on `prompt`, and return its answer as a `shape`. Raises `ExtractionError`."
    job = Extraction(agent, prompt, shape, max_retries)
    while True:
        with job.budget.attempt():
            result = agent.run(job.prompt, context=context)
        if job.accepts(result):
            return cast(T, job.value)


async def aextract(
    agent: Agent,
    prompt: str | list[Block],
    shape: "TypeForm[T]",
    *,
    max_retries: int = 2,
    context: Any = None,
) -> T:
    "Like `extract`, without blocking the event loop."
    job = Extraction(agent, prompt, shape, max_retries)
    while True:
        with job.budget.attempt():
            result = await agent.arun(job.prompt, context=context)
        if job.accepts(result):
            return cast(T, job.value)
