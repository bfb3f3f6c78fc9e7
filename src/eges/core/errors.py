"""The one error that users are meant to see."""


class EgesError(Exception):
    """A fault in the input or the set-up. The message names the cause and the mend."""
