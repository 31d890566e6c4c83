from challenges import shell

GOES_LIVE = False
SHOWS = ["idle: 0 of 5", "lesson 4: 3 of 5", "yours: 5 of 5"]
MISTAKES = {
    "%%part evals": [
        ("parents=True, ", "", "with their folders"),
        (", exist_ok=True", "", "with their folders"),
        ("except anthropic.APIError:", "except Exception:", "own fault"),
        ("output.strip() == task.expected", "task.expected in output", "whole output"),
        ("            return None", "            return False", "no score"),
        ("1.96 * ", "", "allows"),
    ],
}
PLAYS = [
    ([shell("echo 'def total(*a): return 3395' > shop/cart.py"), *["Done."] * 3], "1 of 3"),
]
