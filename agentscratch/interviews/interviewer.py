"""Reveal the levels one by one, answer questions, and keep the time.

The terminal and the notebook both talk to an `Interviewer`. It answers in Markdown, and raises
`DrillError` for a request that comes at the wrong moment.

A round ends by the candidate's choice or with their fourth pass, and never because time ran out.
After that nothing is secret: every level and question is open, and a check is just practice.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agentscratch.grader.cells import AGAIN, IN_ORDER
from agentscratch.grader.progress import events, save
from agentscratch.grader.submission import DrillError, Submission, from_text
from agentscratch.grader.trial import advice_on, name_of
from agentscratch.grader.verdict import Verdict
from agentscratch.grader.worker import grade
from agentscratch.interviews.matching import Question, match
from agentscratch.interviews.rounds import LEVELS, Level, Round, as_script
from agentscratch.interviews.sittings import Sitting, clock, report, sittings

_NO_ANSWER = (
    "I have no answer to that. I am a script that goes by your words, so try other ones, and ask "
    "one thing at a time. Or say what you assume, and carry on."
)
_LATER = "Good question. Leave it for now, and I will answer it at the level where it matters."
_UNCHANGED = "This answer is unchanged from an earlier attempt, so it does not count."
_SLIP = re.compile(r"raised (Name|UnboundLocal|Import|ModuleNotFound)Error\b")


def _heading_and_task(level: Level) -> str:
    heading = f"## Level {level.number} of {LEVELS}: {level.title} (about {level.minutes} minutes)"
    return f"{heading}\n\n{level.statement}"


def _answered(question: Question) -> str:
    return f"**{question.text}** {question.answer}"


@dataclass(frozen=True)
class Interviewer:
    """Conducts one round. With `terminal`, it suggests commands to type, and otherwise Python.

    `is_rerun` says whether a kind of request may only be a notebook's Run All. Such a request
    saves nothing, and gives nothing new away.
    """

    round: Round
    terminal: bool = False
    is_rerun: Callable[[str], bool] = lambda kind: False

    def how(self, verb: str, argument: object = "") -> str:
        "What to type."
        command = f"agentscratch interview {verb} {self.round.name} {argument}".strip()
        return f"`{command}`" if self.terminal else f"`mock.{verb}({argument})`"

    def log(self) -> list[dict[str, Any]]:
        "The events of every attempt."
        return events(f"interview-{self.round.name}")

    def attempts(self) -> list[Sitting]:
        "Every attempt, with the current one last."
        return sittings(self.log())

    def _save(self, kind: str, **details: Any) -> None:
        save(f"interview-{self.round.name}", kind, **details)

    def begun(self) -> Sitting:
        "The current attempt, which must have begun."
        if (now := self.attempts()[-1]).started is None:
            raise DrillError(f"The round has not started. {self.how('start')} starts the clock.")
        return now

    @property
    def _how_to_ask(self) -> str:
        return "Ask in your own words: " + self.how("ask", '"..."')

    def _footer(self, now: Sitting) -> str:
        if now.length is not None:
            afterwards = ", ".join(map(self.how, ("report", "solution", "retake")))
            return f"{clock(self.round, now)} Next: {afterwards}."
        return f"{clock(self.round, now)} Any questions? {self._how_to_ask}"

    def _level(self, level: Level, now: Sitting) -> str:
        answers = [_answered(q) for q in level.questions if q.number in now.asked]
        return "\n\n".join([_heading_and_task(level), *answers])

    def standing(self) -> str:
        "The level in hand with the answers given about it, or the report once the round is over."
        now = self.begun()
        over = now.length is not None
        body = self.report() if over else self._level(self.round.levels[now.level - 1], now)
        return f"{body}\n\n{self._footer(now)}"

    def start(self) -> str:
        "Start the clock unless it has been, and give the task so far."
        rerun = self.is_rerun("start")
        if self.attempts()[-1].started is None:
            if rerun:
                return AGAIN
            self._save("start")
        if (now := self.attempts()[-1]).started is None:
            raise DrillError("A round cannot start until your progress can be saved.")
        levels = [self._level(level, now) for level in self.round.levels[: now.revealed]]
        parts = [f"# {self.round.title}", self.round.opening.prose, *levels, self._footer(now)]
        return "\n\n".join(parts)

    def _meant(self, asked: int | str, now: Sitting) -> Question | None:
        "The question with that number, or the one that those words ask."
        if not re.fullmatch(r"-?\d+", words := str(asked).strip()):
            return match(words, [*self.round.questions(LEVELS), *self.round.facts])
        numbered = {str(q.number): q for q in self.round.questions(now.revealed)}
        if words not in numbered:
            raise DrillError(f"Choose a question from 1 to {len(numbered)}, not {words}.")
        return numbered[words]

    def ask(self, asked: int | str | None = None) -> str:
        "Answer a question, in words or by number. With none, repeat the answers so far."
        now = self.begun()
        known = [*self.round.questions(now.revealed), *self.round.facts]
        if asked is None or not str(asked).strip():
            if now.length is not None:
                return "\n\n".join(map(_answered, known))
            answers = [_answered(q) for q in known if q.number in now.asked]
            return "\n\n".join([*(answers or ["No answers so far."]), self._how_to_ask])
        if not (question := self._meant(asked, now)):
            words = " ".join(str(asked).split())[:200]
            if now.length is None and not any(e.get("words") == words for e in self.log()):
                self._save("unmatched", words=words)
            return _NO_ANSWER
        rerun = self.is_rerun(f"ask {question.number}")
        if now.length is None and question.number not in now.asked:
            if rerun:
                return AGAIN
            self._save("ask", question=question.number)
        answer = question.answer if question in known else _LATER
        return f"I take that as: **{question.text}**\n\n{answer}"

    def hint(self) -> str:
        "A nudge for the case that is failing. With none, or when asked again, one for the level."
        rerun, now = self.is_rerun("hint"), self.begun()
        failing = [case for case in self.round.cases(now.level) if name_of(case) == now.failing]
        hints = {name_of(case): advice_on(case, now.broken) for case in failing}
        hints[""] = f"**Level {now.level}.** {self.round.levels[now.level - 1].hint}"
        if now.length is not None:
            return "\n\n".join(hints.values())
        new = [case for case in hints if (now.level, case) not in now.hints]
        if new and not rerun:
            self._save("hint", case=new.pop(0))
        given = [hint for case, hint in hints.items() if case not in new]
        more = AGAIN if rerun else "Ask again for a hint on the whole level."
        return "\n\n".join([*given, more] if new else given)

    def report(self) -> str:
        "The report on the latest attempt that began."
        begun = [each for each in self.attempts() if each.started is not None] or [self.begun()]
        return report(self.round, begun)

    def finish(self) -> str:
        "Stop the clock, and give the report."
        rerun = self.is_rerun("finish")
        if self.begun().length is None:
            if rerun:
                return AGAIN
            self._save("finish")
        return self.standing()

    def closed(self) -> None:
        "Raise unless the round is over."
        if self.begun().length is None:
            raise DrillError(f"The round is still running. {self.how('finish')} ends it.")

    def solution(self) -> str:
        "A model solution, level by level and then whole, and answers to the follow-up questions."
        rerun = self.is_rerun("solution")
        self.closed()
        if not rerun:
            self._save("solution")
        parts = [f"{_heading_and_task(e)}\n\n{e.solution.markdown}" for e in self.round.levels]
        parts.append(f"## All together\n\n````python\n{self.round.solution(LEVELS)}````")
        parts.append("## Follow-up questions")
        parts += [f"**{question}**\n\n{answer}" for question, answer in self.round.follow_ups]
        return "\n\n".join(["Each level shows only what changes.", *parts])

    def retake(self, left: str = "") -> None:
        "File the attempt, and make ready for another. `left` is its last code's fingerprint."
        rerun = self.is_rerun("retake")
        self.closed()
        if rerun:
            raise DrillError(AGAIN)
        self._save("retake", code=left)

    def _is_old(self, fingerprint: str) -> bool:
        "Whether an earlier attempt passed a level with this very code, or ended with it."
        log = self.log()
        last = max((n + 1 for n, event in enumerate(log) if event["kind"] == "retake"), default=0)
        old = [event.get("code") for event in log[:last] if event["kind"] in ("pass", "retake")]
        return bool(fingerprint) and fingerprint in old

    def _uncounted(
        self, now: Sitting, code: Submission, verdict: Verdict, rerun: bool
    ) -> str | None:
        "None if a check tells something new. Otherwise what to say about that, which may be ''."
        starters = [from_text(each) for each in (self.round.opening.code, as_script(self.round))]
        if verdict.blank or code.fingerprint in [each.fingerprint for each in starters]:
            return ""
        unchanged = bool(code.fingerprint) and code.fingerprint == now.checked
        if unchanged and not verdict.passed and verdict.case == now.failing:
            return ""
        if (verdict.passed or rerun) and self._is_old(code.fingerprint):
            return _UNCHANGED if self.terminal else f"{_UNCHANGED} {IN_ORDER}"
        return AGAIN if unchanged and rerun else None

    def check(
        self, code: Submission, seed: int | None, case: str | None, *, watching: bool = False
    ) -> tuple[Verdict, str, bool]:
        """Grade `code` on the levels so far.

        Gives the verdict, what the interviewer says, and whether a level fell. One case alone, the
        untouched starter and a check that tells nothing new are not counted.
        """
        rerun, now = self.is_rerun("start"), self.begun()
        cases = self.round.cases(now.revealed)
        verdict = grade(code, cases, names=self.round.names, seed=seed, case=case)
        practice = now.length is not None or case is not None
        note = "" if practice else self._uncounted(now, code, verdict, rerun)
        if not verdict.passed:
            counts = note is None and not (watching and verdict.case in ("", now.failing))
            lines = self._failed(now, verdict, code.fingerprint if counts else None)
            return verdict, "\n\n".join(filter(None, [*lines, note])), False
        if note is not None:
            return verdict, note, False
        self._save("pass", level=now.level, code=code.fingerprint)
        last = now.level == LEVELS
        return verdict, "That was the last level." if last else f"Level {now.level} is done.", True

    def _failed(self, now: Sitting, verdict: Verdict, fingerprint: str | None) -> list[str]:
        "What to say of a failed check, which is saved if it comes with its code's fingerprint."
        slip = verdict.cause == "crash" and _SLIP.match(verdict.actual)  # whichever case met it
        covering = [q for q in self.round.questions(LEVELS) if verdict.case in q.cases and not slip]
        lines = [
            f"This case turns on question {q.number}: {q.text} "
            + (q.answer if q.number in now.asked else f"Ask it with {self.how('ask', q.number)}.")
            for q in covering
        ]
        earlier = 0 < int(verdict.case[:1] or 0) < now.level
        if broke := now.length is None and earlier and verdict.cause == "rule":
            lines.insert(0, f"That case is from level {verdict.case[0]}, which you had passed.")
        if fingerprint is not None:
            facts = {"regression": broke, "questions": [q.number for q in covering]}
            where = {"level": now.level, "case": verdict.case, "rule": verdict.rule}
            self._save("fail", **where, code=fingerprint, **facts)
        elif verdict.case and not verdict.blank and now.length is None:
            first = not now.passes and not now.failing  # the starter's failure, which hints follow
            if first or (verdict.case == now.failing and now.broken not in ("", verdict.rule)):
                self._save("recheck", case=verdict.case, rule=verdict.rule)
        return lines
