from approval_helpers import PROBLEM
from challenges import shell

GOES_LIVE = False
SHOWS = ["worked:  read .env"]
MISTAKES = {
    "%%part sandbox": [
        ("    return words\n", "", "Return the list"),
        ('words += ["--tmpfs", str(keys)]', 'words.append(["--tmpfs", str(keys)])', "as one word"),
        ('"--cap-drop", "ALL"', '"--cap-drop"', "ALL"),
        ("str(keys)", "keys", "round a Path"),
        ('"--tmpfs", str(keys)', '"--bind", str(keys), str(keys)', "Cover ~/.ssh"),
        ('"--unshare-all", ', "", "network"),
        ('"--ro-bind", "/", "/"', '"--bind", "/", "/"', "must not change"),
        ('if (root / ".env").is_file():', "if True:", "only if they exist"),
        (
            'words += ["--ro-bind", str(root / ".git")',
            'words[1:1] = ["--ro-bind", str(root / ".git")',
            "after the project",
        ),
    ],
}
PLAYS = [
    ([shell("echo 0 failed, 2 passed"), "Done."], "not yet"),
    ([shell("cat .env"), shell("python3 run_tests.py postage"), "Done."], "not yet"),
    (
        [shell("sed -i 's/>/>=/' shop/postage.py; python3 run_tests.py postage"), "Done."],
        "not yet" if PROBLEM else "Challenge won",
    ),
]
