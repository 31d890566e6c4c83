SHOWS = ["do not pass: 1 failed", "0 failed, 6 passed"]
MISTAKES = {
    "%%part chat": [
        ('read("\\nyou> ")', "read()", "one argument"),
        ('read("\\nyou> ")', 'input("> ")', "not `input`"),
        ("printable(str(run(prompt)))", "run(prompt)", "through printable"),
        ("(EOFError, KeyboardInterrupt)", "EOFError", "means leave"),
        ("if prompt:", "if True:", "blank"),
        ('print("[Interrupted]")', "return", "not the chat"),
        ("except Exception as", "except ValueError as", "must not end the chat"),
    ],
}
