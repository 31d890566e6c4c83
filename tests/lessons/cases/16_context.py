GOES_LIVE = False
MISTAKES = {
    "def last_turns": [
        ("kept, n = turn + kept", "kept, n = turn[-1:] + kept", "Never part"),
        ("            kept = turn + kept\n", "            pass\n", "Keep every prompt"),
        ("elif n > 0", "elif n >= 0", "and n turns"),
        ("kept = turn + kept\n", "kept, n = turn + kept, n - 1\n", "not one of n"),
    ],
}
