"""The canonical form: operators are said in a few dozen primitives, and the backward pass is built from the same."""

from __future__ import annotations

import contextlib
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .shapes import Formula, Formulas

Number = float | Formula
Shape = tuple[int, ...]
NO_EXIT = (-math.inf, math.inf, 1.0)  # a layer's first numbers: clip between two, then scale what is negative
SCALE, SHIFT, RESIDUAL = 3, 4, 5  # among a layer's inputs, after the data, the weight and the bias


@dataclass(eq=False, slots=True)
class Slot:
    """An array that one step makes and others read."""

    shape: Formula


@dataclass(eq=False, slots=True)
class Step:
    """One use of a kernel of machine.c, or of an operation of elementwise.c."""

    kernel: str
    inputs: list[Slot | None]
    outputs: list[Slot]
    settings: Sequence[int] = ()
    numbers: list[Any] = field(default_factory=list)  # a formula may stand for several
    is_elementwise: bool = False


class Part(NamedTuple):
    """A gradient that is zero outside a slice."""

    grad: Term
    bounds: Any


class Product(NamedTuple):
    """The gradient `left.T @ right`. Those of one weight, as over the steps of a cell, become one product."""

    left: Term
    right: Term


Pullback = Callable[["Term"], "Term | Part | Product"]


class Term:
    """A slot as lowering sees it. One that `learns` wants a gradient."""

    __slots__ = ("builder", "slot", "learns")

    def __init__(self, builder: Builder, slot: Slot, learns: bool = False) -> None:
        self.builder, self.slot, self.learns = builder, slot, learns

    @property
    def shape(self) -> Formula:
        return self.slot.shape

    @property
    def rank(self) -> int:
        return self.slot.shape.rank

    def apply(self, operation: str, *others: Term, k: Number = 0.0, m: Number = 0.0) -> Term:
        """An elementwise operation, with broadcasting. It has no gradient until it is given one."""
        b, shape = self.builder, self.shape
        for other in others:
            if other.shape.first is not shape.first:
                shape = b.derive(_broadcast, shape, other.shape)
        b.steps.append(Step(operation, [x.slot for x in (self, *others)], [Slot(shape)], (), [k, m], True))
        return Term(b, b.steps[-1].outputs[0])

    def pulls(self, *pairs: tuple[Term | None, Pullback]) -> Term:
        """Say how the gradient of this new term becomes that of each term that it was made from."""
        wanted = [(source, pullback) for source, pullback in pairs if source is not None and source.learns]
        if wanted:
            self.learns = True
            self.builder.tape.append((self, wanted))
        return self

    def constant(self) -> Term:
        """The same values, through which no gradient passes."""
        return Term(self.builder, self.slot)

    def __add__(self, other: Term | Number) -> Term:
        if isinstance(other, Term):
            return self.apply("add", other).pulls((self, lambda g: g), (other, lambda g: g))
        return self.apply("plus", k=other).pulls((self, lambda g: g))

    def __sub__(self, other: Term | Number) -> Term:
        if isinstance(other, Term):
            return self.apply("sub", other).pulls((self, lambda g: g), (other, operator.neg))
        return self + self.builder.derive(operator.neg, other)

    def __rsub__(self, number: Number) -> Term:
        return self.apply("from", k=number).pulls((self, operator.neg))

    def __mul__(self, other: Term | Number) -> Term:
        if isinstance(other, Term):
            return self.apply("mul", other).pulls((self, lambda g: g * other), (other, lambda g: g * self))
        return self.apply("times", k=other).pulls((self, lambda g: g * other))

    def __truediv__(self, other: Term | Number) -> Term:
        if isinstance(other, Term):
            quotient = self.apply("div", other)
            return quotient.pulls((self, lambda g: g / other), (other, lambda g: -g * (self / other / other)))
        return self.apply("over", k=other).pulls((self, lambda g: g / other))

    def __rtruediv__(self, number: Number) -> Term:
        return self.apply("into", k=number).pulls((self, lambda g: -g * (number / self / self)))

    def __neg__(self) -> Term:
        return self * -1.0

    def mul_add(self, factor: Term, addend: Term) -> Term:
        pairs = (self, lambda g: g * factor), (factor, lambda g: g * self), (addend, lambda g: g)
        return self.apply("mul_add", factor, addend).pulls(*pairs)

    # Views, and sums.

    def reshape(self, shape: Formula) -> Term:
        if self.builder.formulas.same(self.shape, shape):
            return self
        return self.builder.emit("reshape", [self], shape).pulls((self, lambda g: g.reshape(self.shape)))

    def reshaped(self, rule: Callable[..., Shape], *arguments: object) -> Term:
        """To `rule(shape, *arguments)`."""
        return self.reshape(self.builder.derive(rule, self.shape, *arguments))

    def permute(self, *axes: int) -> Term:
        if axes == tuple(range(self.rank)):
            return self
        shape = self.builder.derive(lambda shape, axes: tuple(shape[axis] for axis in axes), self.shape, axes)
        turned = self.builder.emit("permute", [self], shape, settings=axes)
        return turned.pulls((self, lambda g: g.permute(*map(axes.index, range(self.rank)))))

    def move(self, source: int, destination: int) -> Term:
        axes = list(range(self.rank))
        axes.insert(destination % self.rank, axes.pop(source))
        return self.permute(*axes)

    @property
    def transposed(self) -> Term:
        return self.move(-1, -2)

    def broadcast(self, shape: Formula) -> Term:
        if self.builder.formulas.same(self.shape, shape):
            return self
        return self.builder.emit("broadcast", [self], shape).pulls((self, lambda g: g))

    def slice(self, shape: Formula, bounds: Any) -> Term:
        """`bounds` has the start on each axis, and then the step on each."""
        return self.builder.emit("slice", [self], shape, numbers=[bounds]).pulls((self, lambda g: Part(g, bounds)))

    def sum_to(self, shape: Formula) -> Term:
        """Over the axes along which `shape` broadcasts to its own."""
        if self.builder.formulas.same(self.shape, shape):
            return self
        return self.builder.emit("reduce", [self], shape, settings=[0]).pulls((self, lambda g: g.broadcast(self.shape)))

    def copy(self) -> Term:
        return self.builder.emit("copy", [self], self.shape).pulls((self, lambda g: g))


def _broadcast(a: Shape, b: Shape) -> Shape:
    a, b = (1,) * (len(b) - len(a)) + a, (1,) * (len(a) - len(b)) + b
    return tuple(map(max, a, b))


def _joined(axis: int, *shapes: Shape) -> Shape:
    return (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])


def bounds_along(rank: int, axis: int, start: int) -> Shape:
    return (*[0] * axis, start, *[0] * (rank - axis - 1), *[1] * rank)


class Builder:
    def __init__(self, formulas: Formulas) -> None:
        self.formulas, self.derive = formulas, formulas.derive
        self.steps: list[Step] = []
        self.tape: list[tuple[Term, list[tuple[Term, Pullback]]]] = []

    def emit(
        self,
        kernel: str,
        inputs: Sequence[Term | None],
        shape: Formula,
        settings: Sequence[int] = (),
        numbers: Sequence[Any] = (),
    ) -> Term:
        return self.emit_several(kernel, inputs, [shape], settings, numbers)[0]

    def emit_several(
        self,
        kernel: str,
        inputs: Sequence[Term | None],
        shapes: Sequence[Formula],
        settings: Sequence[int] = (),
        numbers: Sequence[Any] = (),
    ) -> list[Term]:
        step = Step(
            kernel, [None if x is None else x.slot for x in inputs], list(map(Slot, shapes)), settings, list(numbers)
        )
        self.steps.append(step)
        return [Term(self, slot) for slot in step.outputs]

    def product(self, left: Term, right: Term, shape: Formula, bias: Term | None = None) -> Term:
        """Of two matrices or two batches of them, in any `shape` of the right size. It has no gradient yet."""
        return self.emit("product", [left, right, bias, None, None, None], shape, numbers=NO_EXIT)

    def join(self, parts: Sequence[Term], axis: int) -> Term:
        whole = self.emit("join", parts, self.derive(_joined, axis, *(part.shape for part in parts)), [axis])
        pairs: list[tuple[Term, Pullback]] = []
        start: Any = 0
        if any(part.learns for part in parts):
            for part in parts:
                bounds = self.derive(bounds_along, whole.rank, axis, start)
                pairs.append((part, operator.methodcaller("slice", part.shape, bounds)))
                start = self.derive(lambda start, shape, axis: start + shape[axis], start, part.shape, axis)
        return whole.pulls(*pairs)

    def scatter(self, parts: Sequence[Part], shape: Formula) -> Term:
        return self.emit("scatter", [part.grad for part in parts], shape, numbers=[part.bounds for part in parts])

    # The backward pass.

    @contextlib.contextmanager
    def apart(self) -> Iterator[list[Step]]:
        """Collects the steps that are made meanwhile in a list of their own, and tapes none."""
        outer = self.steps, self.tape
        self.steps, self.tape = [], []
        try:
            yield self.steps
        finally:
            self.steps, self.tape = outer

    def gradients(
        self, tape: Sequence[tuple[Term, list[tuple[Term, Pullback]]]], heads: Sequence[tuple[Term, Term]]
    ) -> Mapping[Term, Term]:
        """The gradient of each term that the heads' gradients reach. Each is summed as soon as it is complete."""
        awaited = Counter([source for _, pairs in tape for source, _ in pairs] + [head for head, _ in heads])
        shares: dict[Term, list[Term | Part | Product]] = {}
        found: dict[Term, Term] = {}

        def deliver(term: Term, share: Term | Part | Product | None) -> None:
            if share is not None:
                shares.setdefault(term, []).append(share.sum_to(term.shape) if isinstance(share, Term) else share)
            awaited[term] -= 1
            if not awaited[term] and term in shares:
                found[term] = self._total(shares.pop(term), term.shape)

        for head, grad in heads:
            deliver(head, grad)
        for result, pairs in reversed(tape):
            for source, pullback in pairs:
                deliver(source, pullback(found[result]) if result in found else None)
        return found

    def _total(self, shares: Sequence[Term | Part | Product], shape: Formula) -> Term:
        terms = [share for share in shares if isinstance(share, Term)]
        if parts := [share for share in shares if isinstance(share, Part)]:
            terms.append(self.scatter(parts, shape))
        if products := [share for share in shares if isinstance(share, Product)]:
            left, right = (
                sides[0] if len(sides) == 1 else self.join(sides, 0) for sides in zip(*products, strict=True)
            )
            terms.append(self.product(left.transposed, right, shape))
        total = sum(terms[1:], terms[0])
        self.formulas.equate(total.shape, shape)
        return total
