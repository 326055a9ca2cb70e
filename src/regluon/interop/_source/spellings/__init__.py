"""The rows of the table of spellings, by family."""

from ...._graph import Node
from . import axes, boxes, creation, elementwise, indexing, layers, reduction, windows
from .recurrent import whole_call

__all__ = ["axes", "boxes", "creation", "elementwise", "indexing", "layers", "reduction", "whole_call", "windows"]

_TITLES = {"function": "autograd.Function", "torch_module": "a torch module", "assign": "a write in place"}
_TITLES |= dict.fromkeys(("setitem", "setitem_scalar"), "a write into a part")


def title_of(node: Node) -> str:
    """An operator as its user knows it."""
    if node.op == "Custom":
        return f"Custom ({node.attrs['op_type']!r})"
    return _TITLES.get(node.op, node.op)
