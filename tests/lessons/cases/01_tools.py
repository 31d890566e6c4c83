MISTAKES = {
    "%%part tools": [
        (" if p.default is p.empty", "", "no default"),
        ('**call["input"]', '*call["input"].values()', "by name"),
        ('f"{type(error).__name__}: {error}"', "str(error)", "needs some text"),
        ("except Exception", "except BaseException", "Ctrl-C"),
        ('        check_types(tool, call["input"])\n', "", "call check_types"),
        ('str(tool(**call["input"]))', 'tool(**call["input"])', "is a string"),
    ],
}
