"""Scopes that control the automatic names of symbols and blocks."""

from ._core.naming import NameManager, Prefix

__all__ = ["NameManager", "Prefix"]
