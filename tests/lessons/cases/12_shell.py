GOES_LIVE = False
MISTAKES = {
    "def redact": [
        ('f"[{name}]")', 'f"[{name}]", 1)', "every copy"),
        ("matches(name, SECRET_PATTERNS) and ", "", "Only secrets"),
        (" and len(value) >= 8", "", "short values"),
        ("-len(item[1])", "0", "longer secret"),
        ("matches(name, SECRET_PATTERNS)", '"KEY" in name', "every secret"),
    ],
}
