"""A whole run in one file that needs nothing else.

The page has no script, and its policy forbids scripts and requests, in case our escaping ever
fails. `content-visibility` lets the browser skip the steps that are off the screen, while its
search still finds them.
"""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from agentscratch.views import panels
from agentscratch.views.blocks import Json, Renderer, of_type
from agentscratch.views.markup import STYLES, counted, dim, div, dollars, escape, fold
from agentscratch.views.recording import RecordedStep, Recording
from agentscratch.views.transcript import (
    draw_ending,
    draw_history,
    draw_messages,
    places,
    row,
    tokens_of,
)

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_CSS = """
:root {color-scheme: light dark}
body {font-family: system-ui, sans-serif; margin: 24px 16px; color: #1d2129; background: #fff}
@media (prefers-color-scheme: dark) {body {color: #e3e6ec; background: #15171c}}
main {margin: auto}
h1 {font-size: 22px; line-height: 1.3; margin: 0}
a {color: rgb(66,133,244)}
.heading a {color: inherit; text-decoration: none}
.bar a {display: block}
.bar:hover {opacity: .6}
section {content-visibility: auto; contain-intrinsic-size: auto 150px}
section:target > .heading {border-color: rgb(66,133,244)}
@media (max-width: 600px) {main .row {display: block} main .who {width: auto}}
""" + "".join(f".{name} {{{rules}}}\n" for name, rules in STYLES.items())
_UNCUT = Renderer(chars=None)


def _document(title: str, subtitle: str, body: str) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title><style>{_CSS}</style></head>'
        f'<body><main class="view"><h1>{escape(title)}</h1>{dim(subtitle)}{body}</main>'
        "</body></html>\n"
    )


def history_page(title: str, request: Json) -> str:
    messages = request["messages"]
    body = panels.draw_settings(request, _UNCUT) + draw_history(
        messages, _UNCUT, most=None, links=True
    )
    return _document(title, counted(len(messages), "message"), body)


def _is_prompt(message: Json) -> bool:
    return message["role"] == "user" and not of_type(message, "tool_result")


def _lead_up(step: RecordedStep, last: RecordedStep | None) -> str:
    """What the page has not shown yet of this step's request: new prompts, and any rewrite."""
    source, stop = (step.shared, step.count) if step.before is None else (step.before, None)
    if last is None:
        drawn = panels.draw_settings(step.settings, _UNCUT) + draw_messages(
            source[:stop], _UNCUT, most=None
        )
    else:
        drawn = "".join(
            draw_messages([message], _UNCUT, first=index)
            for index, message in enumerate(source[last.count : stop], last.count)
            if _is_prompt(message)
        )
    if step.before is not None and (
        change := panels.draw_rewrite(step.before, step.messages, _UNCUT, None)
    ):
        sizes = dim(f"from {counted(len(step.before), 'message')} to {step.count:,}")
        drawn += div("box", fold(f"<b>The history was rewritten</b> {sizes}", change))
        newest = [m for m in step.messages[-1:] if _is_prompt(m) and m not in source[-1:]]
        drawn += draw_messages(newest if step.reply else [], _UNCUT, first=step.count - 1)
    return drawn + panels.draw_notices(step, _UNCUT)


def _section(number: int, step: RecordedStep, last: RecordedStep | None) -> str:
    facts = [tokens_of(step.usage), step.reply.stop_reason] if step.reply else []
    facts += [] if step.cost is None else [dollars(step.cost)]
    link = f'<a href="#step-{number}">Step {number:,}</a> '
    reply = panels.draw_reply(step, _UNCUT, timed=True)
    heading = div("heading", link, dim(" · ".join(facts)))
    return f'<section id="step-{number}">{heading}{_lead_up(step, last)}{reply}</section>\n'


def _troubles(recording: Recording) -> str:
    """Links to what a reader of a long run is probably looking for."""
    kinds: dict[str, list[int]] = defaultdict(list)
    for number, step in enumerate(recording.steps, 1):
        if step.error:
            kinds["The model call failed"].append(number)
        if any(result.get("is_error") for result in step.results.values()):
            kinds["A tool call failed"].append(number)
        if step.ending and step.ending.stop != "done":
            kinds[f"A run stopped with <b>{escape(step.ending.stop)}</b>"].append(number)
    lines = [f"{what} at {places('step', at, links=True)}." for what, at in kinds.items()]
    if recording.ending:
        stop = f'<a href="#ending">{escape(recording.ending.stop)}</a>'
        lines.append(f"The last run got no reply, and stopped with {stop}.")
    return "".join(div("said", line) for line in lines)


def _ending(recording: Recording) -> str:
    last = recording.steps[-1] if recording.steps else None
    if recording.ending:
        return f'<section id="ending">{row("run ended", draw_ending(recording.ending))}</section>'
    if last and last.results and not last.ending:
        why = "The log does not say why: the run is still going, or was killed, or the log is old."
        return row("", div("notice", f"<b>The model never answered these results.</b> {why}"))
    return ""


def _who(step: RecordedStep) -> str:
    if step.speaker:
        return f"Answered by {step.speaker}"
    return f"Model requested: {model}" if (model := step.settings.get("model")) else ""


def run_page(title: str, recording: Recording, log: Any = None) -> str:
    """Every step of a recording, below any damage in the `log` that it came from."""
    steps, lasts = recording.steps, [None, *recording.steps]
    speakers = dict.fromkeys(filter(None, map(_who, steps)))
    body = [
        panels.tiles(recording.usage, cost=dollars(recording.cost)),
        panels.draw_side_costs(steps, recording.cost),
        panels.chart(steps, links=True),
        _troubles(recording),
        *(row("log", div("notice", escape(problem))) for problem in (log.problems if log else ())),
        *(_section(index + 1, step, lasts[index]) for index, step in enumerate(steps)),
        _lead_up(recording.next_step(), lasts[-1]),
        _ending(recording),
    ]
    return _document(title, " · ".join([counted(len(steps), "step"), *speakers]), "".join(body))


def write_page(path: Path, page: str) -> None:
    """A page holds all that the agent read, so a new file is as private as a session's log."""
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(page.encode("utf-8"))
