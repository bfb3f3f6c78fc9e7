"""The errors that users are meant to see."""


class EgesError(Exception):
    """A fault in the input or the set-up. The message names the cause and the mend."""


class UnreadableError(EgesError):
    """One input file cannot be read as the config describes it."""

    def __init__(self, location: str, message: str) -> None:
        super().__init__(message)
        self.location = location


class RejectedError(EgesError):
    """The gate has refused a run's input or its result. Trying again would change nothing."""
