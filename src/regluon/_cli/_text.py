"""Text for the terminal."""


def harmless(text: str) -> str:
    """With escapes for control characters, so that a name from a file cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
