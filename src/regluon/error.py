"""Error classes."""

from .base import MXNetError, register_error

__all__ = ["MXNetError", "InternalError", "register", "register_error"]

register = register_error


@register_error
class InternalError(MXNetError):
    """A fault of the framework's rather than of its caller's."""
