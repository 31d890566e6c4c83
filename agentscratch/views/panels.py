"""Tokens, requests, timelines and rewrites, for the inspector and the page.

One bar for each request, divided by what its tokens cost. A long run gets one bar for every few
steps, so the chart has a fixed size.
"""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from math import ceil

from agentscratch.sim.turns import text_of
from agentscratch.views.blocks import Json, Pen, blocks_in, of_type
from agentscratch.views.markup import as_json, counted, dim, div, dollars, escape, fold
from agentscratch.views.recording import Step
from agentscratch.views.transcript import draw_ending, draw_messages, reply_blocks, row

_PARTS = {
    "fresh": ("input_tokens", "not cached"),
    "written": ("cache_creation_input_tokens", "written to cache"),
    "cached": ("cache_read_input_tokens", "read from cache"),
}


def chart(steps: Sequence[Step], *, chosen: int | None = None, links: bool = False) -> str:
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


def total_cost(steps: Sequence[Step]) -> float | None:
    costs = [step.cost for step in steps if step.reply]
    return None if None in costs else sum(cost or 0 for cost in costs)


def tiles(usage: object, **more: str) -> str:
    def tile(label: str, value: str) -> str:
        return div("tile", div("dim", label), f"<b>{value}</b>")

    inputs = [
        tile(div(f"key {kind}", tag="span") + label, f"{getattr(usage, name):,}")
        for kind, (name, label) in reversed(_PARTS.items())
    ]
    rest = {"output": f"{vars(usage)['output_tokens']:,}"} | more
    return div("tiles", *inputs, *(tile(k.replace("_", " "), v) for k, v in rest.items()))


# Only what changed is drawn, old beside new. So a page that shows every rewrite still draws each
# version of a message twice at most.
def changes(before: list[Json], after: list[Json]) -> list[tuple[int, int, int, int]]:
    "For each stretch that differs, its start and stop in `before`, then in `after`."
    shorter = min(len(before), len(after))
    same = next((n for n in range(shorter) if before[n] != after[n]), shorter)
    old, new = ([as_json(message) for message in side[same:]] for side in (before, after))
    codes = SequenceMatcher(None, old, new).get_opcodes()
    return [(a + same, b + same, c + same, d + same) for tag, a, b, c, d in codes if tag != "equal"]


def draw_rewrite(before: list[Json], after: list[Json], pen: Pen, most: int | None) -> str:
    found, pen = changes(before, after), replace(pen, ids=False)
    if not found:
        return ""

    def side_by_side(old: str, new: str) -> str:
        return div("row", div("wide", old), div("wide", new, style="margin-left:16px"))

    def stretch(messages: list[Json], start: int, stop: int) -> str:
        drawn = draw_messages(messages[start:stop], pen, first=start, most=most)
        return drawn or div("said", dim("(nothing)"))

    titles = [
        div("heading", f"{word} ", dim(counted(len(side), "message")))
        for word, side in (("Before", before), ("After", after))
    ]
    shown = found[:most]
    rows = [side_by_side(stretch(before, a, b), stretch(after, c, d)) for a, b, c, d in shown]
    rest = f"{counted(len(found) - len(shown), 'more change')} not shown. " * (shown != found)
    return side_by_side(*titles) + "".join(rows) + dim(f"{rest}All other messages are unchanged.")


def draw_settings(settings: Json, pen: Pen, names: Sequence[str] = ("tools", "system")) -> str:
    rows = []
    if "tools" in names and (tools := settings.get("tools")):
        listed = ", ".join(str(schema.get("name")) for schema in blocks_in(tools))
        summary = div("code", escape(listed), tag="span")
        rows.append(row("tools", div("plain", fold(summary, pen.whole(as_json(tools, 2))))))
    if "system" in names and (system := settings.get("system")):
        rows.append(row("system", div("plain", pen.text(text_of(system)))))
    return "".join(rows)


def draw_news(step: Step, last: Step | None, pen: Pen, most: int) -> str:
    "What this request has that the one before it had not."
    pen = replace(pen, ids=True)
    if last is None:
        return draw_settings(step.settings, pen) + draw_messages(step.messages, pen, most=most)
    changed = [
        n for n in ("model", "tools", "system") if step.settings.get(n) != last.settings.get(n)
    ]
    warning = f"<b>Changed: {', '.join(changed)}.</b> The cache cannot be read past a change."
    top = (
        row("", div("notice", warning)) + draw_settings(step.settings, pen, changed)
        if changed
        else ""
    )
    if step.before is not None and (drawn := draw_rewrite(step.before, step.messages, pen, most)):
        return top + row("", div("notice", "<b>The history was rewritten.</b>")) + drawn
    resent = row("", dim(f"{counted(last.count, 'earlier message')} sent again, and then:"))
    return (
        top + resent + draw_messages(step.messages[last.count :], pen, first=last.count, most=most)
    )


# Bars that overlap in the timeline are calls that ran at the same time.
def timeline(step: Step) -> str:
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


def draw_reply(step: Step, pen: Pen, *, timed: bool) -> str:
    if step.reply:
        blocks = reply_blocks(step.reply.content, step.results, pen)
        drawn = row("assistant", *blocks or [div("said", dim("(empty)"))])
    else:
        drawn = row("no reply", div("failed", pen.text(step.error, "text")))
    ending = row("run ended", draw_ending(step.ending)) if step.ending else ""
    return drawn + (timeline(step) if timed else "") + ending


def draw_notices(step: Step, pen: Pen) -> str:
    return "".join(row("notice", div("notice", pen.text(text, "text"))) for text in step.notices)


def step_tiles(steps: Sequence[Step], index: int) -> str:
    cost, so_far = total_cost(steps[index : index + 1]), total_cost(steps[: index + 1])
    return tiles(steps[index].usage, cost=dollars(cost), cost_so_far=dollars(so_far))
