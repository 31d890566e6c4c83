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
