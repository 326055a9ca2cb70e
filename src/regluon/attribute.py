"""The scope that attaches attributes to symbols."""

from ._core.naming import AttrScope

__all__ = ["AttrScope"]
