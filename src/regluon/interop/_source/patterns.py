"""Finds the blocks that a flat graph was built from.

A candidate is all that lies between a join, such as a residual sum, and the nearest statement that every path to it
passes through. So is a convolution with its normalization. Candidates that repeat become classes.
"""

from __future__ import annotations

import collections
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from .code import Layer, Operand, Step, Var, outline
from .names import innermost
from .nesting import CALL
from .unrolled import depth_first

_FEWEST_CHAINS = 8  # fewer are as short, and plainer, written out


@dataclass(eq=False)
class Part:
    """One occurrence of a pattern."""

    steps: list[Step]  # in an order that all occurrences share
    is_chain: bool
    shape: Hashable = None
    is_named: bool = True  # its layers' names say more than their number
    outer: Part | None = None

    @property
    def key(self) -> Hashable:
        """The same in the recordings of both modes."""
        return tuple(layer for step in self.steps for layer in step.layers if layer.tensors), len(self.steps)


def callee_of(step: Step) -> str:
    return innermost(step.layers[0].maker).callee if step.layers and step.template == CALL else ""


class _Flow:
    def __init__(self, steps: Sequence[Step], needed: set[Var]) -> None:
        """`needed` are the variables that are read after these steps."""
        self.steps, self._needed = steps, needed
        self.makers = {target: step for step in steps for target in step.targets}
        self.readers: dict[Var, list[Step]] = collections.defaultdict(list)
        self._uses = collections.Counter(layer for step in steps for layer in step.layers if layer.tensors)
        # Masks and the like reach every block from the side, so only what has passed through a layer counts.
        self._sources: dict[Step, list[Step]] = {}
        self._dominators: dict[Step, tuple[Step | None, int]] = {}
        for step in steps:
            for var in dict.fromkeys(step.reads):
                self.readers[var].append(step)
            sources = [self.makers[var] for var in step.reads if self.makers.get(var) in self._sources]
            if sources or (step.reads and any(layer.tensors for layer in step.layers)):
                self._sources[step] = list(dict.fromkeys(sources))
                above = self._common(sources)
                self._dominators[step] = above, (self._dominators[above][1] + 1 if above else 0)

    def _common(self, steps: Sequence[Step]) -> Step | None:
        found: set[Step | None] = set(steps)
        while len(found) > 1 and None not in found:
            deepest = max(filter(None, found), key=lambda step: self._dominators[step][1])
            found = found - {deepest} | {self._dominators[deepest][0]}
        return found.pop() if len(found) == 1 else None

    def follower(self, step: Step) -> Step | None:
        """The one statement that reads its result, if that reads nothing else."""
        readers = self.readers[step.targets[0]] if len(step.targets) == 1 else []
        is_private = len(readers) == 1 and step.targets[0] not in self._needed
        return readers[0] if is_private and len(readers[0].reads) == 1 == len(readers[0].targets) else None

    def _is_private(self, step: Step, inside: set[Step]) -> bool:
        return all(var not in self._needed and inside.issuperset(self.readers[var]) for var in step.targets)

    def _part(self, last: Step, inside: set[Step], is_chain: bool) -> Part | None:
        if not all(self._is_private(step, inside) for step in inside - {last}) or len(last.targets) != 1:
            return None
        own = {var: step for step in inside for var in step.targets}
        steps = depth_first([last], own, set())
        layers = [layer for step in steps for layer in step.layers if layer.tensors]
        if not layers or any(self._uses[layer] > 1 for layer in layers):
            return None
        numbers: dict[Var, int] = {}

        def describe(leaf: Operand) -> Hashable:
            if isinstance(leaf, Layer):
                return innermost(leaf.maker).callee
            return numbers.setdefault(leaf, len(numbers)) if isinstance(leaf, Var) else None

        shape = [(outline(step, describe), *map(describe, step.targets)) for step in steps]
        return Part(steps, is_chain, tuple(shape))

    def _region(self, join: Step) -> Part | None:
        start = self._dominators[join][0]
        inside, pending = {join}, [join]
        while pending:
            for source in self._sources[pending.pop()]:
                if source is not start and source not in inside:
                    inside.add(source)
                    pending.append(source)
        for step in reversed(self.steps[: self.steps.index(join)]):
            if step not in self._sources and step.targets and self._is_private(step, inside):
                inside.add(step)
        if (after := self.follower(join)) and (_is_activation(after) or callee_of(after) == "nn.LayerNorm"):
            inside.add(join := after)
        return self._part(join, inside, False)

    def _chain(self, first: Step) -> Part | None:
        norm = self.follower(first)
        if norm is None or "Norm" not in callee_of(norm):
            return None
        after = self.follower(norm)
        steps = [first, norm, after] if after and _is_activation(after) else [first, norm]
        return self._part(steps[-1], set(steps), True)

    def candidates(self) -> Iterator[Part | None]:
        for step, sources in self._sources.items():
            if len(sources) > 1 and self._dominators[step][0] is not None:
                yield self._region(step)
            elif "Conv" in callee_of(step) or "Linear" in callee_of(step):
                yield self._chain(step)


def _is_activation(step: Step) -> bool:
    callee = step.module.callee if step.module else callee_of(step)
    return bool(re.search("LU|Sigmoid|Tanh|Softplus", callee))


def repeated_parts(steps: Sequence[Step], needed: set[Var]) -> dict[Step, Part]:
    """The innermost part of each statement. Large patterns come first, and small ones if they still repeat."""
    groups = collections.defaultdict(list)
    for part in filter(None, _Flow(steps, needed).candidates()):
        groups[part.shape].append(part)
    owners: dict[Step, Part] = {}
    for parts in sorted(groups.values(), key=lambda parts: (parts[0].is_chain, -len(parts[0].steps))):
        fitting, sites, claimed = [], set(), set[Step]()
        for part in parts:
            outer = owners.get(part.steps[0])
            if claimed.isdisjoint(part.steps) and all(owners.get(step) is outer for step in part.steps):
                fitting.append((part, outer))
                claimed.update(part.steps)
                sites.add((outer.shape, outer.steps.index(part.steps[0])) if outer else (None, id(part)))
        is_chain = parts[0].is_chain
        # Once one kind of chain has a class, its kin read better with one too.
        enough = 2 if not is_chain or any(part.is_chain for part in owners.values()) else _FEWEST_CHAINS
        if len(sites) >= enough and (is_chain or len(parts[0].steps) * (len(sites) - 1) >= 5):
            for part, outer in fitting:
                part.outer = outer
                owners.update(dict.fromkeys(part.steps, part))
    return owners
