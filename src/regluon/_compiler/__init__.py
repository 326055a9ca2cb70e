"""Turns a recorded graph into a fast Python function over torch tensors."""

from .program import Program

__all__ = ["Program"]
