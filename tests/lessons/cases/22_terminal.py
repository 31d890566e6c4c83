GOES_LIVE = False
MISTAKES = {
    "def status(text, width):": [
        ('visible(" ".join(text.split()))', "visible(text)", "become one space"),
        ('visible(" ".join(text.split()))', '" ".join(text.split())', "Spell out"),
        ("<= width:", "< width:", "just fits"),
        ("> width - 1:", "> width:", "dots take a column"),
        ("if cell_len(line)", "if len(line)", "Count columns"),
    ],
}
