GOES_LIVE = False
MISTAKES = {
    "def preview": [
        ("trail.is_ours(now[name])", "trail.steps[-1][1] == now[name]", "in between"),
        ("trail.original is None", "not trail.original", "empty file"),
        ("now[name] == trail.original", "False", "as it was"),
        ("now[name] is None", "not now[name]", "emptied"),
        ("continue", "break", "every file"),
    ],
}
