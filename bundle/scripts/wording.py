"""Helps to write the sentences that users read."""


def counted(number: int, singular: str, plural: str | None = None) -> str:
    """A number with the right form of its words: "1 photo", "2 photos", "1 photo has", "2 photos have"."""
    return f"{number} {singular if number == 1 else plural or singular + 's'}"
