"""The error that users are meant to read."""


class InputError(ValueError):
    """A file, array or setting cannot be used. The message names the cause and what to do."""


def describe(error: BaseException) -> str:
    """One line for a person: commands and widgets show this in place of a traceback."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs or use a smaller image."
    return f"{type(error).__name__}: {error}".splitlines()[0]
