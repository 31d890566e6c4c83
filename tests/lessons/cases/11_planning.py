GOES_LIVE = False
SHOWS = [
    "1 failed, 5 passed(?s:.*)0 failed, 6 passed",
    "- No deploys on Fridays",
    r"library.s:\n- postage: Postage is free from 4000",
]
MISTAKES = {
    "%%part plan": [
        ("self.steps = steps\n", "self.steps += steps\n", "replace"),
        ("    plan.steps = []\n", "", "empty the plan"),
        ('result.stop == "done" and ', "", "reached a limit"),
    ],
    "%%part memory": [
        ('"a", encoding', '"w", encoding', "append"),
        ("{' '.join(note.split())}", "{note}", "one line"),
        ("len(recall()) + len(note)", "len(note)", "past ROOM"),
    ],
}
