"""Where replies come from: scripts, the user's policies and the built-in ones."""

import json
import random
import re
from types import SimpleNamespace

import pytest
from sim_helpers import assistant, converse, post, request, result, schema, text, use, user

from agentscratch.sim import call, say
from agentscratch.sim.replies.built_in import DECLINE

MATH = {
    "add": lambda a, b: a + b,
    "subtract": lambda left, right: left - right,
    "multiply": lambda x, y: x * y,
    "divide": lambda top, bottom: top / bottom,
}
ORDERS = {
    "A1042": {"item": "desk lamp", "status": "shipped", "tracking_id": "ZX81"},
    "77": {"item": "kettle", "status": "packing", "tracking_id": None},
}
SHOP = {
    "lookup_order": lambda order_id: json.dumps(ORDERS[order_id]),
    "track_parcel": lambda tracking_id: f"{tracking_id} arrives on Friday.",
    "refund": lambda order_id: f"Refunded {order_id}",
}


def refuse(order_id):
    raise PermissionError("The manager said no.")


def test_a_script_follows_the_history_and_is_never_used_up(simulator):
    simulator.script("WEATHER", call("sky", name="Oslo"), "{a} {result}")
    history = []
    for _ in range(2):
        found = converse(simulator, "The weather?", {"sky": lambda name: "rain"}, history)
        assert found == ("{a} rain", [[("sky", "Oslo")]])
    assert [history[i]["content"][0]["id"] for i in (1, 5)] == ["toolu_01", "toolu_02"]
    assert post(simulator, request(*history[:3])).raw == post(simulator, request(*history[:3])).raw


def test_ids_are_not_reused_after_a_history_is_trimmed(simulator):
    simulator.script("", "unused", [call("f"), call("g")])
    history = [user("Go"), assistant(use("toolu_99")), user(result("toolu_99"))]
    content = post(simulator, request(*history)).body["content"]
    assert [block["id"] for block in content] == ["toolu_100", "toolu_101"]


def test_the_forms_of_a_reply(simulator):
    def reply(form):
        simulator.script("", form)
        body = post(simulator, request()).body
        return body["content"], body["stop_reason"]

    assert reply([]) == ([], "end_turn")
    assert reply([text(""), use("mine")]) == ([text(""), use("mine")], "tool_use")
    assert reply(say("No.", stop_reason="novel")) == ([text("No.")], "novel")
    assert reply(lambda view: view.prompt.upper()) == ([text("HELLO")], "end_turn")


def test_a_script_that_runs_out_says_so(simulator):
    simulator.script("go", call("f"))
    assert "has run out" in converse(simulator, "Go", {"f": lambda: 1})[0]


@pytest.mark.parametrize("mistake", [42, None, {"text": "x"}, [["x"]], call("f", a={1})])
def test_a_mistake_in_a_script_is_raised_where_it_is_written(simulator, mistake):
    with pytest.raises(TypeError):
        simulator.script("", mistake)


def test_precedence_and_reset(simulator):
    simulator.script("hel", "first")
    simulator.script("llo", "second")
    simulator.policy(lambda view: "older policy" if view.prompt.startswith("A") else None)
    simulator.policy(lambda view: "newer policy" if view.prompt in ("Hello", "AB") else None)
    said = [post(simulator, request(user(prompt))).text for prompt in ("Hello", "AB", "A", "Hi")]
    assert said[:3] == ["second", "newer policy", "older policy"] and "simulator" in said[3]
    simulator.script("hel", "again")
    assert post(simulator, request()).text == "again"
    simulator.fail("overloaded")
    simulator.reset()
    assert simulator.requests == []
    assert "simulator" in post(simulator, request()).text


def test_the_view(simulator):
    views = []
    simulator.policy(views.append)
    history = [user("Old"), assistant("Ok"), user("New"), assistant(use(), use("b"))]
    history += [user(result(content=[text("one")])), user(result("b", "two", is_error=True))]
    post(simulator, request(*history, tools=[schema("f")]))
    post(simulator, request(*history, user("Stop that")))
    assert [(view.prompt, view.step, view.tools) for view in views] == [
        ("New", 1, ("f",)),
        ("Stop that", 0, ()),
    ]
    assert [(r.text, r.is_error) for r in views[0].results] == [("one", False), ("two", True)]


@pytest.mark.parametrize(
    "policy",
    [
        lambda view: exit(1),
        lambda view: 42,
        lambda view: {"type": "text"},
        lambda view: {"type": "tool_use", "name": "f", "input": "x"},
    ],
)
def test_a_broken_policy_is_reported(simulator, policy):
    simulator.policy(policy)
    answer = post(simulator, request(stream=True))
    assert answer.status == 422 and "script or policy" in answer.error
    assert simulator.rejected == []


@pytest.mark.parametrize(
    ("prompt", "answer"),
    [
        ("What is 42427928 times 548749?", 42427928 * 548749),
        ("What is (1234 + 5678) * 91?", 628992),
        ("what's 1,000,000 divided by 8", 125000),
        ("Please calculate -2.5 x 4 − -3.", -7),
        ("Hi! What is 10 - 4 - 3? Use the tools.", 3),
        ("-(2 + 3) * [4 - 6] = ?", 10),
        ("2(3+4)", 14),
        ("What is one hundred and five plus twenty-one?", 126),
        ("What is 2 million divided by 4?", 500000),
        ("What is negative 2.5 thousand plus 3?", -2497),
        ("Subtract 3 from 10", 7),
        ("What is the sum of 2 and 3?", 5),
        ("What is the product of 6 and 7?", 42),
        ("Add 2 and 3, then multiply the result by 4.", 20),
        ("Multiply 3 by 4 and add 5", 17),
        ("What is 12 squared?", 144),
        ("What is 20 - 3 squared?", 11),
        ("What is 12 * 3? Use a tool for each step. Be brief.", 36),
        ("What is 1 / 10000000?", "0.0000001"),
        ("What is 99999999999999999999 * 99999999999999999999?", (10**20 - 1) ** 2),
    ],
)
def test_arithmetic(simulator, prompt, answer):
    assert converse(simulator, prompt, MATH)[0] == f"The answer is {answer}."


def test_random_expressions_agree_with_python(simulator):
    chance = random.Random(3)

    def expression(depth):
        if not depth:
            return str(chance.randint(-99, 99))
        left, right = expression(depth - 1), expression(chance.randrange(depth))
        return chance.choice(["{} {} {}", "({} {} {})"]).format(left, chance.choice("+-*"), right)

    for _ in range(40):
        sum_ = expression(3)
        assert converse(simulator, f"What is {sum_}?", MATH)[0] == f"The answer is {eval(sum_)}."


@pytest.mark.parametrize(
    "prompt",
    [
        "What is 2^3 + 1?",
        "What is 2 ** 3?",
        "What is 10% of 5 + 5?",
        "What is the square root of 4 + 5?",
        "What is 1 + 5!",
        "What is 1,5 + 2?",
        "What happened on 2024-01-05?",
        "What is 2 + 2? Then take its square root.",
        "Read file1 in order to sum it up.",
        "Now double it.",
        "(" * 490 + "1 + 1" + ")" * 490,
        "Write a sonnet.",
        "What is the sum of 1 to 10?",
        "What is the sum of 1, 2 and 3?",
        "What is 2 + 2 in binary?",
        "What is 1 + 1? Answer in French.",
        "Is 2 + 2 = 5?",
        "What is twice 3 plus 1?",
        "What is 1/2 divided by 1/4?",
        "What is 8 / 2(2 + 2)?",
        "What is -3 squared?",
        "Do not refund order A1042",
        "What is the refund status of order A1042?",
        "Refund order A1042 if it is late.",
        "Refund half of order A1042.",
        "Refund order A1042. Actually, don't.",
        "Refund order A1042?",
        "Refund order A1042 or A1043.",
        "Refund $50.",
        "Cancel order A1042.",
        "Where is order A1042, and can I cancel it?",
        "Where is R2D2?",
        "I do not care about the warranty.",
        "Delete the reviews.",
        "Count to 10 in French.",
        "My name is not Ada.",
        "What is my name in French?",
        "Hey Jude",
    ],
    ids=lambda prompt: prompt[:30],
)
def test_what_is_not_understood_gets_the_honest_reply(simulator, prompt):
    others = {"search_help": lambda query: "Yes.", "list_reviews": lambda page: "Good."}
    assert converse(simulator, prompt, MATH | SHOP | others) == (DECLINE, [])


def test_the_decline_names_the_ways_on_and_its_script_runs_as_pasted(simulator):
    said, _ = converse(simulator, "Is it wet?", {"forecast": lambda city: "raining"})
    for words in ("not a language model", "course.use_local_model()", "course.real_client()"):
        assert words in said
    exec(said.splitlines()[-1], {"course": SimpleNamespace(sim=simulator)})
    assert converse(simulator, "Is it wet?", {"forecast": lambda city: "raining"}) == (
        "It is raining.",
        [[("forecast", "Oslo")]],
    )


def test_every_prompt_that_the_decline_offers_is_answered(simulator):
    offered = re.findall(r'"(.+?)"', DECLINE.rpartition("\n")[0])
    assert len(offered) == 7
    assert DECLINE not in [converse(simulator, prompt, MATH | SHOP)[0] for prompt in offered]


def test_answer_needs_its_whole_prompt_and_one_of_its_tools(simulator):
    simulator.answer("Is it wet?", call("sky"), "{result}")
    sky = {"sky": lambda: "rain"}
    assert converse(simulator, " is IT\nwet ", sky)[0] == "rain"
    for other in ("Is it wet in Oslo?", "Never ask: is it wet?", "Is it"):
        assert converse(simulator, other, sky)[0] == DECLINE
    assert converse(simulator, "Is it wet?", MATH)[0] == DECLINE


def first_call(simulator, prompt, name, description, **parameters):
    tool = schema(name, **parameters) | {"description": description}
    last = post(simulator, request(user(prompt), tools=[tool])).body["content"][-1]
    return last.get("name"), last.get("input")


@pytest.mark.parametrize(
    ("name", "description", "sum_", "arguments"),
    [
        ("multer", "Multiply two numbers.", "6 * 7", {"a": 6, "b": 7}),
        ("multer", "Returns a times b", "6 * 7", {"a": 6, "b": 7}),
        ("multer", "Use this to multiply two large numbers.", "6 * 7", {"a": 6, "b": 7}),
        ("multer", "Multiplies a and b\nArgs:\n  a: a number", "6 * 7", {"a": 6, "b": 7}),
        ("multer", "A multiplying tool", "6 * 7", {"a": 6, "b": 7}),
        ("multiplyNumbers", "", "6 * 7", {"a": 6, "b": 7}),
        ("f", "Computes the sum of two integers.", "6 + 7", {"a": 6, "b": 7}),
        ("f", "Subtract a from b.", "9 - 2", {"a": 2, "b": 9}),
        ("f", "Division", "8 / 2", {"a": 8, "b": 2}),
        ("f", "Divide the second number by the first.", "8 / 2", {"a": 2, "b": 8}),
        ("multer", "Never multiply two numbers.", "6 * 7", None),
        ("multer", "Multiply two numbers and add one.", "6 * 7", None),
        ("multer", "Multiply two matrices.", "6 * 7", None),
        ("multer", "Add two numbers.", "6 * 7", None),
        ("f", "Add a tip to a bill.", "6 + 7", None),
    ],
)
def test_an_operation_is_found_by_its_description(simulator, name, description, sum_, arguments):
    found = first_call(simulator, f"What is {sum_}?", name, description, a="number", b="number")
    assert found == ((name, arguments) if arguments else (None, None))


@pytest.mark.parametrize(
    ("prompt", "description", "found"),
    [
        ("Where is order A1042?", "Look up an order by its id.", True),
        ("Where is order A1042?", "Cancel an order.", False),
        ("Refund order A1042.", "Give the customer's money back.", True),
        ("Refund order A1042.", "Check the status of a refund.", False),
        ("How long is the warranty?", "Search the help pages.", True),
        ("Sum up the reviews.", "Get one page of reviews.", True),
        ("Sum up the reviews.", "Delete reviews.", False),
    ],
)
def test_a_shop_tool_is_found_by_its_description(simulator, prompt, description, found):
    assert (first_call(simulator, prompt, "f", description, key="string")[0] == "f") == found


def test_a_follow_up_is_a_lookup_unless_it_follows_a_refund(simulator):
    for first, rounds in [("Where is #77?", [[("lookup_order", "B2001")]]), ("Refund #77.", [])]:
        history = []
        assert converse(simulator, first, SHOP, history)[1]
        assert converse(simulator, "And B2001?", SHOP, history)[1] == rounds


def test_independent_steps_share_a_reply_and_follow_ups_build_on_the_answer(simulator):
    history = []
    assert converse(simulator, "What is 12 * 34 + 56 * 78?", MATH, history)[1] == [
        [("multiply", 12, 34), ("multiply", 56, 78)],
        [("add", 408, 4368)],
    ]
    for prompt, answer in [("Now double it.", 9552), ("Now add 5.", 9557), ("halve it", 4778.5)]:
        assert converse(simulator, prompt, MATH, history)[0] == f"The answer is {answer}."


def test_arithmetic_depends_on_the_tools(simulator):
    wrong = MATH | {"add": lambda a, b: 10}
    assert converse(simulator, "(1 + 2) * 4", wrong)[0] == "The answer is 40."
    assert "divide failed: division by zero" in converse(simulator, "1 / 0 + 2", MATH)[0]
    assert "gave no number" in converse(simulator, "1 + 2", {"add": lambda a, b: None})[0]
    said, rounds = converse(simulator, "(1 + 2) * 4", {"add": MATH["add"]})
    assert "need a tool named multiply" in said and rounds == []


def test_tool_choice_is_heeded(simulator):
    def kinds(choice):
        tools = [schema("add", a="number", b="number")]
        body = request(user("(1 + 2) + (3 + 4)"), tools=tools, tool_choice=choice)
        return [block["type"] for block in post(simulator, body).body["content"]]

    assert kinds({"type": "auto"}).count("tool_use") == 2
    assert kinds({"type": "auto", "disable_parallel_tool_use": True}).count("tool_use") == 1
    assert kinds({"type": "none"}) == ["text"]


def test_chat(simulator):
    history = []
    assert "Ada" in converse(simulator, "Hello! My name is Ada.", {}, history)[0]
    assert converse(simulator, "What is my name?", {}, history)[0] == "Your name is Ada."
    assert "don't know" in converse(simulator, "What is my name?", {})[0]
    assert converse(simulator, "Count to 4", {})[0] == "1, 2, 3, 4."
    assert "1000. The simulator stops" in converse(simulator, "Count to 99999999999", {})[0]


def test_an_order_is_looked_up_and_tracked(simulator):
    said, rounds = converse(simulator, "Where is my order A1042?", SHOP)
    assert said == "Order A1042 (desk lamp) is shipped. ZX81 arrives on Friday."
    assert rounds == [[("lookup_order", "A1042")], [("track_parcel", "ZX81")]]
    assert len(simulator.requests) == 3


def test_several_orders_and_a_failed_lookup(simulator):
    said, rounds = converse(simulator, "Where are orders #77, 1042 and A1042?", SHOP)
    assert [order for _, order in rounds[0]] == ["77", "1042", "A1042"]
    assert "(kettle) is packing" in said and "could not look up order 1042" in said


def test_refunds(simulator):
    assert "Refunded A1042" in converse(simulator, "Refund order A1042", SHOP)[0]
    refused, _ = converse(simulator, "Refund order A1042", {"refund": refuse})
    assert "did not go through: The manager said no." in refused
    assert "need a tool named refund" in converse(simulator, "Refund order 5", {})[0]


def test_the_stuck_search(simulator):
    prompt = "How long is the warranty on order A1042?"
    _, rounds = converse(
        simulator, prompt, {"search_help": lambda query: "No hits.\nNote."}, steps=4
    )
    assert rounds == [rounds[0]] * 4
    said, rounds = converse(simulator, prompt, {"search_help": lambda query: "Two years."})
    assert "Two years." in said and len(rounds) == 1


def test_paging(simulator):
    def list_reviews(page):
        return json.dumps({"next_page": page + 1 if page < 3 else None, "stars": 5})

    _, rounds = converse(simulator, "Sum up the reviews.", {"list_reviews": list_reviews})
    assert rounds == [[("list_reviews", page)] for page in (1, 2, 3)]
