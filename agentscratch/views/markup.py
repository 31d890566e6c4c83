"""The escaping and the styles that all the views share.

Whatever a user, a model or a tool wrote goes through `escape`. A view is written with class names,
which a page defines once and `for_notebook` writes into each element.
"""

import html
import json
import re

from agentscratch._runtime.text import printable_prose


def escape(value: object) -> str:
    """`value` as HTML that shows it and does nothing else, with invisible characters spelt out."""
    # A backtick is escaped because the docs site puts outputs inside Markdown.
    return html.escape(printable_prose(str(value))).replace("`", "&#96;")


def as_json(value: object, indent: int | None = None) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, indent=indent, default=str)
    except (TypeError, ValueError, RecursionError):
        return "(This cannot be written as JSON.)"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:,.4f}"


# Text takes its colour from the page, and backgrounds are translucent, so one set of styles suits
# light and dark themes. It keeps to the properties that JupyterLab allows in an untrusted notebook.
_GREY, _BLUE, _GREEN = "128,134,146", "66,133,244", "24,165,120"
_AMBER, _RED, _VIOLET = "226,150,30", "232,76,82", "146,104,240"


def _card(colour: str) -> str:
    edge = f"border-left:3px solid rgb({colour});background:rgba({colour},0.1)"
    return f"{edge};border-radius:5px;padding:5px 10px;margin:3px 0"


STYLES = {
    "view": "max-width:860px;font-size:14px;line-height:1.5;overflow-wrap:anywhere",
    "row": "display:flex;flex-wrap:wrap;margin:5px 0",
    "who": "width:92px;flex-shrink:0;padding-top:9px;font-size:12px;opacity:0.7",
    "body": "flex:1 1 220px;min-width:0",
    "wide": "flex:1;min-width:0",
    "half": "flex:1 1 380px;min-width:0;margin-right:12px",
    "user": _card(_BLUE),
    "said": "padding:5px 0;margin:3px 0",
    "call": _card(_VIOLET),
    "result": _card(_GREEN),
    "failed": _card(_RED),
    "notice": _card(_AMBER),
    "plain": _card(_GREY),
    "broken": f"border:2px solid rgb({_RED});border-radius:8px;padding:2px 5px;margin:3px 0",
    "box": f"border:1px solid rgb({_AMBER});border-radius:6px;padding:5px 10px;margin:6px 0",
    "text": "white-space:pre-wrap",
    "code": "white-space:pre-wrap;font-family:monospace;font-size:12.5px",
    "dim": "font-size:12px;font-weight:400;opacity:0.7",
    "fold": "cursor:pointer;display:list-item",
    "heading": f"font-weight:600;margin:14px 0 4px;border-bottom:1px solid rgba({_GREY},0.3)",
    "picture": "max-width:100%;max-height:320px",
    "tiles": "display:flex;flex-wrap:wrap;gap:6px;margin:8px 0",
    "tile": f"flex:1;white-space:nowrap;padding:5px 10px;border-radius:6px;"
    f"background:rgba({_GREY},0.12)",
    "chart": "display:flex;align-items:flex-end;height:64px;margin:6px 0 2px",
    "bar": "flex:1;max-width:72px;margin-right:1px",
    "cached": f"background:rgb({_GREEN})",
    "written": f"background:rgb({_AMBER})",
    "fresh": f"background:rgb({_BLUE})",
    "key": "display:inline-block;width:9px;height:9px;border-radius:2px;margin-right:4px",
    "span": f"height:12px;margin-top:4px;min-width:3px;border-radius:3px;background:rgb({_VIOLET})",
    "late": f"background:rgb({_RED})",
}


def div(kind: str, *inside: str, style: str = "", tag: str = "div") -> str:
    "An element of the classes in `kind`. What is `inside` must be HTML already."
    own = f' style="{style}"' if style else ""
    return f'<{tag} class="{kind}"{own}>{"".join(inside)}</{tag}>'


def fold(summary: str, *inside: str) -> str:
    return f"<details>{div('fold', summary, tag='summary')}{''.join(inside)}</details>"


def dim(text: object) -> str:
    return div("dim", escape(text), tag="span")


def for_notebook(body: str) -> str:
    """`body` hidden from MathJax, and with inline styles, since a notebook may lose a sheet."""

    def inline(found: re.Match[str]) -> str:
        rules = [*(STYLES[name] for name in found[1].split()), found[2]]
        return f'style="{";".join(filter(None, rules))}"'

    styled = re.sub(r'class="([^"]*)"(?: style="([^"]*)")?', inline, div("view", body))
    return f'<div class="mathjax_ignore tex2jax_ignore">{styled}</div>'
