"""Exceptions whose messages are shown to users."""


class ShaTureError(Exception):
    """An error that the user can fix. The message is one sentence: the file, the cause and the remedy."""


class NoPersonError(ShaTureError):
    """A photo was decoded, but no person was detected in it."""


class WriteError(ShaTureError):
    """A file can't be written. A batch stops on this error, whereas it skips an item with invalid input."""
