"""Tokens, requests, timelines and rewrites, for the inspector and the page."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from math import ceil

from agentscratch.sim.turns import text_of
from agentscratch.views.blocks import Json, Renderer, as_dict, blocks_in, of_type
from agentscratch.views.markup import as_json, counted, dim, div, dollars, escape, fold
from agentscratch.views.recording import RecordedStep, add_costs
from agentscratch.views.transcript import (
    draw_ending,
    draw_messages,
    draw_unfinished,
    reply_blocks,
    row,
)

_PARTS = {
    "fresh": ("input_tokens", "not cached"),
    "written": ("cache_creation_input_tokens", "written to cache"),
    "cached": ("cache_read_input_tokens", "read from cache"),
}


def chart(steps: Sequence[RecordedStep], *, chosen: int | None = None, links: bool = False) -> str:
    """A bar for each request, divided by what its tokens cost. A long run is sampled to 100."""
    tallest = max((step.usage.total_input_tokens for step in steps), default=0)
    if not tallest:
        return ""
    bars, stride = [], ceil(len(steps) / 100)
    for start in range(0, len(steps), stride):
        here = chosen is not None and start <= chosen < start + stride
        index = chosen if here and chosen else start
        usage = steps[index].usage
        heights = {kind: 62 * getattr(usage, name) / tallest for kind, (name, _) in _PARTS.items()}
        parts = [div(k, style=f"height:{max(h, 1):.0f}px") for k, h in heights.items() if h > 0]
        if links:
            title = f"Step {index + 1}: {usage.total_input_tokens:,} tokens"
            parts = [f'<a href="#step-{index + 1}" title="{title}">', *parts, "</a>"]
        bars.append(div("bar", *parts, style="" if here or chosen is None else "opacity:0.35"))
    return div("chart", *bars) + dim(f"Input tokens at each step. The tallest is {tallest:,}.")


def draw_side_costs(steps: Sequence[RecordedStep], total: float | None) -> str:
    """Explain a `total` that is more than the steps add up to."""
    own = add_costs(*(step.cost for step in steps))
    if total is None or own is None or total - own < 0.00005:
        return ""
    note = f"That includes {dollars(total - own)} for summaries, failed attempts and sub-agents."
    return div("dim", note, style="text-align:right")


def tiles(usage: object, **more: str) -> str:
    def tile(label: str, value: str) -> str:
        return div("tile", div("dim", label), f"<b>{value}</b>")

    inputs = [
        tile(div(f"key {kind}", tag="span") + label, f"{getattr(usage, name):,}")
        for kind, (name, label) in reversed(_PARTS.items())
    ]
    rest = {"output": f"{vars(usage)['output_tokens']:,}"} | more
    return div("tiles", *inputs, *(tile(k.replace("_", " "), v) for k, v in rest.items()))


def changes(before: list[Json], after: list[Json]) -> list[tuple[int, int, int, int]]:
    "For each stretch that differs, its start and stop in `before`, then in `after`."
    shorter = min(len(before), len(after))
    same = next((n for n in range(shorter) if before[n] != after[n]), shorter)
    old, new = ([as_json(message) for message in side[same:]] for side in (before, after))
    codes = SequenceMatcher(None, old, new).get_opcodes()
    return [(a + same, b + same, c + same, d + same) for tag, a, b, c, d in codes if tag != "equal"]


def draw_rewrite(
    before: list[Json], after: list[Json], renderer: Renderer, most: int | None
) -> str:
    """Only what changed, so that a page with every rewrite draws a message twice at most.

    Old stands beside new, or above it where there is no room.
    """
    found, renderer = changes(before, after), replace(renderer, ids=False)
    if not found:
        return ""

    def half(title: str, messages: list[Json], start: int, stop: int) -> str:
        size = dim(f"{stop - start:,} of {counted(len(messages), 'message')}")
        drawn = draw_messages(messages[start:stop], renderer, first=start, most=most)
        return div("half", div("heading", f"{title} ", size), drawn)

    shown = found[:most]
    rows = [
        div("row", half("Before", before, a, b), half("After", after, c, d)) for a, b, c, d in shown
    ]
    rest = f"{counted(len(found) - len(shown), 'more change')} not shown. " * (shown != found)
    return "".join(rows) + dim(f"{rest}All other messages are unchanged.")


def draw_settings(
    settings: Json, renderer: Renderer, names: Sequence[str] = ("tools", "system")
) -> str:
    rows = []
    if "tools" in names and (tools := settings.get("tools")):
        schemas = (as_dict(each.get("function", each)) for each in blocks_in(tools))  # or OpenAI's
        listed = ", ".join(str(schema.get("name")) for schema in schemas)
        summary = div("code", escape(listed), tag="span")
        rows.append(row("tools", div("plain", fold(summary, renderer.whole(as_json(tools, 2))))))
    if "system" in names and (system := settings.get("system")):
        rows.append(row("system", div("plain", renderer.text(text_of(system)))))
    return "".join(rows)


def draw_news(step: RecordedStep, last: RecordedStep | None, renderer: Renderer, most: int) -> str:
    "What this request has that the one before it had not."
    renderer = replace(renderer, ids=True)
    if last is None:
        return draw_settings(step.settings, renderer) + draw_messages(
            step.messages, renderer, most=most
        )
    changed = [
        n for n in ("model", "tools", "system") if step.settings.get(n) != last.settings.get(n)
    ]
    warning = f"<b>Changed: {', '.join(changed)}.</b> The cache cannot be read past a change."
    top = (
        row("", div("notice", warning)) + draw_settings(step.settings, renderer, changed)
        if changed
        else ""
    )
    if step.before is not None and (
        drawn := draw_rewrite(step.before, step.messages, renderer, most)
    ):
        return top + row("", div("notice", "<b>The history was rewritten.</b>")) + drawn
    resent = row("", dim(f"{counted(last.count, 'earlier message')} sent again, and then:"))
    return (
        top
        + resent
        + draw_messages(step.messages[last.count :], renderer, first=last.count, most=most)
    )


def timeline(step: RecordedStep) -> str:
    """A bar for each call. Those that overlap ran at the same time."""
    spans = dict(step.spans)
    if not spans:
        return ""
    zero = min(start for start, _ in spans.values())
    length = max(stop for _, stop in spans.values()) - zero or 1
    lines = []
    for call in of_type({"content": step.reply.content}, "tool_use"):
        if span := spans.get(call["id"]):
            start, took = span[0] - zero, max(span[1] - span[0], 0)
            place = f"margin-left:{99 * start / length:.1f}%;width:{99 * took / length:.1f}%"
            failed = step.results.get(call["id"], {}).get("is_error")
            bar = div("span late" if failed else "span", style=place)
            seconds = f"{took:,.2f} s" if took >= 1 else f"{took * 1000:.1f} ms"
            name = div("code", escape(call["name"]), style="width:130px")
            time = div("dim", seconds, style="width:70px;text-align:right")
            lines.append(div("", name, div("wide", bar), time, style="display:flex"))
    return row("timeline", div("said", *lines))


def draw_reply(step: RecordedStep, renderer: Renderer, *, timed: bool) -> str:
    if step.reply:
        blocks = reply_blocks(step.reply.content, step.results, renderer)
        drawn = row("assistant", *blocks or [div("said", dim("(empty)"))])
    else:
        error = div("failed", renderer.text(step.error, "text")) if step.error else ""
        drawn = row(
            "no reply", draw_unfinished(step.partial) + error or div("said", dim("(nothing)"))
        )
    ending = row("run ended", draw_ending(step.ending)) if step.ending else ""
    return drawn + (timeline(step) if timed else "") + ending


def draw_notices(step: RecordedStep, renderer: Renderer) -> str:
    return "".join(
        row("notice", div("notice", renderer.text(text, "text"))) for text in step.notices
    )


def step_tiles(steps: Sequence[RecordedStep], index: int) -> str:
    step = steps[index]
    drawn = tiles(step.usage, cost=dollars(step.cost), cost_so_far=dollars(step.cost_so_far))
    return drawn + draw_side_costs(steps[: index + 1], step.cost_so_far)
