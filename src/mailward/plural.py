"""Numbers of things, in words."""


def counted(number: int, noun: str) -> str:
    """As in "1 message" and "1,200 messages"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
