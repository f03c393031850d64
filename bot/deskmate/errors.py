"""The one kind of error that is shown to people as it is."""


class DeskmateError(Exception):
    """Something that the user can fix. The message names the cause and the fix."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to stand inside one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(". ")
