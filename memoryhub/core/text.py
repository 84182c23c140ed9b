"""Small helpers for text that is shown to people or models."""


def shorten(text: str, length: int) -> str:
    """The text as one line of at most this length. An ellipsis shows where it was cut."""
    line = " ".join(text.split())
    if len(line) <= length:
        return line
    return line[: length - 1].rstrip() + "…"


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 fact" or "1,200 facts"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def printable(text: str) -> str:
    """The text with escapes in place of the characters that a terminal or a database would not take."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
