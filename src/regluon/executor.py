"""Executor: a Symbol bound to arrays. Make one with `Symbol.bind` or `Symbol.simple_bind`."""

from .symbol._executor import Executor

__all__ = ["Executor"]
