"""Users' text as a plot or a terminal can show it."""


def printable(text: str) -> str:
    """With escapes such as \\x07 for control characters, which no SVG may hold."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)
