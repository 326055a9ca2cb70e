"""Lets `pickle.load` read what MXNet pickled. docs/formats.md says what loads.

A pickle names a class by MXNet's path, which the alias resolves, and holds the attributes of MXNet's object. Most of
those are regluon's too. Each module here translates the rest, for one family of classes.
"""

from . import arrays, blocks, data, parameters, training
from .translation import install

__all__ = ["install"]
