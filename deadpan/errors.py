"""The exceptions that are the user's to fix."""


class DeadpanError(Exception):
    """Bad input or settings. The message says what, where and what to do next."""


class Unconfirmed(DeadpanError):
    """Probably a slip, so nothing was done. The user may insist."""
