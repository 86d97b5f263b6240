"""What it takes to read a JSON body, which is known before any of it is parsed."""


def parsing_memory(body_bytes: int) -> int:
    """The most memory that reading a body of this size takes, as it does for rows of one-digit cells."""
    return 24 * body_bytes
