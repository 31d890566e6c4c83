from challenges import edit, shell

GOES_LIVE = False
SHOWS = ["so I left it(?s:.*)2 failed, 4 passed", r"nothing to undo.\n.*shop/cart.py"]
MISTAKES = {
    "%%part sessions": [
        (", is_error=True", "", "is_error"),
        ("        save_history(file, messages)\n", "", "before the call"),
        (
            '[*messages, {"role": "assistant", "content": reply.content}]',
            "messages",
            "with the reply",
        ),
        ("if history and ", "if ", "may be empty"),
        ("for call in calls]", "for call in calls[:1]]", "a result"),
    ],
    "%%part undo": [
        ("before is None", "not before", "empty file"),
        ("reversed(changes)", "changes", "latest first"),
        ("self.history[:],", "self.history,", "in place"),
        ("content_of(file) != after", "False", "leave a file"),
    ],
}
PLAYS = [
    ([edit("shop/postage.py", ">", ">="), "Done."], "not yet"),
    ([shell("echo >> shop/postage.py"), "Done."], "Challenge won"),
    (
        [edit("shop/postage.py", ">", ">="), shell("echo >> shop/postage.py"), "Done."],
        "Challenge won",
    ),
]
