"""Puts a flat graph's statements in the order of its time steps, so that `loops.py` can see them repeat.

A file lists its nodes depth first from the outputs, which scatters the steps of an unrolled cell.
"""

from __future__ import annotations

import collections
from collections.abc import Hashable, Iterable, Mapping, Sequence

from .code import Layer, Step, Var

_FEWEST_STEPS = 3


def depth_first(heads: Iterable[Step], makers: Mapping[Var, Step], done: set[Step]) -> list[Step]:
    """Each statement after those that it reads. They are added to `done`, and those in it are left out."""
    order: list[Step] = []
    stack: list[tuple[Step | None, list[Step]]] = [(None, list(heads)[::-1])]
    while stack:
        step, pending = stack[-1]
        if not pending:
            stack.pop()
            if step is not None:
                order.append(step)
        elif (source := pending.pop()) not in done:
            done.add(source)
            stack.append((source, [makers[var] for var in source.reads if var in makers][::-1]))
    return order


def _ends_of_turns(steps: Sequence[Step], layer: Layer, makers: Mapping[Var, Step]) -> list[Step]:
    """If each use of the layer feeds the next: the statements that do the feeding, and their like in the last turn."""
    turn: dict[Step, int] = {}
    way: dict[Step, int] = {}  # equal for statements that come from the layer's latest use by the same operators
    ways: dict[Hashable, int] = {}
    feeders = []
    for step in steps:
        latest = max((makers[var] for var in step.reads if var in makers), key=turn.__getitem__, default=None)
        turn[step] = (turn[latest] if latest else 0) + (layer in step.layers)
        if layer in step.layers or latest is None:
            way[step] = -1
            if latest and turn[latest] and layer in step.layers:
                feeders.append(latest)
        else:
            position = next(at for at, var in enumerate(step.reads) if makers.get(var) is latest)
            slot = latest.targets.index(step.reads[position])
            way[step] = ways.setdefault((step.template, *step.layers, position, slot, way[latest]), len(ways))
    if len({turn[step] for step in feeders}) < _FEWEST_STEPS - 1:
        return []
    ends = {turn[step]: step for step in reversed(steps) if turn[step] and way[step] == way[feeders[0]]}
    return [ends[number] for number in sorted(ends)]


def _preamble(first: Step, second: Step, makers: Mapping[Var, Step], done: set[Step]) -> list[Step]:
    """What the first turn needs and the second has no counterpart of, such as the first states."""
    earlier = set(done)
    own = depth_first([first], makers, earlier)
    later = set(depth_first([second], makers, set(earlier)))
    paired, pending = set(), [(first, second)]
    while pending:
        ours, theirs = pending.pop()
        if theirs in later and ours not in paired and ours.template == theirs.template:
            paired.add(ours)
            pairs = zip(ours.reads, theirs.reads, strict=False)
            pending += [(makers[a], makers[b]) for a, b in pairs if a in makers and b in makers]
    return [step for step in own if step not in paired]


def in_time_order(steps: Sequence[Step]) -> list[Step]:
    makers = {target: step for step in steps for target in step.targets}
    uses = collections.Counter(layer for step in steps for layer in step.layers if layer.tensors)
    # A size is checked before anything can fail on it.
    order = [step for step in steps if not step.targets and makers.keys().isdisjoint(step.reads)]
    done = set(order)
    turns = (_ends_of_turns(steps, layer, makers) for layer, count in uses.items() if count >= _FEWEST_STEPS)
    places = {step: at for at, step in enumerate(steps)}
    for ends in sorted((ends for ends in turns if len(ends) > 1), key=lambda ends: places[ends[0]]):
        order += depth_first(_preamble(ends[0], ends[1], makers, done), makers, done)
        order += depth_first(ends, makers, done)
    return order + [step for step in steps if step not in done]
