"""The checks of the drill `stock-research`."""

from typing import Any

from agentscratch.grader import FakeModel, Trial, accepted, blocks, results, text_of, wire
from agentscratch.sim import call


class _Prices:
    def __init__(self, close: float) -> None:
        self.close = close
        self.asked: list[tuple[str, str]] = []

    def close_on(self, symbol: str, date: str) -> float:
        self.asked.append((symbol, date))
        return self.close

    def latest_close(self, symbol: str) -> float:
        return self.close + 17


def case_price(t: Trial) -> None:
    "Return price_api.close_on(symbol, date), with the date unchanged."
    for day in ("01-02", f"{t.rng.randint(2, 12):02}-{t.rng.randint(10, 28)}"):
        prices = _Prices(t.rng.randint(1000, 90000) / 100)
        symbol, date = t.word()[:4].upper(), f"{t.rng.randint(2015, 2026)}-{day}"
        t.equal(t.call(t.code.get_stock_price, prices, symbol, date), prices.close)
        t.equal(prices.asked[-1:], [(symbol, date)])


def case_return(t: Trial) -> None:
    "The return is the gain over the first close, as a percentage of the first close."
    for change in (t.rng.randint(1100, 9000), -t.rng.randint(1100, 6000), 0):
        first = t.rng.randint(20, 900)
        latest = round(first * (1 + (change and change + 0.3) / 10_000), 5)  # far from a tie
        answer = t.call(t.code.get_ytd_return, first, latest)
        near = isinstance(answer, int | float) and abs(answer - change / 100) < 0.6
        t.require(near, expected=str(change / 100), actual=answer)
        t.equal(answer, change / 100, "Round the return to two decimals.")


# The fake model does not lint here. Like the service in the story, it takes what it is sent, and
# the history is judged afterwards, by the rules in the task.


def _judge(t: Trial, request: dict[str, Any], replies: list[Any], question: str) -> None:
    sent = request["messages"]
    rule = "Send system=SYSTEM_PROMPT with every request."
    t.require(isinstance(request.get("system"), str), rule, expected="a system prompt", actual=None)
    t.equal(text_of(sent[0]), question, "Keep the user's request as the first message.")
    for result in results(sent):
        rule = "A result names its call with the key tool_use_id."
        t.require("tool_use_id" in result, rule, expected="a tool_use_id", actual=result)
    said = [blocks(each) for each in sent if each["role"] == "assistant"]
    rule = "Append each whole reply once, with its text and all of its calls."
    t.equal(said, [reply["content"] for reply in replies], rule)
    rule = "Follow each reply with one user message that holds all of its results."
    t.equal([each["role"] for each in sent], ["user", *["assistant", "user"] * len(replies)], rule)
    for reply, message in zip(replies, sent[2::2], strict=True):
        calls, answers = blocks(reply, "tool_use"), results([message])
        rule = "Send one result for each call, in the order of the calls."
        t.equal([each["tool_use_id"] for each in answers], [each["id"] for each in calls], rule)
        for asked, result in zip(calls, answers, strict=True):
            output = asked["input"]["symbol"].lower()
            rule = "A result holds the output of its own call."
            t.require(output in text_of(result), rule, expected=repr(output), actual=result)
    accepted(t, sent)


def _converse(t: Trial, *sizes: int) -> None:
    "Run a conversation whose replies ask for `sizes` calls, and then answer."
    rounds = [[word.upper() for word in t.words(size)] for size in sizes]
    script = [["Checking.", *(call("get_ticker", symbol=s) for s in each)] for each in rounds]
    client, ran = FakeModel(t, *script, then=f"Buy {t.word()}.", check=False), []

    def get_ticker(symbol: str) -> str:
        ran.append(symbol)
        return symbol.lower()

    question = f"How has {t.word()} done?"
    answer = t.call(t.code.run_agent, client, {"get_ticker": get_ticker}, question)
    calls, wanted = len(client.requests), len(sizes) + 1
    rule = "Call the model once for each round, not once for each tool, and stop at end_turn."
    t.require(calls <= wanted, rule, expected=f"{wanted} model calls", actual=calls)
    rule = "Go on until stop_reason is end_turn."
    t.require(calls == wanted, rule, expected=f"{wanted} model calls", actual=calls)
    for step, request in enumerate(client.requests):
        _judge(t, request, client.replies[:step], question)
    t.equal(sorted(ran), sorted(sum(rounds, [])), "Run each call exactly once.")
    t.equal(wire(answer), client.replies[-1], "Return the last reply, as the dict that it is.")


def case_no_tools(t: Trial) -> None:
    "Return a reply that ends the turn."
    _converse(t)


def case_one_call(t: Trial) -> None:
    "Run a call, send its result, and return the answer."
    _converse(t, 1)


def case_several_rounds(t: Trial) -> None:
    "Go on until stop_reason is end_turn."
    _converse(t, *[1] * t.rng.randint(2, 4))


def case_several_calls(t: Trial) -> None:
    "Answer all the calls of a reply in one message, with one model call."
    _converse(t, t.rng.randint(3, 5))


def case_two_questions(t: Trial) -> None:
    "Each question is a new conversation, of as many rounds as it takes."
    _converse(t, 2, 1)
    _converse(t, *(t.rng.randint(1, 3) for _ in range(5)))
