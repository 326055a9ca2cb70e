"""Turns a recorded graph into a fast Python function over torch tensors."""

from .native.shapes import Sizes
from .program import Program

__all__ = ["Program", "Sizes"]
