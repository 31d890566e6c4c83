GOES_LIVE = False
MISTAKES = {
    "def is_test_run": [
        ('program != "pytest"', 'not program.startswith("pytest")', "Every command"),
        (" or any(n.type not in UNDERSTOOD for n in nodes)", "", "do not understand"),
        ('word not in ("-q", "-x")', 'not word.startswith("-")', "each argument"),
        (' and ".." not in p', "", "Stay inside"),
        (r'"\\" in command or ', "", "backslash"),
        ('"*?["', '"*"', "wildcard"),
        ("return bool(commands)", "return True", "must be a command"),
    ],
}
