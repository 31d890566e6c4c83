"""The checks of the round `long-run`."""

import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from agentscratch.grader import (
    FakeClock,
    FakeModel,
    Trial,
    blocks,
    replies_kept,
    results,
    text_of,
    thinking,
)
from agentscratch.interviews.probes import calls_of, holds, result_of
from agentscratch.sim import call


class APIError(Exception):
    "What the model raises."

    def __init__(self, status: int, retry_after: float | None = None) -> None:
        super().__init__(f"status={status}, retry_after={retry_after}")
        self.status, self.retry_after = status, retry_after


class _Job:
    def __init__(self, t: Trial, output: Callable[[str], str] = lambda name: name[::-1]) -> None:
        self.t, self.output, self.clock = t, output, FakeClock()
        self.task, self.answer = f"Migrate the {t.word()} accounts.", t.word()
        self.ran: list[str] = []

    def migrate(self, account: str) -> str:
        self.ran.append(account)
        return self.output(account)

    def start(self, *replies: Any, **options: Any) -> Any:
        t, self.model = self.t, FakeModel(self.t, *replies)
        t.note("-- run is called --")
        tools, sleep = (
            t.alias({"migrate": self.migrate}, "tools"),
            t.alias(self.clock.sleep, "sleep"),
        )
        return t.call(t.code.run, self.model, tools, self.task, sleep=sleep, **options)

    def finish(self, *replies: Any, **options: Any) -> None:
        answer = self.start(*replies, self.answer, **options)
        self.t.equal(answer, self.answer, "Return the model's final answer.")

    def fails(self, error: Exception, *replies: Any) -> None:
        try:
            outcome = f"returned {self.start(*replies, error, self.answer)!r}"
        except Exception as raised:
            if raised is error:
                return
            raise
        self.t.fail(expected=f"{error!r} raised", actual=outcome)

    def waited(self, *seconds: int) -> None:
        waits = self.clock.sleeps
        near = all(low <= wait <= low * 1.25 for low, wait in zip(seconds, waits, strict=False))
        right = near and len(waits) == len(seconds)
        self.t.require(right, expected=f"waits of {list(seconds)}", actual=waits)


def _moves(accounts: list[str]) -> list[Any]:
    return [call("migrate", account=each) for each in accounts]


def case_1_overloaded(t: Trial) -> None:
    """After a 529, wait and send the same request again, and run no tool twice.

    Hint: Retry the model call alone. If the `try` covers the whole step, a tool runs twice or a
    message is added twice.
    """
    job, accounts = _Job(t), t.words(2)
    first, second = _moves(accounts)
    job.finish(first, APIError(529), second)
    t.equal(job.model.requests[2], job.model.requests[1])
    t.equal(job.ran, accounts)
    t.require(sum(job.clock.sleeps) > 0, expected="a call of sleep", actual=job.clock.sleeps)
    for asked, account in zip(calls_of(job.model), accounts, strict=True):
        holds(t, result_of(t, job.model, asked), account[::-1])


def case_1_as_before(t: Trial) -> None:
    """What worked still works: no keyword is needed, the task is sent, and the answer is whole.

    Hint: The starter got this right. Give `sleep` a default, and compare how you begin and end with
    how it did.
    """
    task, *pieces = t.words(3)
    answer = t.call(t.code.run, model := FakeModel(t, pieces), {}, task)
    t.equal([text_of(each) for each in model.sent], [task])
    whole = isinstance(answer, str) and "".join(answer.split()) == "".join(pieces)
    t.require(whole, expected=repr("".join(pieces)), actual=answer)


def case_1_whole_replies(t: Trial) -> None:
    """Keep each reply whole in the history, with its text and thinking.

    Hint: The starter got this right: it appends the reply's `content` as it came, and not a list
    that has been filtered.
    """
    (job := _Job(t)).finish(*([thinking(t), t.word(), each] for each in _moves(t.words(2))))
    replies_kept(t, job.model)


def case_1_tool_fails(t: Trial) -> None:
    """A tool that raises is not tried again, and gets an is_error result with its message.

    Hint: A tool may have changed data before it raised, so only the model call is safe to repeat.
    The starter's `run_call` was right.
    """

    def output(account: str) -> str:
        raise APIError(503)

    t.note("migrate raises an exception whose status is 503")
    (job := _Job(t, output)).finish(*_moves(accounts := t.words(1)))
    t.equal(job.ran, accounts)
    holds(t, result_of(t, job.model, calls_of(job.model)[0]), "status=503", error=True)


def case_1_silent_failure(t: Trial) -> None:
    """An exception with no message still gets an error result that says something.

    Hint: `str(TimeoutError())` is empty, and the API rejects an empty error. The starter's
    `run_call` added the exception's type.
    """

    def output(account: str) -> str:
        raise TimeoutError

    t.note("migrate raises TimeoutError(), with no message")
    (job := _Job(t, output)).finish(*_moves(t.words(1)))
    holds(t, result_of(t, job.model, calls_of(job.model)[0]), "", error=True)


def case_1_which_errors(t: Trial) -> None:
    """Retry a status of 429 or of 500 and above, and let any other exception through.

    Hint: Decide before you sleep. `getattr(error, "status", 0)` copes with exceptions that have
    none.
    """
    for status in (429, 500, t.rng.randint(501, 528)):
        _Job(t).finish(APIError(status))
    for error in (*map(APIError, (400, t.rng.randint(401, 428), 499)), ValueError(t.word())):
        (job := _Job(t)).fails(error)
        job.waited()


def case_1_backoff(t: Trial) -> None:
    """Wait 1, 2, 4 and 8 seconds, with up to a quarter more.

    Hint: The first wait is `2**0`. Jitter may only add to a wait, and in proportion to it.
    """
    (job := _Job(t)).finish(*[APIError(529)] * 4)
    job.waited(1, 2, 4, 8)


def case_1_retry_after(t: Trial) -> None:
    """Wait at least retry_after seconds.

    Hint: Take the larger of your own wait and the server's, and remember that the server's may be
    `None`.
    """
    (job := _Job(t)).finish(APIError(429, seconds := t.rng.randint(20, 90)))
    waits = job.clock.sleeps
    t.require(sum(waits) >= seconds, expected=f"{seconds} seconds or more", actual=waits)


def case_1_gives_up(t: Trial) -> None:
    """Raise the fifth exception in a row, with no wait after it.

    Hint: Five tries have four waits between them. On the last one, a bare `raise` passes on the
    same exception.
    """
    (job := _Job(t)).fails(APIError(503), *[APIError(529)] * 4)
    job.waited(1, 2, 4, 8)


def case_1_starts_afresh(t: Trial) -> None:
    """Each model call has five tries of its own, and its waits start from one second.

    Hint: Keep the count of tries inside the function that makes one model call.
    """
    outage = [APIError(529)] * 3
    (job := _Job(t)).finish(*outage, *_moves(t.words(1)), *outage)
    job.waited(1, 2, 4, 1, 2, 4)


# Level 2.


def _flood(t: Trial, size: int, *, error: bool = False) -> tuple[str, Any]:
    text = " ".join(t.words(size // 8))[: size - 1] + "."

    def output(account: str) -> str:
        if error:
            raise ValueError(text)
        return text

    t.note(f"migrate {'raises an error of' if error else 'returns'} {size} characters")
    (job := _Job(t, output)).finish(*_moves(t.words(1)))
    result = result_of(t, job.model, calls_of(job.model)[0])
    length, rule = len(text_of(result)), "No result may be longer than 2,000 characters."
    t.require(length <= 2000, rule, expected="2000 or fewer", actual=length)
    return text, result


def _says_so(t: Trial, text: str, result: Any) -> None:
    added = " ".join(word for word in text_of(result).split() if word not in text)
    note = r"omit|truncat|shorten|clipp|snipp|skipp|dropp|elid|removed\b|missing|\bcut|left out"
    wanted = 'a note with a word such as "omitted"'
    t.require(re.search(note, added, re.IGNORECASE), expected=wanted, actual=added or "no note")


def case_2_limit(t: Trial) -> None:
    """No result may be longer than 2,000 characters.

    Hint: Measure the result after you have added anything to it, and try exactly 2,000 characters.
    """
    for size in (t.rng.randint(9000, 30000), 2001):
        _flood(t, size)
    for size in (t.rng.randint(20, 1900), 2000):
        text, result = _flood(t, size)
        t.equal(text_of(result), text, "A result that fits stays as it is.")


def case_2_both_ends(t: Trial) -> None:
    """Keep the first 500 characters and the last 500.

    Hint: Cut out the middle. A log's last lines say how it ended.
    """
    text, result = _flood(t, t.rng.randint(5000, 9000))
    for end, part in (("first", text[:500]), ("last", text[-500:])):
        wanted, sent = f"all of the output's {end} 500 characters", text_of(result)
        t.require(part in sent, expected=wanted, actual=f"{len(sent)} characters, without them")


def case_2_says_so(t: Trial) -> None:
    """Say that something was omitted.

    Hint: Without a note, the model takes the part for the whole. Leave room for one.
    """
    _says_so(t, *_flood(t, t.rng.randint(5000, 9000)))


def case_2_long_error(t: Trial) -> None:
    """A long error is shortened in the same way, and is still an error.

    Hint: Shorten at the one place that both outputs and errors pass through, so that an error also
    keeps both ends and gets the note.
    """
    text, result = _flood(t, t.rng.randint(5000, 9000), error=True)
    _says_so(t, text, result)
    for part in (text[:300], text[-300:]):
        holds(t, result, part, error=True)


# Level 3. The model measures each request as it arrives.


def _within(t: Trial, window: int, reply: Any) -> Callable[[Any], Any]:
    def measure(request: Any) -> Any:
        size, rule = len(json.dumps(request["messages"])), "Every request must fit the window."
        t.require(size <= window, rule, expected=f"{window} characters or fewer", actual=size)
        return reply

    return measure


def _long(t: Trial, sizes: list[int], window: int = 0) -> _Job:
    job, window = _Job(t, lambda name: name[::-1] * 25), window or t.rng.randint(5500, 6000)
    steps = [t.words(size) for size in sizes]
    script = [_within(t, window, reply) for reply in (*map(_moves, steps), job.answer)]
    t.equal(job.start(*script, window=window), job.answer, "Return the model's final answer.")
    t.equal(job.ran, sum(steps, []), "Run each call once, in order.")
    return job


def case_3_fits(t: Trial) -> None:
    """A long run finishes within the window.

    Hint: Measure just before each model call. After the first message the history comes in pairs,
    so remove a pair at a time.
    """
    _long(t, [t.rng.randint(1, 3) for _ in range(36)])


def case_3_task(t: Trial) -> None:
    """The first message always starts with the task.

    Hint: The oldest message is the task, so start cutting after it.
    """
    job = _long(t, [1] * 18)
    for first, *_ in (request["messages"] for request in job.model.requests):
        t.require(text_of(first).startswith(job.task), expected=job.task, actual=first)


def case_3_latest_steps(t: Trial) -> None:
    """The latest three steps are always sent unchanged.

    Hint: Cut from the old end, and stop as soon as the history fits.
    """
    model = _long(t, [2] * 12).model
    for step, request in enumerate(model.requests[3:], 3):
        latest, sent = model.replies[step - 3 : step], request["messages"]
        kept = [blocks(each) for each in sent if each["role"] == "assistant"]
        t.equal(kept[-3:], [reply["content"] for reply in latest])
        outputs = [e["input"]["account"][::-1] * 25 for reply in latest for e in blocks(reply)]
        t.equal([text_of(each) for each in results(sent)[-6:]], outputs)


def case_3_not_early(t: Trial) -> None:
    """Send the whole history for as long as it fits.

    Hint: Cut only while the size is over the window. A history of exactly that size fits.
    """
    size = len(json.dumps(_long(t, [1] * 10, 100_000).model.sent))
    t.forget()
    t.note("the last request fills the window exactly")
    job = _long(t, [1] * 10, size)
    replies_kept(t, job.model)
    t.equal([text_of(each) for each in results(job.model.sent)], list(map(job.output, job.ran)))


def case_3_uneven_steps(t: Trial) -> None:
    """One large step may push out several small ones.

    Hint: An `if` removes one step. What if that is not enough?
    """
    _long(t, [*[1] * 12, 7, 1, 1, 1, 6])


# Level 4. An exception alone would be a kind death, with `finally` blocks and flushed files. So the
# folder is copied at the moment of the kill, and the next run gets the copy.


class Killed(BaseException):
    "Stands for `kill -9`."


class _Night(_Job):
    def __init__(self, t: Trial, *fatal: str) -> None:
        super().__init__(t)
        self.fatal, self.folder, self.dead = fatal, t.folder / t.word(), False
        self.folder.mkdir()

    def move(self) -> None:
        self.folder = Path(shutil.copytree(self.folder, self.t.folder / self.t.word()))

    def kill(self, request: Any = None) -> NoReturn:
        if not self.dead:
            self.t.note("the process is killed, and the next run gets a copy of the folder")
            self.move()
        self.dead = True
        raise Killed

    def migrate(self, account: str) -> str:
        if self.dead:
            raise Killed
        output = super().migrate(account)
        if account in self.fatal and self.ran.count(account) == 1:
            self.t.note(f"migrate({account!r}) has begun")
            self.kill()
        return output

    def dies(self, *replies: Any, **options: Any) -> list[Any]:
        "Run until the kill, and give the calls that the model made."
        with suppress(Killed):
            folder = self.t.alias(self.folder, "folder")
            self.start(*replies, *[self.kill] * 9, folder=folder, **options)
        self.dead = False
        return calls_of(self.model)

    def ends(self, asked: list[Any], *replies: Any) -> None:
        "Run to the end, and check the fate of the calls `asked` before."
        t = self.t
        self.finish(*replies, folder=t.alias(self.folder, "folder"))
        asked = asked + calls_of(self.model)
        accounts = [each["input"]["account"] for each in asked]
        t.equal(self.ran, accounts, "Across restarts, each call is started exactly once.")
        t.equal(text_of(self.model.sent[0]), self.task)
        for each, account in zip(asked, accounts, strict=True):
            lost = account in self.fatal
            text = "interrupted" if lost else account[::-1]
            holds(t, result_of(t, self.model, each), text, error=lost)


def case_4_resumes(t: Trial) -> None:
    """After a kill during a model call, carry on with every step that had finished.

    Hint: Nothing runs after the kill, not even `finally`. Save as you go, and begin by loading what
    is there.
    """
    night = _Night(t)
    night.ends(night.dies(*_moves(t.words(2)), _moves(t.words(2))), *_moves(t.words(1)))


def case_4_during_a_call(t: Trial) -> None:
    """The call that was running is reported as interrupted, and the others keep or get results.

    Hint: Before you run a call, save an "interrupted" result in its place. Afterwards save the real
    one.
    """
    for place in range(3):
        accounts = t.words(3)
        night = _Night(t, accounts[place])
        night.ends(night.dies(*_moves(t.words(1)), _moves(accounts)))


def case_4_whole_replies(t: Trial) -> None:
    """A resumed run still has each reply whole, with its text and thinking.

    Hint: Save a reply's `content` as it came, and not only its calls.
    """
    night, (first, second) = _Night(t), _moves(t.words(2))
    asked = night.dies([thinking(t), t.word(), first])
    before = night.model.replies
    night.ends(asked, [thinking(t), t.word(), second])
    night.model.replies[:0] = before
    replies_kept(t, night.model)


def case_4_killed_twice(t: Trial) -> None:
    """A run that was resumed can be resumed again.

    Hint: A resumed run must save as carefully as a new one, also while it finishes the step that
    was cut short.
    """
    accounts = t.words(4)
    night = _Night(t, accounts[0], accounts[2])
    night.ends(night.dies(_moves(accounts)) + night.dies() + night.dies(*_moves(t.words(1))))


def case_4_with_a_window(t: Trial) -> None:
    """A resumed run keeps to the window too, and starts no call twice.

    Hint: Trim just before every model call, the first one after loading too, and save the latest
    steps.
    """
    night, accounts, window = _Night(t), t.words(14), 1800
    script = [_within(t, window, reply) for reply in _moves(accounts)]
    night.dies(*script[:12], window=window)
    night.finish(*script[12:], window=window, folder=t.alias(night.folder, "folder"))
    t.equal(night.ran, accounts)
    sent = results(night.model.requests[0]["messages"])
    t.equal(list(map(text_of, sent[-1:])), [accounts[11][::-1]], "Carry on from the latest step.")


def case_4_finished(t: Trial) -> None:
    """A finished run gives its answer again, and calls nothing.

    Hint: Save the final reply as well, and look at how the loaded history ends before you call the
    model.
    """
    night = _Night(t)
    night.ends([], *_moves(accounts := t.words(2)))
    night.move()
    t.note("the next run gets a copy of the folder")
    t.equal(night.start(t.word(), folder=t.alias(night.folder, "folder")), night.answer)
    t.equal((night.model.requests, night.ran), ([], accounts))
