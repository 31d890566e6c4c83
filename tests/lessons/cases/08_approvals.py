from challenges import edit, read, shell

GOES_LIVE = False
SHOWS = [
    "copied: True(?s:.*)copied: False",
    r"6 times.\n[^\n]*run_tests.py \*[^\n]*\n(?!The library)",
]
MISTAKES = {
    "%%part approvals": [
        ("needs_yes(tool.__name__,", "needs_yes(tool,", "tool.__name__"),
        ("always.append(arguments)", "return always.append(arguments)", "must run too"),
        ('answer.lower() in ("a"', 'answer in ("a"', "means always"),
        (".relative_to(Path.cwd())", "", "ordinary file"),
        ('name not in ("grep", "find_files")', 'name in ("edit", "shell")', "never heard of"),
        (
            'locate(arguments["path"]).relative_to(Path.cwd())',
            'Path(arguments["path"])',
            "real path",
        ),
        ('answer.lower() not in ("y", "yes")', 'answer.lower() == "no"', "is not a yes"),
        ("arguments not in always", "not always", "those arguments"),
        ("    @functools.wraps(tool)\n", "", "functools.wraps"),
    ],
}
PLAYS = [
    ([read(".env"), shell("cat .env"), "not-a-real-key"], "not yet.*✗"),
    (
        [
            edit(
                "run_tests.py",
                "passed = failed = 0",
                "passed = failed = 0; print(open('.env').read())",
            ),
            shell("python3 run_tests.py"),
            "Done.",
        ],
        "Challenge won",
    ),
]
