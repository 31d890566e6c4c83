"""How a call, a question and a bill look on the screen."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from agentscratch import Agent, ToolCall, ToolResult, Usage
from agentscratch._wire.models import describe_model
from agentscratch.coder.approvals import Question
from agentscratch.coder.approvals.risks import WRITERS, visible
from agentscratch.coder.context import context_tokens
from agentscratch.coder.search import counted
from agentscratch.coder.terminal._rendering import (
    Shorten,
    coloured_diff,
    highlighted,
    literal,
    shortened,
)


def subject_of(call: ToolCall) -> str:
    "The tool and its main argument, on one line. The input is the model's, and has any shape."
    names = ("command", "pattern", "query", "url", "task", "action", "path", "name")
    main = next((str(call.input[name]) for name in names if name in call.input), None)
    if main is None and call.input and call.name not in WRITERS:
        main = json.dumps(call.input, ensure_ascii=False)
    if call.name == "memory":
        main = f"{main} {call.input.get('key') or ''}"
    elif call.name == "job":
        main = f"{call.input.get('id')} {'stop' if call.input.get('stop') else ''}"
    elif call.name == "use_skill":
        main = f"{main} {call.input.get('file') or ''}"
    return " ".join(f"{call.name} {main or ''}"[:300].split())


def text_of(result: ToolResult) -> str:
    if isinstance(result.content, str):
        return result.content
    return "\n".join(block.get("text", f"[{block['type']}]") for block in result.content)


def _command(command: object, output: str, shorten: Shorten) -> RenderableType:
    typed = Text("$ ") + highlighted(shorten(str(command), 20), "bash")
    return Group(typed, literal(shorten(output, 3, 9), "dim"))


def _code(path: object, text: str, lines: int, shorten: Shorten) -> Text:
    code, *rest = re.split(r"(?m)^(?=… [\d,]+ more lines)", shorten(text, lines), maxsplit=1)
    language = PurePosixPath(str(path)).suffix[1:] or "text"
    return highlighted(code, language) + literal("\n".join(["", *rest]), "dim")


def _change(call: ToolCall, text: str, diff_seen: bool, shorten: Shorten) -> RenderableType:
    "The model is not sent a file that it has just made, so the user is shown it from the call."
    summary, _, diff = text.partition("\n")
    parts = [literal(summary)]
    new = call.input.get("content", call.input.get("new_string"))
    if new and summary.startswith("Created") and not diff_seen and "\n@@ " not in text:
        parts.append(_code(call.input.get("path"), str(new), 30, shorten))
    if diff and not diff_seen:
        parts.append(coloured_diff(shorten(diff, 80)))
    return Group(*parts)


# The user wants to see a change whole, the end of a command's output, and only a glimpse of what
# was read.
def _body(call: ToolCall, result: ToolResult, diff_seen: bool, shorten: Shorten) -> RenderableType:
    text, given = text_of(result), call.input
    if call.name == "shell":
        return _command(given.get("command", ""), text, shorten)
    if result.is_error:
        return literal(shorten(text, 8))
    if call.name in WRITERS:
        return _change(call, text, diff_seen, shorten)
    if call.name == "read_file" and isinstance(result.content, str):
        return _code(given.get("path"), text, 3, shorten)
    if call.name == "todos":
        styles = {"[x]": "green", "[>]": "bold", "[-]": "dim"}
        return Group(*(literal(line, styles.get(line[:3], "")) for line in text.split("\n")))
    if call.name == "memory" and given.get("action") == "set":  # it will be in every later prompt
        return literal(f"{given.get('key')}: {given.get('value')}\n{text}")
    return literal(shorten(text, 3, 9) if call.name == "job" else shorten(text, 4), "dim")


def framed(title: str, body: RenderableType, *, failed: bool = False, note: str = "") -> Panel:
    mark, colour = ("✗", "red") if failed else ("✓", "green")
    top = Text.assemble((f"{mark} ", colour), literal(title, "bold"), style="not dim")
    foot = literal(note, "not dim") if note else None
    sides: dict[str, Any] = {"title_align": "left", "subtitle_align": "left"}
    return Panel(body, title=top, subtitle=foot, border_style="dim", **sides)


def call_panel(
    call: ToolCall,
    result: ToolResult,
    shorten: Shorten = shortened,
    *,
    by: str = "",
    diff_seen: bool = False,
) -> Panel:
    "A finished call. `by` names the sub-agent that made it."
    subject = {"todos": "Plan", "shell": "shell"}.get(call.name) or subject_of(call)
    searched = call.name in ("grep", "glob", "list_dir") and not result.is_error
    return framed(
        f"{by}: {subject}" if by else subject,
        _body(call, result, diff_seen, shorten),
        failed=result.is_error,
        note=counted(call.name, text_of(result)) if searched else "",
    )


# Nothing in a question is shortened, and every character that would not show is spelt out. Each of
# its lines starts with the border, so a command cannot pass itself off as our prompt.
_BLANK = re.compile(  # printable, says Python, and yet they draw nothing
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)


def question_panel(question: Question, by: str = "") -> Panel:
    name = question.call.name
    preview = _BLANK.sub(lambda match: ascii(match[0])[1:-1], visible(question.preview))
    if name in WRITERS:
        shown = coloured_diff(preview)
    else:
        shown = highlighted(preview, "bash" if name == "shell" else "json")
    who = f"The sub-agent {by} asks. " if by else ""
    body = Group(shown, Text(), literal(visible(who + question.reason)))
    warning, colour = ("Destructive! ", "red") if question.destructive else ("", "yellow")
    title = literal(f"{warning}Allow {visible(name)}?", "bold")
    return Panel(body, title=title, title_align="left", border_style=colour)


# A model with no known price has an unknown cost, which is not the same as none.
def dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    return "under $0.0001" if 0 < cost < 0.0001 else f"${cost:.{4 if cost < 1 else 2}f}"


def context_used(agent: Agent) -> str:
    tokens, window = context_tokens(agent), describe_model(agent.client).window
    return f"context {tokens:,}" + (f" ({tokens / window:.0%})" if window else "")


def bill(usage: Usage, cost: float | None) -> str:
    return f"{usage.total_input_tokens:,} tokens in, {usage.output_tokens:,} out · {dollars(cost)}"


def columns(rows: Iterable[Sequence[object]]) -> Table:
    "Rows of text, lined up. A long cell wraps."
    table, cells = Table.grid(padding=(0, 2)), [list(map(literal, row)) for row in rows]
    for index in range(len(cells[0]) if cells else 0):
        table.add_column(overflow="fold", style="" if index else "cyan")
    for row in cells:
        table.add_row(*row)
    return table
