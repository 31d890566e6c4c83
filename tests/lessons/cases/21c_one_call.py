MISTAKES = {
    "def open_all": [
        ("reversed(opened)", "opened", "latest first"),
        ("BaseException", "Exception", "Ctrl-C"),
        ("        raise\n", "", "then raise"),
        ("return opened", "return opened[::-1]", "in order"),
        ("        raise\n", '        raise OSError("It failed.")\n', "same error"),
    ],
}
