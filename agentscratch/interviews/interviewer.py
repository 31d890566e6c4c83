"""Reveal the levels one by one, answer questions, and keep the time.

The terminal and the notebook both talk to an `Interviewer`. It answers in Markdown, and raises
`DrillError` for a request that comes at the wrong moment.

A round ends by the candidate's choice or with their fourth pass, and never because time ran out.
After that nothing is secret: every level and question is open, and a check is just practice.
"""

from dataclasses import dataclass
from typing import Any

from agentscratch.grader.progress import events, save
from agentscratch.grader.submission import DrillError, Submission
from agentscratch.grader.verdict import Verdict
from agentscratch.grader.worker import grade
from agentscratch.interviews.rounds import LEVELS, Level, Round
from agentscratch.interviews.sittings import Sitting, clock, report, sittings


def _heading_and_task(level: Level) -> str:
    heading = f"## Level {level.number} of {LEVELS}: {level.title} (about {level.minutes} minutes)"
    return f"{heading}\n\n{level.statement}"


@dataclass(frozen=True)
class Interviewer:
    "Conducts one round. With `terminal`, it suggests commands to type, and otherwise Python."

    round: Round
    terminal: bool = False

    def how(self, verb: str, argument: object = "") -> str:
        "What to type."
        command = f"agentscratch interview {verb} {self.round.name} {argument}".strip()
        return f"`{command}`" if self.terminal else f"`mock.{verb}({argument})`"

    def attempts(self) -> list[Sitting]:
        "Every attempt, with the current one last."
        return sittings(events(f"interview-{self.round.name}"))

    def _save(self, kind: str, **details: Any) -> None:
        save(f"interview-{self.round.name}", kind, **details)

    def begun(self) -> Sitting:
        "The current attempt, which must have begun."
        if (now := self.attempts()[-1]).started is None:
            raise DrillError(f"The round has not started. {self.how('start')} starts the clock.")
        return now

    def _footer(self, now: Sitting) -> str:
        if now.length is not None:
            afterwards = ", ".join(map(self.how, ("report", "solution", "retake")))
            return f"{clock(self.round, now)} Next: {afterwards}."
        return f"{clock(self.round, now)} Any questions? {self.how('ask')} lists some."

    def start(self) -> str:
        "Start the clock unless it has been, and give the task so far."
        if self.attempts()[-1].started is None:
            self._save("start")
        if (now := self.attempts()[-1]).started is None:
            raise DrillError("A round cannot start until your progress can be saved.")
        levels = map(_heading_and_task, self.round.levels[: now.revealed])
        parts = [f"# {self.round.title}", self.round.opening.prose, *levels, self._footer(now)]
        return "\n\n".join(parts)

    def ask(self, number: int | None = None) -> str:
        "Answer a question, or list them with the answers given so far."
        now = self.begun()
        questions = self.round.questions(now.revealed)
        if number is None:
            lines = [
                f"**{q.number}. {q.text}** {q.answer}"
                if q.number in now.asked
                else f"**{q.number}. {q.text}**"
                for q in questions
            ]
            return "\n\n".join([*lines, f"To ask one: {self.how('ask', 'NUMBER')}"])
        for question in questions:
            if question.number == number:
                self._save("ask", question=question.number)
                return f"**{question.text}**\n\n{question.answer}"
        raise DrillError(f"Choose a question from 1 to {len(questions)}, not {number!r}.")

    def hint(self) -> str:
        "A nudge for the current level."
        level = self.round.levels[self.begun().level - 1]
        self._save("hint")
        return f"**Level {level.number}.** {level.hint}"

    def report(self) -> str:
        "The report on the latest attempt that began."
        begun = [each for each in self.attempts() if each.started is not None] or [self.begun()]
        return report(self.round, begun)

    def finish(self) -> str:
        "Stop the clock, and give the report."
        if self.begun().length is None:
            self._save("finish")
        return f"{self.report()}\n\n{self._footer(self.begun())}"

    def closed(self) -> None:
        "Raise unless the round is over."
        if self.begun().length is None:
            raise DrillError(f"The round is still running. {self.how('finish')} ends it.")

    def solution(self) -> str:
        "A model solution, level by level and then whole."
        self.closed()
        self._save("solution")
        parts = [f"{_heading_and_task(e)}\n\n{e.solution.markdown}" for e in self.round.levels]
        whole = f"## All together\n\n````python\n{self.round.solution(LEVELS)}````"
        return "\n\n".join(["Each level shows only what changes.", *parts, whole])

    def retake(self) -> None:
        "File the attempt, and make ready for another."
        self.closed()
        self._save("retake")

    def check(self, code: Submission, seed: int | None, case: str | None) -> tuple[Verdict, str]:
        """Grade `code` on the levels so far. Gives the verdict, and what the interviewer says.

        One case alone, or a blank stub, leaves no mark.
        """
        now = self.begun()
        cases = self.round.cases(now.revealed)
        verdict = grade(code, cases, names=self.round.names, seed=seed, case=case)
        counts = now.length is None and case is None and not verdict.blank
        if not verdict.passed:
            return verdict, self._failed(now, verdict, counts)
        if not counts:
            return verdict, clock(self.round, now)
        self._save("pass", level=now.level)
        if (after := self.begun()).length is not None:
            return verdict, f"That was the last level.\n\n{self.finish()}"
        task = _heading_and_task(self.round.levels[after.level - 1])
        return verdict, f"Level {now.level} is done.\n\n{task}\n\n{self._footer(after)}"

    def _failed(self, now: Sitting, verdict: Verdict, counts: bool) -> str:
        covering = [q for q in self.round.questions(LEVELS) if verdict.case in q.cases]
        lines = [
            f"This case turns on question {q.number}: {q.text} "
            + (q.answer if q.number in now.asked else f"Ask it with {self.how('ask', q.number)}.")
            for q in covering
        ]
        broke = now.length is None and 0 < int(verdict.case[:1] or 0) < now.level
        if broke:
            lines.insert(0, f"That case is from level {verdict.case[0]}, which you had passed.")
        if counts:
            numbers = [q.number for q in covering]
            self._save("fail", level=now.level, regression=broke, questions=numbers)
        return "\n\n".join([*lines, clock(self.round, self.begun())])
