GOES_LIVE = False
MISTAKES = {
    "def merged": [
        ("merged(below[key], value)", "below[key] | value", "any depth"),
        ("dict(below)", "below", "as they were"),
        ("else value", "else value or below.get(key)", "False is a value"),
        ("    return result", "    above.update(result)\n    return result", "as they were"),
        ("isinstance(value, dict) and ", "", "AttributeError"),
    ],
}
