"""Failures that a caller can act on. Their messages are shown as they are, so they hold no memory text."""


class HubError(Exception):
    status = 500


class Unauthenticated(HubError):
    status = 401


class Forbidden(HubError):
    status = 403


class NotFound(HubError):
    status = 404


class Conflict(HubError):
    status = 409


class TooLarge(HubError):
    status = 413


class Invalid(HubError):
    status = 422


class Throttled(HubError):
    status = 429


class CallerLeft(HubError):
    """Nobody reads this answer. The status is the one that nginx logs for such a call."""

    status = 499


class Unavailable(HubError):
    status = 503


class Recorded(HubError):
    """A refusal that has itself stored something. Unlike any other failure, it commits with a keyed reply."""


def is_disk_trouble(error: Exception) -> bool:
    return any(sign in str(error).lower() for sign in ("disk is full", "no space left", "disk i/o error"))


def database_trouble(error: Exception) -> Unavailable:
    """What to tell a caller when the database fails for a reason outside the request."""
    if is_disk_trouble(error):
        return Unavailable(
            "The database's disk is full or failing, so nothing was stored. Free some space and retry."
        )
    return Unavailable("The database is not available. Retry in a moment.")
