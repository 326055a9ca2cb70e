"""Graphs of MXNet operators: what a Symbol is made of, and what the recorder builds. No torch here."""

from .graph import VARIABLE, Graph, Node, Origin, Value, substituted, upstream, values_in

__all__ = ["VARIABLE", "Graph", "Node", "Origin", "Value", "substituted", "upstream", "values_in"]
