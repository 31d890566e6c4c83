"""How a call, a question and a bill look on the screen."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from agentscratch import Agent, ToolCall, ToolResult, Usage
from agentscratch._wire.models import describe_model
from agentscratch.coder.approvals import Question
from agentscratch.coder.approvals.risks import WRITERS, visible
from agentscratch.coder.context import context_tokens
from agentscratch.coder.terminal._rendering import coloured_diff, highlighted, literal


def subject_of(call: ToolCall) -> str:
    "The tool and its main argument, on one line. The input is the model's, and has any shape."
    names = ("command", "pattern", "query", "url", "task", "action", "path")
    main = next((str(call.input[name]) for name in names if name in call.input), None)
    if main is None and call.input and call.name not in WRITERS:
        main = json.dumps(call.input, ensure_ascii=False)
    return " ".join(f"{call.name} {main or ''}"[:300].split())


def text_of(result: ToolResult) -> str:
    if isinstance(result.content, str):
        return result.content
    return "\n".join(block.get("text", f"[{block['type']}]") for block in result.content)


def shortened(text: str, head: int, tail: int = 0) -> str:
    "The first and last lines of `text`, and a count of the rest."
    lines = text.rstrip("\n").split("\n")
    if (hidden := len(lines) - head - tail) > 1:
        lines = [*lines[:head], f"… {hidden:,} more lines", *lines[head + hidden :]]
    return "\n".join(line if len(line) <= 300 else f"{line[:300]}…" for line in lines)


# The user wants to see a change whole, the end of a command's output, and only a glimpse of what
# was read. The session's log has all of it.
def _body(call: ToolCall, result: ToolResult, diff_seen: bool) -> RenderableType:
    text = text_of(result)
    if call.name == "shell":
        command = shortened(str(call.input.get("command", "")), 20)
        return Group(
            Text("$ ") + highlighted(command, "bash"), literal(shortened(text, 3, 9), "dim")
        )
    if result.is_error:
        return literal(shortened(text, 8))
    if call.name in WRITERS:
        summary, _, diff = text.partition("\n")
        if diff_seen or not diff:
            return literal(summary)
        return Group(literal(summary), coloured_diff(shortened(diff, 80)))
    if call.name == "read_file":
        language = PurePosixPath(str(call.input.get("path"))).suffix[1:] or "text"
        code, dots, rest = shortened(text, 3).partition("… ")
        return highlighted(code, language) + literal(
            "\n" * code.endswith("\n") + dots + rest, "dim"
        )
    if call.name == "todos":
        styles = {"[x]": "green", "[>]": "bold", "[-]": "dim"}
        return Group(*(literal(line, styles.get(line[:3], "")) for line in text.split("\n")))
    return literal(shortened(text, 4), "dim")


def call_panel(
    call: ToolCall, result: ToolResult, *, by: str = "", diff_seen: bool = False
) -> Panel:
    "A finished call. `by` names the sub-agent that made it."
    mark, colour = ("✗", "red") if result.is_error else ("✓", "green")
    subject = (
        "Plan" if call.name == "todos" else "shell" if call.name == "shell" else subject_of(call)
    )
    title = Text.assemble(
        (f"{mark} ", colour), literal(f"{by}: {subject}" if by else subject, "bold")
    )
    title.style = "not dim"
    return Panel(
        _body(call, result, diff_seen), title=title, title_align="left", border_style="dim"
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
    title = literal(f"Allow {visible(name)}?", "bold")
    return Panel(body, title=title, title_align="left", border_style="yellow")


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
