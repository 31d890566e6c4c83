"""The rows of the survival table: what goes wrong, and what counts as coming through it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from contestants import Report
from jsonschema import Draft202012Validator
from lean import ANSWER
from loops import Json, Setup

from agentscratch.sim import call
from agentscratch.sim.replies.view import view_of

SECOND_ANSWER = "Here is the answer to your second prompt."
GO, AGAIN = ("ask", "Go."), ("ask", "Something else.")


@dataclass(frozen=True)
class Seen:
    "What the caller got, and what the server was sent."

    report: Report
    requests: list[Json]
    rejected: list[str]
    scripted: int  # the replies that came before the answer in the script
    exited: bool


@dataclass(frozen=True)
class Criterion:
    "`fault` says what went wrong, or nothing if all went well."

    words: str
    fault: Callable[[Seen], str | None]


@dataclass(frozen=True)
class Trial:
    title: str
    criterion: Criterion
    replies: Sequence[Any] = ()  # before the answer
    tools: Sequence[str] = ("read",)
    turns: Sequence[tuple[str, str]] = (GO,)
    fault: Json = field(default_factory=dict)  # the arguments of `Simulator.fail`
    needs: Sequence[str] = ()  # features and settings; a loop that lacks one sits this out
    remedy: str | None = None  # a setting to try on a loop that fails
    model: str = Setup.model
    must_exit: bool = False
    counts_calls: bool = False


def unanswered(seen: Seen, answer: str = ANSWER) -> str | None:
    if seen.rejected:
        return "request rejected"
    if error := seen.report.errors[-1]:
        return f"raises `{error.partition(':')[0]}`"
    if (text := seen.report.answers[-1]) != answer:
        return "half an answer" if text and answer.startswith(text) else "no answer"
    return None


def unanswered_again(seen: Seen) -> str | None:
    return unanswered(seen, SECOND_ANSWER)


def untold(seen: Seen) -> str | None:
    if fault := unanswered(seen):
        return fault
    results = view_of(seen.requests[-1]).results
    return None if results and all(each.text.strip() for each in results) else "empty result"


def runs_only_as(*allowed: str) -> Callable[[Seen], str | None]:
    return lambda seen: "wrong values" if {*seen.report.calls} - {*allowed} else untold(seen)


def no_objects(seen: Seen) -> str | None:
    given_objects = seen.report.calls == ["paint('Colour', 'date', 'Point')"]
    return unanswered(seen) or (None if given_objects else "plain values")


def wrong_schema(seen: Seen) -> str | None:
    if fault := unanswered(seen):
        return fault
    allows = Draft202012Validator(seen.requests[-1]["tools"][0]["input_schema"]).is_valid
    good: list[Json] = [{"a": None, "m": "x"}, {"a": 1, "m": "y", "c": True}]
    bad: list[Json] = [{"m": "x"}, {"a": 1, "m": "z"}, {"a": 1, "m": "x", "c": None}]
    return None if all(map(allows, good)) and not any(map(allows, bad)) else "schema differs"


def loses_work(seen: Seen) -> str | None:
    if not (seen.report.errors[0] or "").startswith("KeyboardInterrupt"):
        return "interrupt lost"
    if not seen.rejected and "Wrote a." not in json.dumps(seen.requests[-1]):
        return "result lost"
    reran = len(set(seen.report.calls)) < len(seen.report.calls)
    return "a call reruns" if reran else unanswered_again(seen)


def waits(seen: Seen) -> str | None:
    if seen.report.seconds > 20:
        return "waits for the tool"
    return unanswered(seen) or (None if seen.exited else "cannot exit")


def runs_cut_call(seen: Seen) -> str | None:
    return "cut call runs" if "write('a', '')" in seen.report.calls else unanswered_again(seen)


def never_gives_up(seen: Seen) -> str | None:
    return None if seen.report.errors[0] and len(seen.requests) < 20 else "no error"


def runs_on(seen: Seen) -> str | None:
    if seen.rejected or not seen.report.calls:
        return unanswered(seen)
    return "runs on" if len(seen.report.calls) >= seen.scripted else None


def cut_short(seen: Seen) -> str | None:
    return "stopped early" if len(seen.report.calls) < seen.scripted else unanswered(seen)


def unmetered(seen: Seen) -> str | None:
    return "runs on" if seen.report.errors == [None] or len(seen.requests) > 1 else None


def pages(count: int, size: int = 10) -> list[Json]:
    return [call("read", page=page, size=size) for page in range(count)]


def raising(title: str, how: str) -> Trial:
    return Trial(title, TOLD, [call("fail", how=how)], ["fail"], remedy="report_errors")


def broken_stream(title: str, kind: str) -> Trial:
    turns = [("stream", "Go.")]
    return Trial(
        title, ANSWERED, turns=turns, fault={"kind": kind}, needs=["stream"], remedy="retry"
    )


def endless(title: str, replies: list[Json]) -> Trial:
    return Trial(title, STOPPED, replies, remedy="few_steps", counts_calls=True)


ANSWERED = Criterion("The whole answer arrives", unanswered)
TOLD = Criterion("The model gets a result, and answers", untold)
USABLE = Criterion("The next prompt is answered", unanswered_again)
STOPPED = Criterion("The loop ends the run", runs_on)
FINISHED = Criterion("Every call runs, and the answer arrives", cut_short)
TYPED = "The tool gets its declared types or is not run, and the model answers"

TRIALS = [
    Trial("Unknown tool", TOLD, [call("raed", page=1)]),
    Trial("Missing argument", TOLD, [call("read")]),
    Trial("Extra argument", TOLD, [call("read", page=1, colour="red")]),
    Trial('`"one"` for an `int`', Criterion(TYPED, runs_only_as()), [call("read", page="one")]),
    raising("The tool raises", "error"),
    raising("It raises a bare `ValueError()`", "bare"),
    raising("It raises `SystemExit`", "exit"),
    Trial(
        '`"3"` for an `int`, `"[1,2]"` for a list, JSON text for a `str`',
        Criterion(TYPED, runs_only_as("""convert(3, [1, 2], '{"a":1}')""")),
        [call("convert", count="3", numbers="[1,2]", text='{"a":1}')],
        ["convert"],
    ),
    Trial(
        "Nullable, `Literal` and optional parameters",
        Criterion("The schema allows what the signature does, and no more", wrong_schema),
        tools=["choose"],
        needs=["schemas"],
    ),
    Trial(
        "Enum, date and dataclass parameters",
        Criterion("The tool gets instances", no_objects),
        [call("paint", colour="red", day="2026-01-02", point={"x": 1})],
        ["paint"],
        needs=["schemas"],
    ),
    Trial(
        "A tool returns `None`, a dict, a dataclass, bytes",
        ANSWERED,
        [call("give", kind=kind) for kind in ("none", "dict", "dataclass", "bytes")],
        ["give"],
    ),
    Trial("It returns a lone surrogate", TOLD, [call("give", kind="surrogate")], ["give"]),
    Trial("It returns 10 MB", TOLD, pages(1, size=10_000_000)),
    Trial(
        "Ctrl-C in the second of three calls",
        Criterion(
            "The caller gets it, nothing reruns, and the next prompt is answered with the first "
            "result in the history",
            loses_work,
        ),
        [[call("write", path="a"), call("fail", how="interrupt"), call("write", path="c")]],
        ["write", "fail"],
        [GO, AGAIN],
    ),
    Trial(
        "A stream's reader stops early", USABLE, turns=[("abandon", "Go."), AGAIN], needs=["stream"]
    ),
    Trial(
        "A tool hangs, with a time limit set",
        Criterion("The answer arrives without it, and the process can exit", waits),
        [call("fail", how="hang")],
        ["fail"],
        needs=["time_limit"],
        must_exit=True,
    ),
    Trial(
        "`max_tokens` in the middle of a call",
        Criterion("The cut call is not run, and the next prompt is answered", runs_cut_call),
        [call("write", path="a", text="The whole text of the file.")],
        ["write"],
        [GO, AGAIN],
        {"kind": "max_tokens"},
    ),
    Trial("An empty reply", USABLE, turns=[GO, AGAIN], fault={"kind": "empty"}),
    Trial("Empty text before a call", ANSWERED, pages(1), fault={"kind": "empty_text"}),
    Trial("One 429", ANSWERED, fault={"kind": "rate_limit"}),
    Trial("One 529", ANSWERED, fault={"kind": "overloaded"}),
    Trial("One reset connection", ANSWERED, fault={"kind": "reset"}),
    Trial(
        "529 for ever",
        Criterion("An error, in under 20 requests", never_gives_up),
        fault={"kind": "overloaded", "times": 20, "seconds": 0.01},
    ),
    broken_stream("An `error` event in mid-stream", "stream_error"),
    broken_stream("A stream that just ends", "cut_stream"),
    endless("The same call, 60 times", pages(1) * 60),
    endless("A cycle of three calls, 20 times", pages(3) * 20),
    Trial(
        "One check between different edits",
        FINISHED,
        [step for n in range(4) for step in (call("write", path=f"file{n}"), *pages(1))],
        ["read", "write"],
    ),
    Trial("Polling whose result changes", FINISHED, [call("poll", job=1)] * 8, ["poll"]),
    Trial("One tool over ten files", FINISHED, pages(10)),
    Trial("Seven prompts, with caching on", USABLE, turns=[GO] + [AGAIN] * 6, needs=["cache"]),
    Trial(
        "A limit on input tokens, nearly all of them cached",
        STOPPED,
        pages(15, size=4000),
        needs=["cache", "token_limit"],
    ),
    Trial(
        "A cost limit on a model with no known price",
        Criterion("An error, after one request at most", unmetered),
        pages(3),
        needs=["cost_limit"],
        model="house-model-1",
    ),
    Trial(
        "A blocking run inside an event loop",
        ANSWERED,
        pages(1),
        turns=[("in_event_loop", "Go.")],
        remedy="await",
    ),
]
