"""A view is a widget where there is a kernel to talk to, and a picture everywhere else.

`nbdev-test` runs cells with no kernel, so no widget is made and none is saved. The still form must
be the same on every run, so it holds no timings.
"""

import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from agentscratch._runtime.extras import install_hint
from agentscratch.views.markup import dim, div, for_notebook


def has_kernel() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return getattr(shell, "kernel", None) is not None


def widgets() -> Any:
    return import_module("ipywidgets")


# A saved notebook refers to a widget that dies with its kernel, and JupyterLab would show an error
# in its place. So a view is two outputs, the widget and then the still form, and these rules show
# one of them. The first travels inside the widget, so it needs no trust and goes when that goes. In
# JupyterLab it reaches only its own cell, since a copy of the notebook may be open too.
_HIDE_STILL = """<style>
.jp-OutputArea:has(.live-KEY:not(.jupyter-widgets-disconnected)) .still-KEY,
.still-KEY:not(.jp-OutputArea *) {display: none}
</style>"""
_HIDE_DEAD_WIDGET = """<style>
.jp-OutputArea-child:has(+ * .still-KEY):not(:has(.live-KEY:not(.jupyter-widgets-disconnected)))
{display: none}
</style>"""


class LiveView(ABC):
    """Shows `_widget()` under a kernel, and otherwise `_still()`."""

    _invitation = ""  # ends the sentence "Run this cell in JupyterLab to"

    @abstractmethod
    def _still(self) -> str: ...

    @abstractmethod
    def _widget(self) -> Any: ...

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: shown in a notebook>"

    def _repr_mimebundle_(self, **options: object) -> dict[str, Any]:
        note = f"Run this cell in JupyterLab to {self._invitation}."
        if has_kernel() and not find_spec("ipywidgets"):
            note = f"The controls need ipywidgets. {install_hint('course')}"
        still = for_notebook(self._still() + div("said", dim(note)))
        return {"text/plain": repr(self), "text/html": still}

    def _ipython_display_(self) -> None:
        if not (has_kernel() and find_spec("ipywidgets")):
            raise NotImplementedError  # which tells IPython to use `_repr_mimebundle_`
        publish = import_module("IPython.display").publish_display_data
        sheet = widgets().HTML(layout={"display": "none"})
        key, still = sheet.model_id, self._repr_mimebundle_()
        sheet.value = _HIDE_STILL.replace("KEY", key)
        live = widgets().VBox([sheet, self._widget()]).add_class(f"live-{key}")
        hidden = _HIDE_DEAD_WIDGET.replace("KEY", key)
        still["text/html"] = f'<div class="still-{key}">{hidden}{still["text/html"]}</div>'
        publish(live._repr_mimebundle_() | {"text/plain": ""})
        publish(still)


# The controls take their colours from JupyterLab's theme. A widget's `description` is typeset as
# LaTeX, so only our own words go there.
_CSS = """<style>
.agentscratch {max-width: 890px; padding: 10px 14px; margin: 4px 0; border-radius: 10px;
  border: 1px solid rgba(128,134,146,.35); box-sizing: border-box}
.agentscratch > * {flex-shrink: 0}
.agentscratch .widget-html-content {min-width: 0; line-height: 1.5}
.agentscratch .jupyter-button, .agentscratch input, .agentscratch select {border-radius: 6px}
.agentscratch textarea {field-sizing: content; border-radius: 6px}
.agentscratch .jupyter-button {flex-shrink: 0; box-shadow: none}
.agentscratch .widget-toggle-button.mod-active {background: rgba(66,133,244,.25)}
</style>"""


def frame(name: str, *children: Any) -> Any:
    sheet = widgets().HTML(_CSS, layout={"display": "none"})
    return (
        widgets()
        .VBox([sheet, *children])
        .add_class("agentscratch")
        .add_class(f"agentscratch-{name}")
    )


def button(label: str, action: Callable[[], object], style: str = "") -> Any:
    made = widgets().Button(description=label, button_style=style, layout={"width": "auto"})
    made.on_click(lambda _: made.disabled or action())  # a click may have been on its way
    return made


DOUBLE_CLICK = 0.6  # seconds


def hold(*buttons: Any) -> None:
    """Disable buttons for long enough that the second half of a double-click misses them."""

    def disable(disabled: bool) -> None:
        for each in buttons:
            each.disabled = disabled

    disable(True)
    timer = threading.Timer(DOUBLE_CLICK, disable, [False])
    timer.daemon = True
    timer.start()


def text_box(placeholder: str, on_enter: Callable[[], object] = lambda: None) -> Any:
    made = widgets().Text(placeholder=placeholder, layout={"flex": "1", "width": "auto"})
    made.on_msg(lambda _, content, buffers: content.get("event") == "submit" and on_enter())
    return made


def lines_box(placeholder: str) -> Any:
    "A box that starts as one line, and in which Enter starts another."
    return widgets().Textarea(
        placeholder=placeholder, rows=1, layout={"flex": "1", "width": "auto"}
    )


def scrolling(*children: Any) -> Any:
    "A box that stays scrolled to its end as it fills."
    layout = {"max_height": "440px", "overflow": "hidden auto", "flex_flow": "column-reverse"}
    return widgets().Box([widgets().VBox(children, layout={"flex": "none"})], layout=layout)


def reveal(widget: Any, visible: object) -> None:
    widget.layout.display = None if visible else "none"
