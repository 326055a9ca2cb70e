"""How the shapes of an operator's inputs and outputs depend on each other, for when some sizes are still open.

A rule states equations, so it serves in every direction. It concludes only what must hold. Once all inputs' shapes
are known the kernel speaks instead, and so no rule has to check what the kernel checks.
"""

from . import arranging, combining, images, layers, matrices
from .sizes import Pattern
from .table import has_rule, is_broadcast, relate

__all__ = ["Pattern", "arranging", "combining", "has_rule", "images", "is_broadcast", "layers", "matrices", "relate"]
