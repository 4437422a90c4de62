"""Keeps foreign text harmless on a terminal and in a log."""


def printable(text: str) -> str:
    """Return `text` as one line, with controls and invisible characters spelled as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
