"""Make what another program prints safe to pass on to a terminal."""


def printable(text: str) -> str:
    "`text` with no control characters but newlines and tabs."
    return "".join(c for c in text if c.isprintable() or c in "\n\t")
