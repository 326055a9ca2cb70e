"""Turns a recorded graph into a fast Python function over torch tensors."""

from .numbers import GuardFailure
from .program import Program

__all__ = ["GuardFailure", "Program"]
