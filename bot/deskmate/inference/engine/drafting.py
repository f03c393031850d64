"""Guesses the next tokens from the passage, since answers mostly copy it. The model checks them all in one step."""

from collections.abc import Sequence

_LONGEST_MATCH = 4


def drafted(source: Sequence[int], written: Sequence[int]) -> tuple[int, Sequence[int]]:
    """The length of the longest end of what is written that the source has too, and what follows it there."""
    best, follows = 0, len(source)
    for end, token in enumerate(source[:-1]):
        if token == written[-1]:
            most, length = min(end + 1, len(written), _LONGEST_MATCH * 4), 1
            while length < most and source[end - length] == written[-1 - length]:
                length += 1
            if length > best:
                best, follows = length, end + 1
    return min(best, _LONGEST_MATCH), source[follows:]
