"""The refusals that only a server makes."""

from blicket.errors import BlicketError


class Unauthorized(BlicketError):
    kind = "unauthorized"


class Forbidden(BlicketError):
    """The request is from another site, or names a path that is not served."""

    kind = "forbidden"


class NotFound(BlicketError):
    kind = "not_found"


class TooLarge(BlicketError):
    kind = "too_large"


class Stopped(BlicketError):
    """The job or the whole server was stopped during the work."""

    kind = "stopped"


class InternalError(BlicketError):
    """A fault of Blicket's own."""

    kind = "internal_error"


def unexpected(error: Exception) -> InternalError:
    return InternalError(f"Blicket failed with {type(error).__name__}. The server's terminal has the details.")
