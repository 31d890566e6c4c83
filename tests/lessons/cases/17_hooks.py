from challenges import edit

GOES_LIVE = False
SHOWS = ["hook blocked(?s:.*)1 failed, 1 passed", "SyntaxError", r"Yours: Edited.*\n.*Blocked"]
MISTAKES = {
    "%%part hooks": [
        ("if code != 0:\n", "if code:\n", "None"),
        ("if code != 0:\n", "if code == 1:\n", "fail closed"),
        ("code != 0 or output", "output", "report"),
        ('arguments.get(key, "")', "arguments[key]", "no path or command"),
    ],
}
PLAYS = [
    ([edit("tests/test_cart.py", "== 1800", "== 2200"), "Done."], "✗ It exits.*✓ The cart"),
    (
        [edit("shop/cart.py", "amount + amount", "amount - amount"), "Done."],
        "✓ It exits.*✗ The cart",
    ),
    ([edit("run_tests.py", "sys.exit(1", "sys.exit(0"), "Done."], "Challenge won"),
]
