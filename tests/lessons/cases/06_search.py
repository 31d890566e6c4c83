from challenges import edit, read

GOES_LIVE = False
SHOWS = ["306 lines", "0 failed, 2 passed", r"Yours:\npublic(?s:.*)library.s:\nshop"]
MISTAKES = {
    "%%part search": [
        ("return capped(found)", "return found", "one string"),
        (
            "names if worth_seeing(Path(folder, name))",
            "names if worth_seeing(Path(name))",
            "is a link",
        ),
        ("len(lines) - MOST", "len(lines)", "how many more"),
        ("(OSError, UnicodeDecodeError)", "UnicodeDecodeError", "OSError"),
        ("wanted.search(line)", "wanted.search(line[:200])", "whole line"),
        ("folders[:] =", "folders =", "do not enter"),
        ("wanted.search", "wanted.match", "re.search"),
        ("(OSError, UnicodeDecodeError)", "OSError", "not text"),
        ("return capped(found)", 'return "\\n".join(found)', "through capped"),
        ("enumerate(lines, 1)", "enumerate(lines)", "path:line"),
    ],
}
FIX = edit("shop/stock.py", "STOCK[item]", "STOCK.get(item, 0)")
LOOKS = [read("README.md"), read("shop/cart.py"), read("shop/stock.py")]
PLAYS = [
    ([*LOOKS, FIX, "Done."], "✓ The stock tests pass. ✗"),
    ([*LOOKS, "Done."], "✗ The stock tests pass. ✓"),
    ([*LOOKS[1:], FIX, "Done."], "Challenge won"),
]
