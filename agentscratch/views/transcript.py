"""Draw a history: each call beside its result, and each broken rule where it is broken."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from agentscratch.sim.rules.problems import ADVICE, Problem
from agentscratch.views.blocks import Json, Renderer, as_dict, blocks_in, of_type
from agentscratch.views.markup import counted, dim, div, dollars, escape, for_notebook
from agentscratch.views.openai_format import as_message, is_openai

Marks = Mapping[tuple[int | None, int | None], list[Problem]]


# The rules that OpenAI's formats share, in words that suit them.
_PAIRING = {
    "unanswered-call": "Every tool call needs a result with its id, before any other message.",
    "orphan-result": "This result answers no call in the reply before it.",
    "duplicate-call": "Two calls in one reply share an id.",
    "duplicate-result": "One call has two results.",
}


def marks_of(messages: Sequence[Any]) -> Marks:
    """What the simulator's `lint` finds, by the message and the block that it is in, if any."""
    from agentscratch.sim.rules.request import lint

    marks = defaultdict(list)
    for problem in lint(list(messages)):
        found = re.match(r"messages\.(\d+)(?:\.content\.(\d+))?", problem.path)
        message, block = (
            (None if n is None else int(n) for n in found.groups()) if found else [None] * 2
        )
        marks[message, block].append(problem)
    return dict(marks)


def _pairing_marks(messages: Sequence[Any]) -> Marks:
    kept = {
        place: [replace(p, message="") for p in problems if p.rule in _PAIRING]
        for place, problems in marks_of(messages).items()
    }
    return {place: problems for place, problems in kept.items() if problems}


def _with_problems(drawn: str, problems: list[Problem] | None) -> str:
    notes = [
        div(
            "failed" if problem.severity == "error" else "notice",
            f"<b>{problem.severity.title()}: {problem.rule}.</b> ",
            escape((ADVICE if problem.message else _PAIRING)[problem.rule]),
            div("dim", escape(problem.message[:1000])),
        )
        for problem in problems or []
    ]
    broken = any(problem.severity == "error" for problem in problems or [])
    return div("broken", drawn, *notes) if broken else drawn + "".join(notes)


def row(who: str, *inside: str) -> str:
    return div("row", div("who", escape(who)), div("body", *inside))


def reply_blocks(content: Any, results: Mapping[str, Json], renderer: Renderer) -> list[str]:
    "A reply's blocks, each call followed by its result if there is one."
    drawn = []
    for block in blocks_in(content):
        result = results.get(str(block.get("id"))) if block.get("type") == "tool_use" else None
        after = renderer.result(result, joined=True) if result else ""
        drawn.append(renderer.block(block, "assistant") + after)
    return drawn


def results_in(messages: Sequence[Any]) -> dict[str, Json]:
    return {str(b.get("tool_use_id")): b for m in messages for b in of_type(m, "tool_result")}


def _answers(messages: list[Json], index: int) -> dict[str, Json]:
    """The results of the calls in message `index`, from the next turn of the user's."""
    calls = {str(call.get("id")) for call in of_type(messages[index], "tool_use")}
    if not calls:
        return {}
    start = index + 1
    while start < len(messages) and messages[start].get("role") == "assistant":
        start += 1
    stop = start
    while stop < len(messages) and of_type(messages[stop], "tool_result"):
        stop += 1
    return {id: block for id, block in results_in(messages[start:stop]).items() if id in calls}


def draw_messages(
    messages: Sequence[Any],
    renderer: Renderer,
    *,
    first: int = 0,
    most: int | None = 60,
    marks: Marks | None = None,
    after: Mapping[int, str] | None = None,
    anchors: bool = False,
) -> str:
    """The messages, numbered from `first`, each followed by what `after` has for its index.

    With `renderer.ids`, they are drawn just as they are sent. Otherwise a result moves up to its
    call. Of more than `most`, both ends are drawn, and any message with a mark.
    """
    marks, after, messages = marks or {}, after or {}, [as_dict(each) for each in messages]
    wanted = {index for index, _ in marks}
    rows, skipped = [_with_problems("", marks.get((None, None))), after.get(-1, "")], 0
    joined: dict[str, Json] = {}
    for index, message in enumerate(messages):
        if most and most // 6 <= index < len(messages) - most * 5 // 6 and index not in wanted:
            skipped, joined = skipped + 1, {}
            continue
        if skipped:
            rows.append(row("", div("said", dim(f"… {counted(skipped, 'message')} not shown …"))))
        role, blocks = message.get("role", "no role"), blocks_in(message.get("content"))
        if role == "assistant" and not renderer.ids:
            answers = _answers(messages, index)
            drawn, joined = reply_blocks(blocks, answers, renderer), joined | answers
        else:
            drawn = [
                ""
                if block.get("type") == "tool_result"
                and joined.pop(str(block.get("tool_use_id")), None)
                else renderer.block(block, role)
                for block in blocks
            ]
        drawn = drawn or [div("said", dim("(empty)"))]
        body = "".join(_with_problems(part, marks.get((index, n))) for n, part in enumerate(drawn))
        if body := _with_problems(body, marks.get((index, None))):
            line = row(f"{first + index} {role}", body)
            rows.append(f'<section id="message-{index}">{line}</section>' if anchors else line)
        rows.append(after.get(index, ""))
        skipped = 0
    return "".join(rows)


def places(noun: str, numbers: Sequence[int], *, links: bool) -> str:
    """Such as "step 3, 8", with links to a page's anchors."""
    each = [f'<a href="#{noun}-{n}">{n}</a>' if links else str(n) for n in numbers[:50]]
    rest = f" and {len(numbers) - 50:,} more" if numbers[50:] else ""
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(each)}{rest}"


def _failed_calls(messages: Sequence[Any], *, joined: bool) -> list[int]:
    """The messages in which an error result is drawn."""
    dicts = [as_dict(message) for message in messages]
    return [
        index
        for index, message in enumerate(dicts)
        for results in [_answers(dicts, index) if joined else results_in([message])]
        if any(result.get("is_error") is True for result in results.values())
    ]


def draw_history(
    messages: Sequence[Any], renderer: Renderer, *, most: int | None = 60, links: bool = False
) -> str:
    """A whole history. If the API would reject it, nothing is moved: order may be the fault."""
    if is_openai(messages):
        messages = [as_message(message) for message in messages]
        marks = _pairing_marks(messages)
    else:
        marks = marks_of(messages)
    errors = [at for (at, _), found in marks.items() for p in found if p.severity == "error"]
    top = ""
    if errors:
        numbers = sorted({at for at in errors if at is not None})
        where = f", in {places('message', numbers, links=links)}" if numbers else ""
        count = counted(len(errors), "error")
        top = div("said", f"<b>The API would reject this history</b>: {count}{where}.")
    if links and (failed := _failed_calls(messages, joined=not errors)):
        top += div("said", f"A tool call failed in {places('message', failed, links=True)}.")
    renderer = replace(renderer, ids=bool(errors))
    drawn = draw_messages(messages, renderer, most=most, marks=marks, anchors=links)
    return top + (drawn or dim("No messages yet."))


def tokens_of(usage: Any) -> str:
    cached = usage.cache_read_input_tokens
    sent = usage.input_tokens + usage.cache_creation_input_tokens + cached
    share = f" ({cached:,} cached)" if cached else ""
    return f"{sent:,} tokens in{share}, {usage.output_tokens:,} out"


def draw_ending(result: Any) -> str:
    """A `Result`, or the stop that a session's log has of one."""
    facts = []
    if hasattr(result, "usage"):
        facts = [counted(result.steps, "step"), tokens_of(result.usage)]
        facts += [] if result.cost is None else [dollars(result.cost)]
    headline = f"<b>{escape(result.stop)}</b> {escape(result.detail)}"
    kind = {"done": "result", "error": "failed"}.get(result.stop, "notice")
    return div(kind, headline, div("dim", " · ".join(facts)))


def draw_speaker(who: str) -> str:
    return div("dim", f"Answered by <b>{escape(who)}</b>.", style="opacity:1")


def draw_unfinished(text: str) -> str:
    """The start of a reply that was stopped or broke off."""
    note = "The reply got no further, and this text is not in the history."
    return div("said text", escape(text)) + div("notice", dim(note)) if text else ""


def draw_printed(text: str) -> str:
    shown = Renderer(20_000).whole(text.rstrip())
    note = dim("The model does not see this.")
    return row("printed", div("plain", shown, note)) if text.strip() else ""


def draw(subject: Any) -> str:
    # By attribute, because a class defined in a running lesson is not the exported one.
    renderer = Renderer()
    if hasattr(subject, "stop_reason") and hasattr(subject, "content"):
        usage = (
            f" · {tokens_of(subject.usage)}" if hasattr(subject.usage, "total_input_tokens") else ""
        )
        return row(
            "assistant",
            *reply_blocks(subject.content, {}, renderer),
            dim(f"{subject.stop_reason}{usage}"),
        )
    if hasattr(subject, "stop") and hasattr(subject, "detail"):
        said = div("said", renderer.text(subject.text, "text")) if subject.text else ""
        return row("result", said, draw_ending(subject))
    history = (
        subject.get("messages")
        if isinstance(subject, dict)
        else getattr(subject, "history", subject)
    )
    if not isinstance(history, list | tuple):
        kinds = "a list of messages, a request, an Agent, a Reply or a Result"
        raise TypeError(f"A conversation is drawn from {kinds}, not {type(subject).__name__}.")
    return draw_history(history, renderer)


@dataclass(frozen=True)
class Drawing:
    "Something for a notebook to show."

    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return self.html


def conversation(subject: Any) -> Drawing:
    "Draw a history, a request, an agent, a reply or a result."
    return Drawing(for_notebook(draw(subject)))
