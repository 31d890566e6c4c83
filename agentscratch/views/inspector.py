"""Step through a run, one request at a time.

Only the chosen step is drawn, so moving the slider is as quick in a long run as in a short one. The
still form keeps less of each text, since it is saved in the notebook.
"""

import os
from copy import copy, deepcopy
from pathlib import Path
from typing import Any, Self

from agentscratch.views import panels
from agentscratch.views.blocks import Json, Renderer
from agentscratch.views.live import LiveView, button, frame, reveal, widgets
from agentscratch.views.markup import as_json, counted, dim, div, fold, for_notebook
from agentscratch.views.page import run_page, write_page
from agentscratch.views.recording import Recording, StepRecorder
from agentscratch.views.transcript import draw_ending, draw_messages, draw_speaker, row

PANES = ("What is new", "Whole request", "JSON")


def draw_step(recording: Recording, index: int, pane: str, *, live: bool) -> str:
    steps = recording.steps
    unsent = ""
    if recording.ending:
        title = div("heading", "The latest run sent no request")
        unsent = title + row("run ended", draw_ending(recording.ending))
    if not steps:
        return unsent or dim("Nothing is recorded yet. Run the agent, and its steps will be here.")
    step, last = steps[index], steps[index - 1] if index else None
    renderer, most = (Renderer(20_000), 12) if live else (Renderer(400), 6)
    if pane == "JSON":
        request = div("plain", Renderer(200_000).whole(as_json(step.request(), 2)))
    elif pane == "Whole request":
        request = panels.draw_settings(step.settings, renderer)
        request += draw_messages(step.messages, Renderer(20_000, ids=True), most=120)
    else:
        request = panels.draw_notices(step, renderer) + panels.draw_news(step, last, renderer, most)
    size = f"{counted(step.count, 'message')}, {counted(step.usage.total_input_tokens, 'token')}"
    # The second half of a rewrite would be lost below the edge of a box that scrolls.
    scrolls = pane != PANES[0] or step.before is None
    parts = [
        draw_speaker(step.speaker),
        panels.chart(steps, chosen=index),
        panels.step_tiles(steps, index),
        div("heading", f"Request {index + 1} of {len(steps)} ", dim(size) if step.reply else ""),
        div("", request, style="max-height:480px;overflow:auto" if scrolls else ""),
        div("heading", "Reply ", dim(step.reply.stop_reason) if step.reply else ""),
        panels.draw_reply(step, renderer, timed=live),
    ]
    if step is steps[-1] and recording.before is not None:
        change = panels.draw_rewrite(recording.before, recording.history, renderer, most)
        parts.append(div("box", fold("<b>The history has been rewritten since</b>", change)))
    return "".join(parts) + unsent


class Inspector(LiveView):
    "Records an agent's runs from now on, and shows them step by step."

    _invitation = "move between the steps, and see each whole request and the timeline of its calls"

    def __init__(self, agent: Any) -> None:
        if not hasattr(agent, "plugins"):
            raise TypeError(
                f"Inspector needs an Agent, before its run, not {type(agent).__name__}."
            )
        ours = [p for p in agent.plugins if isinstance(p, StepRecorder) and p.agent is agent]
        self._recorder, self._start = ours[0] if ours else StepRecorder(agent), 1
        agent.plugins = (self._recorder, *(p for p in agent.plugins if p is not self._recorder))

    def _index(self, step: int) -> int:
        count = len(self._recorder.recording.steps)
        if not isinstance(step, int) or not 1 <= step <= count:
            raise ValueError(
                f"There is no step {step!r}: {counted(count, 'step')} recorded, from 1."
            )
        return step - 1

    def at(self, step: int) -> Self:
        "The same view, opened at this step. The first is 1."
        view = copy(self)
        view._start = self._index(step) + 1
        return view

    def request(self, step: int) -> Json:
        "A copy of what was sent at this step."
        return deepcopy(self._recorder.recording.steps[self._index(step)].request())

    def save(self, path: str | os.PathLike[str]) -> None:
        "Write all the steps as one self-contained page."
        write_page(Path(path), run_page(Path(path).stem, self._recorder.recording))

    def _still(self) -> str:
        return draw_step(self._recorder.recording, self._start - 1, PANES[0], live=False)

    def _widget(self) -> Any:
        w, recording = widgets(), self._recorder.recording
        slider = w.IntSlider(
            self._start, 1, max(len(recording.steps), 1), layout={"flex": "1 0 200px"}
        )
        panes, body = w.ToggleButtons(options=PANES, style={"button_width": "auto"}), w.HTML()
        back = button("Previous", lambda: setattr(slider, "value", slider.value - 1))
        forward = button("Next", lambda: setattr(slider, "value", slider.value + 1))
        controls = w.HBox([back, forward, slider, panes], layout={"flex_flow": "row wrap"})

        def refresh(change: object = None) -> None:
            slider.max = max(len(recording.steps), 1)
            reveal(controls, recording.steps)
            body.value = for_notebook(
                draw_step(recording, slider.value - 1, panes.value, live=True)
            )

        slider.observe(refresh, "value")
        panes.observe(refresh, "value")
        self._recorder.watchers.append(refresh)
        refresh()
        return frame("inspector", controls, body)
