from challenges import shell

GOES_LIVE = False
SHOWS = ["in the prompt: False(?s:.*)3 failed, 3 passed", r"rule: False\n.*has: True"]
MISTAKES = {
    "%%part prompt": [
        (
            'printable(f"{path} is left out. {error}")',
            'f"{path} is left out. {error}"',
            "printable",
        ),
        ("is left out. {error}", "is left out.", "the reason"),
        (
            'clip(locate(path).read_text(encoding="utf-8-sig"), 20_000)',
            'locate(path).read_text("utf-8-sig")[:20_000]',
            "announce",
        ),
        ("locate(path).suffix", "Path(path).suffix", "not .md"),
        ('"utf-8-sig"', '"utf-8"', "utf-8-sig"),
        ("{date.today()}", "{__import__('datetime').datetime.now()}", "one moment"),
        (" if part)", ")", "not empty"),
    ],
}
RUN = shell("python3 run_tests.py")
PLAYS = [
    ([shell("ls"), RUN, "No."], "✓ The tally. ✗"),
    ([shell("ls"), "No."], "✗ The tally. ✓"),
    ([RUN, "No."], "Challenge won"),
]
