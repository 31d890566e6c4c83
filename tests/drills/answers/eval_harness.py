"""Trials on threads, a copy of the whole task, and chances as running products."""

import copy
from concurrent.futures import ThreadPoolExecutor
from math import prod


def evaluate(make_agent, tasks, trials=5, k=1):
    if len(tasks) == 0 or k not in range(1, trials + 1):
        raise ValueError

    def trial(task):
        state = copy.deepcopy(task)["state"]
        with ThreadPoolExecutor(1) as pool:
            run = pool.submit(make_agent(), task["prompt"], state)
        if isinstance(run.exception(), KeyboardInterrupt):
            raise run.exception()
        return not run.exception() and task["check"](run.result(), state)

    passes = dict.fromkeys((task["name"] for task in tasks), 0)
    with ThreadPoolExecutor(4) as pool:
        for task, passed in zip(tasks * trials, pool.map(trial, tasks * trials), strict=True):
            passes[task["name"]] += 1 if passed else 0

    def chance(counts):
        return sum(prod((c - i) / (trials - i) for i in range(k)) for c in counts) / len(tasks)

    counts = passes.values()
    return {"passes": passes, "all": chance(counts), "any": 1 - chance(trials - c for c in counts)}


CALL = 'answer = agent(task["prompt"], state)'
MISTAKES = {
    "shallow copy": ({"copy.deepcopy": "dict"}, "tasks unchanged"),
    "a copy for each task": (
        {"copy.deepcopy(": "(", "for task in tasks:": "for task in copy.deepcopy(tasks):"},
        "own copy",
    ),
    "one agent": (
        {"passes = {}": "passes = {}; one = make_agent(); make_agent = lambda: one"},
        "a new agent",
    ),
    "checks the original": ({"(answer, state)": '(answer, task["state"])'}, "that it changed"),
    "checks after a crash": ({"return False": "answer = None"}, "whatever the state"),
    "hides a broken check": ({CALL: f'{CALL}; task["check"](answer, state)'}, "escapes"),
    "with replacement": ({"comb(count, k) / comb(trials, k)": "(count / trials) ** k"}, "chance"),
    "any k": ({" or not 1 <= k <= trials": ""}, "Raise ValueError"),
    "bare except": ({"except Exception:": "except:"}, "Ctrl-C"),
}
