"""Text from outside, made harmless for a terminal or a log."""


def printable(text: str) -> str:
    """One line, with no escape sequences or other control characters."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)
