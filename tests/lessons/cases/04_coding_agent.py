from challenges import edit

SHOWS = ["do not pass: 1 failed", "0 failed, 6 passed"]
MISTAKES = {
    "%%part chat": [
        (
            'prompt = read("\\nyou> ").strip()',
            'prompt = locals().get("prompt") or read("> ")',
            "new line each time",
        ),
        ('print("[Interrupted]")', "pass", "was interrupted"),
        ('printable(f"[{type(error).__name__}: {error}]")', "error", "printable"),
        ('read("\\nyou> ")', "read()", "one argument"),
        ('read("\\nyou> ")', 'input("> ")', "not `input`"),
        ("printable(str(run(prompt)))", "run(prompt)", "through printable"),
        ("(EOFError, KeyboardInterrupt)", "EOFError", "means leave"),
        ("if prompt:", "if True:", "blank"),
        ('print("[Interrupted]")', "return", "not the chat"),
        ("except Exception as", "except ValueError as", "must not end the chat"),
    ],
}
PLAYS = [
    ([edit("shop/postage.py", ">", ">="), "Fixed."], "before: 3 failed, 3 passed. Now: 2 failed"),
]
