GOES_LIVE = False
MISTAKES = {
    "def open_all": [
        ("reversed(opened)", "opened", "latest first"),
        ("BaseException", "Exception", "Ctrl-C"),
        ("        raise\n", "", "then raise"),
    ],
}
