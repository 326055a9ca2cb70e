"""A region's nodes as a forward code, and as a backward code for each set of outputs that gets gradients."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

from ..._graph import Graph, Node, Value, values_in
from ..._ops.registry import OPERATORS, Attrs
from . import arrangement, boxes, elementwise, products, recurrence, reductions, windows  # noqa: F401  (the table)
from .code import Code
from .fusion import needed_steps
from .narrowing import Narrowing
from .shapes import Formula, Formulas, Sizes
from .table import LOWERINGS, Site
from .terms import Builder, Slot, Step, Term


class Plan:
    def __init__(self, graph: Graph, wanted: Sequence[bool], examples: Sequence[Sizes]) -> None:
        """`wanted` says which of the graph's input arrays want a gradient."""
        self._formulas = formulas = Formulas(list(examples))
        self._builder = b = Builder(formulas)
        self._narrowing = Narrowing(graph, formulas)
        arrays = [value for value in graph.inputs if value.shape is not None]
        for value in [*arrays, *(value for node in graph.nodes for value in node.outputs)]:
            formulas.shape_at(value.place)  # first, so that they stand for whatever equals them
        self._inputs = [Term(b, Slot(self._shape(value)), wants) for value, wants in zip(arrays, wanted, strict=True)]
        terms = dict(zip(arrays, self._inputs, strict=True))
        statistics: list[tuple[Node, Term, Term]] = []
        users = graph.users()
        for node in graph.nodes:
            site = Site(
                b, node, self._attrs(node), list(map(self._shape, node.outputs)), users[node.outputs[0]], statistics
            )
            terms.update(zip(node.outputs, self._lower(site, terms), strict=True))
        given = [term.slot for term in self._inputs]
        self._outputs = self._distinct([terms[value] for value in graph.outputs], given)
        self.norms = [node for node, _, _ in statistics]  # each adds its mean and variance to the results
        self.learning = [term.learns for term in self._outputs]
        results = [term.slot for term in self._outputs] + [term.slot for _, *pair in statistics for term in pair]
        steps, heads, grads, self.reached = self._pull_back(self.learning)
        read = {slot for step in needed_steps(steps, grads) for slot in step.inputs}
        saved = {slot for slot in (*given, *(slot for step in b.steps for slot in step.outputs)) if slot in read}
        self.forward = Code(b.steps, given, results, formulas, saved)
        self._lock = threading.Lock()
        self._backwards = {tuple(self.learning): (Code(steps, heads, grads, formulas, (), self.forward), self.reached)}
        self.forward.expect(formulas.conditions)
        formulas.is_settled = True

    def _shape(self, value: Value) -> Formula:
        return self._narrowing.shape_of(value)

    def _attrs(self, node: Node) -> Attrs:
        def formula(attribute: Any) -> object:
            if type(attribute) is Value:
                return self._formulas.number_at(attribute.place)
            if any(values_in(attribute)):
                return self._formulas.derive(lambda *items: items, *map(formula, attribute))
            return attribute

        return OPERATORS[node.op].complete({name: formula(attribute) for name, attribute in node.attrs.items()})

    def _lower(self, site: Site, terms: dict[Value, Term]) -> Sequence[Term]:
        node = site.node
        if self._narrowing.is_done(node):
            return [terms[node.inputs[0]].reshape(site.shape)]
        inputs = [value and self._narrowing.operand(node, at, terms[value]) for at, value in enumerate(node.inputs)]
        if not node.reaches:
            inputs = [term and term.constant() for term in inputs]
        results = LOWERINGS[node.op].lower(site, *inputs)
        results = [results] if isinstance(results, Term) else results
        for term, shape in zip(results, site.shapes, strict=True):
            self._formulas.equate(term.shape, shape)
        return results

    @staticmethod
    def _distinct(terms: Sequence[Term], others: Sequence[Slot]) -> list[Term]:
        """Each result needs a slot of its own, to go to memory of its own."""
        taken, found = set(others), []
        for term in terms:
            found.append(term.copy() if term.slot in taken else term)
            taken.add(term.slot)
        return found

    def _pull_back(self, present: Sequence[bool]) -> tuple[list[Step], list[Slot], list[Slot], list[bool]]:
        """The steps, the slots of the heads' gradients and of the inputs', and which inputs have one."""
        b = self._builder
        tape, made = b.tape, [slot for step in b.steps for slot in step.outputs]
        with b.apart() as steps:
            heads = [(term, Term(b, Slot(term.shape))) for term, has in zip(self._outputs, present, strict=True) if has]
            found = b.gradients(tape, heads)
            given = [grad.slot for _, grad in heads]
            grads = self._distinct([found[term] for term in self._inputs if term in found], [*given, *made])
        return steps, given, [grad.slot for grad in grads], [term in found for term in self._inputs]

    def backward(self, present: tuple[bool, ...]) -> tuple[Code, list[bool]]:
        """The code for gradients of just these outputs, and which inputs it gives one."""
        if present not in self._backwards:
            with self._lock:
                steps, heads, grads, reached = self._pull_back(present)
                self._backwards[present] = Code(steps, heads, grads, self._formulas, (), self.forward), reached
        return self._backwards[present]
