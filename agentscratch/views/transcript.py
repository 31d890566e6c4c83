"""Each call beside its result, and each broken rule where it is broken.

The simulator's `lint` finds the problems. The path of each says which message it belongs to, and
often which block.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from agentscratch.sim.rules.problems import ADVICE, Problem
from agentscratch.views.blocks import Json, Pen, as_dict, blocks_in, of_type
from agentscratch.views.markup import counted, dim, div, dollars, escape, for_notebook

Marks = Mapping[tuple[int | None, int | None], list[Problem]]


def marks_of(messages: Sequence[Any]) -> Marks:
    from agentscratch.sim.rules.request import lint

    marks = defaultdict(list)
    for problem in lint(list(messages)):
        found = re.match(r"messages\.(\d+)(?:\.content\.(\d+))?", problem.path)
        message, block = (
            (None if n is None else int(n) for n in found.groups()) if found else [None] * 2
        )
        marks[message, block].append(problem)
    return dict(marks)


def marked(drawn: str, problems: list[Problem] | None) -> str:
    notes = [
        div(
            "failed" if problem.severity == "error" else "notice",
            f"<b>{problem.severity.title()}: {problem.rule}.</b> {escape(ADVICE[problem.rule])}",
            div("dim", escape(problem.message[:1000])),
        )
        for problem in problems or []
    ]
    broken = any(problem.severity == "error" for problem in problems or [])
    return div("broken", drawn, *notes) if broken else drawn + "".join(notes)


def row(who: str, *inside: str) -> str:
    return div("row", div("who", escape(who)), div("wide", *inside))


def reply_blocks(content: Any, results: Mapping[str, Json], pen: Pen) -> list[str]:
    "A reply's blocks, each call followed by its result if there is one."
    drawn = []
    for block in blocks_in(content):
        result = results.get(str(block.get("id"))) if block.get("type") == "tool_use" else None
        after = pen.result(result, joined=True) if result else ""
        drawn.append(pen.block(block, "assistant") + after)
    return drawn


def results_in(messages: Sequence[Any]) -> dict[str, Json]:
    return {str(b.get("tool_use_id")): b for m in messages for b in of_type(m, "tool_result")}


# With `pen.ids`, messages are drawn just as they are sent. Otherwise a result moves up to its call,
# and a message that held only results is not drawn again. Of a very long history we draw both ends,
# and any message with a problem.
def draw_messages(
    messages: Sequence[Any],
    pen: Pen,
    *,
    first: int = 0,
    most: int | None = 60,
    marks: Marks | None = None,
) -> str:
    "The messages, numbered from `first`."
    marks = marks or {}
    wanted = {index for index, _ in marks}
    rows, skipped = [marked("", marks.get((None, None)))], 0
    joined: dict[str, Json] = {}
    for index, message in enumerate(map(as_dict, messages)):
        if most and most // 6 <= index < len(messages) - most * 5 // 6 and index not in wanted:
            skipped, joined = skipped + 1, {}
            continue
        if skipped:
            rows.append(row("", div("said", dim(f"… {counted(skipped, 'message')} not shown …"))))
        role, blocks = message.get("role", "no role"), blocks_in(message.get("content"))
        if role == "assistant" and not pen.ids:
            calls = {str(call.get("id")) for call in of_type(message, "tool_use")}
            joined = {
                k: v for k, v in results_in(messages[index + 1 : index + 2]).items() if k in calls
            }
            drawn = reply_blocks(blocks, joined, pen)
        else:
            moved = [
                b.get("type") == "tool_result" and str(b.get("tool_use_id")) in joined
                for b in blocks
            ]
            drawn = [
                "" if gone else pen.block(b, role) for b, gone in zip(blocks, moved, strict=True)
            ]
            joined = {}
        drawn = drawn or [div("said", dim("(empty)"))]
        body = "".join(marked(part, marks.get((index, n))) for n, part in enumerate(drawn))
        if body := marked(body, marks.get((index, None))):
            rows.append(row(f"{first + index} {role}", body))
        skipped = 0
    return "".join(rows)


def draw_history(messages: Sequence[Any], pen: Pen, *, most: int | None = 60) -> str:
    "A whole history. If the API would reject it, nothing is moved, since order may be the fault."
    marks = marks_of(messages)
    errors = sum(problem.severity == "error" for found in marks.values() for problem in found)
    verdict = f"<b>The API would reject this history</b>: {counted(errors, 'error')}."
    drawn = draw_messages(messages, replace(pen, ids=bool(errors)), most=most, marks=marks)
    return (div("said", verdict) if errors else "") + (drawn or dim("No messages yet."))


# A class defined in a running lesson is not the exported one, so we tell a reply from a result by
# its attributes.
def tokens_of(usage: Any) -> str:
    cached = usage.cache_read_input_tokens
    sent = usage.input_tokens + usage.cache_creation_input_tokens + cached
    share = f" ({cached:,} cached)" if cached else ""
    return f"{sent:,} tokens in{share}, {usage.output_tokens:,} out"


def draw_ending(result: Any) -> str:
    facts = [counted(result.steps, "step"), tokens_of(result.usage)]
    facts += [] if result.cost is None else [dollars(result.cost)]
    headline = f"<b>{escape(result.stop)}</b> {escape(result.detail)}"
    kind = {"done": "result", "error": "failed"}.get(result.stop, "notice")
    return div(kind, headline, div("dim", " · ".join(facts)))


def draw(subject: Any) -> str:
    pen = Pen()
    if hasattr(subject, "stop_reason") and hasattr(subject, "content"):
        usage = (
            f" · {tokens_of(subject.usage)}" if hasattr(subject.usage, "total_input_tokens") else ""
        )
        return row(
            "assistant",
            *reply_blocks(subject.content, {}, pen),
            dim(f"{subject.stop_reason}{usage}"),
        )
    if hasattr(subject, "stop") and hasattr(subject, "detail"):
        said = div("said", pen.text(subject.text, "text")) if subject.text else ""
        return row("result", said, draw_ending(subject))
    history = (
        subject.get("messages")
        if isinstance(subject, dict)
        else getattr(subject, "history", subject)
    )
    if not isinstance(history, list | tuple):
        kinds = "a list of messages, a request, an Agent, a Reply or a Result"
        raise TypeError(f"A conversation is drawn from {kinds}, not {type(subject).__name__}.")
    return draw_history(history, pen)


@dataclass(frozen=True)
class Drawing:
    "Something for a notebook to show."

    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return self.html


def conversation(subject: Any) -> Drawing:
    "Draw a history, a request, an agent, a reply or a result."
    return Drawing(for_notebook(draw(subject)))
