"""Finds state that a block moves on by itself. A graph would freeze it, though two runs may well look alike."""

from __future__ import annotations

import pickle
import random
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._core.errors import Location
from .._graph import Graph, Value
from .control import CONTROL
from .needs import Recordable

Counter = tuple[dict[str, Any], str]  # a block's attributes, and the name of a number among them

_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_ROUNDS, _LEAST_REST = 4, 0.02  # seconds


class Drift:
    """What has moved since it was made: the global generators, and a block's own generators and numbers."""

    def __init__(self, block: Recordable) -> None:
        attributes = [(vars(member), name, value) for member in block._tree() for name, value in vars(member).items()]
        self._numbers = [(held, name, value) for held, name, value in attributes if type(value) in (int, float)]
        self._generators = [value for *_, value in attributes if type(value) in _GENERATORS]
        self._states = self._read_generators()

    def _read_generators(self) -> bytes:
        return pickle.dumps((random.getstate(), np.random.get_state(), self._generators))

    def has_drawn(self) -> bool:
        return self._read_generators() != self._states

    def counters(self) -> list[Counter]:
        changed = ((held, name) for held, name, before in self._numbers if repr(held.get(name)) != repr(before))
        return [(held, name) for held, name in changed if type(held.get(name)) in (int, float)]


def draws_by_itself(block: Recordable, run: Callable[[], object]) -> bool:
    """Whether the generators move in every run, and never in a rest as long. Otherwise another thread moves them."""
    for _ in range(_ROUNDS):
        drift, start = Drift(block), time.perf_counter()
        run()
        if not drift.has_drawn():
            return False
        drift = Drift(block)
        time.sleep(max(time.perf_counter() - start, _LEAST_REST))
        if drift.has_drawn():
            return False
    return True


def first_use(graph: Graph, counted: Mapping[Value, str]) -> tuple[str, Location | None] | None:
    """A counter's name, and the line at which an operator or a decision depends on it. Counting on is no use."""
    counted = dict(counted)
    for node in graph.nodes:
        name = next((counted[value] for value in node.operands() if value in counted), None)
        if name is not None and node.op == "arithmetic":
            counted[node.outputs[0]] = name
        elif node.op == CONTROL:
            for body in filter(None, node.attrs["bodies"]):
                if use := first_use(body.graph, counted):
                    return use
        elif name is not None:
            return name, node.origin.location if node.origin else None
    return None
