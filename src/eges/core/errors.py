"""The errors that users are meant to see."""


class EgesError(Exception):
    """A fault in the input or the set-up. The message names the cause and the mend."""


class RejectedError(EgesError):
    """The gate has refused a run's input or its result. Trying again would change nothing."""
