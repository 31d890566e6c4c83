"""The object that a candidate calls `mock`.

It passes each request to the interviewer. A request at the wrong moment gets a sentence and no
traceback, so Run All always reaches the end.
"""

import sys
from collections.abc import Callable
from typing import Any

from agentscratch.grader.handouts import wrapped
from agentscratch.grader.session import Text, matched
from agentscratch.grader.submission import DrillError, from_objects
from agentscratch.grader.verdict import Verdict
from agentscratch.interviews.interviewer import Interviewer
from agentscratch.interviews.rounds import find


def _said(request: Callable[[], str]) -> Text:
    try:
        return Text(request())
    except DrillError as error:
        return Text(error)


class Interview:
    "One round. `interview(name)` makes it."

    def __init__(self, name: str) -> None:
        self._interviewer = Interviewer(find(name))
        self.verdict: Verdict | None = None

    def __repr__(self) -> str:
        return f"interview({self._interviewer.round.name!r})"

    def start(self) -> Text:
        "Start the clock unless it has been started, and show the time and the levels so far."
        return _said(self._interviewer.start)

    def starter(self) -> Text:
        "The code to begin from."
        return Text(f"````python\n{self._interviewer.round.opening.code}````")

    def ask(self, number: int | None = None) -> Text:
        "Ask a clarifying question, or list them."
        return _said(lambda: self._interviewer.ask(number))

    def hint(self) -> Text:
        "A nudge for this level. The report counts it."
        return _said(self._interviewer.hint)

    def check(self, *code: Any, seed: int | None = None, case: str | None = None) -> None:
        "Grade your code on the levels so far, print the verdict, and keep it as `verdict`."
        self.verdict = None
        try:
            objects = matched(self._interviewer.round.names, code, sys._getframe(1).f_globals)
            self.verdict, words = self._interviewer.check(from_objects(objects), seed, case)
        except DrillError as error:
            return print(f"Not checked. {error}")
        print(self.verdict, wrapped(words), sep="\n\n")
        if self.verdict.case and not self.verdict.blank:
            names = [getattr(each, "__name__", "...") for each in code]
            again = [*names, f"seed={self.verdict.seed}", f'case="{self.verdict.case}"']
            print(f"This case again: mock.check({', '.join(again)})")

    def finish(self) -> Text:
        "Stop the clock, and show the report."
        return _said(self._interviewer.finish)

    def report(self) -> Text:
        "Time per level, the rubric, and your earlier attempts."
        return _said(self._interviewer.report)

    def solution(self) -> Text:
        "Model solutions, once the round is over."
        return _said(self._interviewer.solution)

    def retake(self) -> Text:
        "Keep this attempt's record, and make ready for another. Your cells are left alone."
        advice = (
            "Ready for another attempt. Restart the kernel, so that your old code is forgotten, "
            "and begin a new cell with the code below. `mock.start()` starts the clock."
        )

        def request() -> str:
            self._interviewer.retake()
            return f"{advice}\n\n{self.starter()}"

        return _said(request)


def interview(name: str) -> Interview:
    "Open a round. The clock waits for `start()`."
    return Interview(name)
