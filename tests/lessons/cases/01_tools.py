MISTAKES = {
    "def dispatch": [
        ('**block["input"]', '*block["input"].values()', "by name"),
        ("repr(error)", "str(error)", "no text"),
        ("repr(error)", "error", "is a string"),
        ('result | {"content": repr', '{"content": repr', "tool_result block"),
    ],
}
