"""Gives each part of a flat graph a name and a Call, as if a block had run."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Iterator, Sequence

from .code import Call, Form, Layer, Step, Var
from .names import sequence_name, unique, usual_name
from .patterns import Part, callee_of, repeated_parts
from .unrolled import depth_first

_FEWEST_LISTED = 4
_LONGEST_HINT = 18


def _kind(part: Part) -> str:
    if part.is_chain:
        callees = (step.module.callee if step.module else callee_of(step) for step in part.steps)
        return sequence_name(callees)
    text = " ".join(step.template + callee_of(step) for step in part.steps)
    join = next(step.template for step in reversed(part.steps) if len(set(step.reads)) > 1)
    if "softmax" in text and "@" in text:
        return "Attention"
    if "torch.cat" in join:
        return "Branches"
    if "+" in join:
        return "ResidualBlock" if "Conv" in text else "FeedForward"
    return "SqueezeExcite" if "*" in join and "AdaptiveAvgPool" in text else "Block"


def _shortcut(part: Part) -> set[Step]:
    """The statements on the shorter way to a residual sum."""
    join = next((step for step in reversed(part.steps) if len(set(step.reads)) > 1), None)
    makers = {target: step for step in part.steps for target in step.targets}
    if join is None or join.template != "$0 + $1" or not all(var in makers for var in join.reads):
        return set()
    shorter, longer = sorted((set(depth_first([makers[var]], makers, set())) for var in join.reads), key=len)
    return shorter - longer if len(shorter) < len(longer) else set()


def _common_start(names: Sequence[str]) -> list[str]:
    columns = zip(*(name.split("_") for name in names), strict=False)
    return [column[0] for column in itertools.takewhile(lambda column: len(set(column)) == 1, columns)]


def _without(name: str, start: Sequence[str]) -> str:
    return "_".join(name.split("_")[len(start) :])


def _model_prefix(names: Sequence[str]) -> str:
    """What all the layers' names begin with, or most if it is long. They must stay distinct words without it."""
    starts = collections.Counter(name[: match.end()] for name in set(names) for match in re.finditer("_", name))
    for prefix in sorted(starts, key=len, reverse=True):
        rests = {name.removeprefix(prefix) for name in names}
        is_common = starts[prefix] == len(set(names)) or (3 * starts[prefix] > 2 * len(set(names)) and len(prefix) > 9)
        if is_common and len(rests) == len(set(names)) > 1 and all(rest[:1].isalpha() for rest in rests):
            return prefix
    return ""


def _short(hint: str) -> str:
    """A variable needs only the end of a node's name."""
    while len(hint) > _LONGEST_HINT and "_" in hint:
        hint = hint.partition("_")[2]
    return hint


def _deeper_first(steps: Sequence[Step]) -> None:
    """So that `x + f(x)` and `f(x) + x` are one pattern. Not within a cell, whose first step would then differ."""
    uses = collections.Counter(layer for step in steps for layer in step.layers if layer.tensors)
    depths: dict[Var, int] = {}
    in_a_cell: set[Var] = set()
    for step in steps:
        below = [depths.get(var, 0) for var in step.reads]
        counts = [uses[layer] for layer in step.layers if layer.tensors]
        is_repeated = max(counts) > 1 if counts else not in_a_cell.isdisjoint(step.reads)
        if is_repeated:
            in_a_cell.update(step.targets)
        elif step.template == "$0 + $1" and len(below) == 2 and below[0] < below[1]:
            step.operands = step.operands[::-1]
        depths.update(dict.fromkeys(step.targets, 1 + max(below, default=0)))


class _Structure:
    def __init__(self, call: Call, steps: Sequence[Step], owners: dict[Step, Part]) -> None:
        self._call, self._owners = call, owners
        layers = dict.fromkeys(layer for step in steps for layer in step.layers)
        names = [layer.name for layer in layers if layer.tensors and layer.name]
        self.prefix = _model_prefix(names)
        self._names: dict[Layer | Part, str] = {layer: layer.name.removeprefix(self.prefix) for layer in layers}
        self._weighted = [self._names[layer] for layer in layers if layer.tensors]
        self._local: dict[Layer | Part, str] = {}

    def items(self, steps: Sequence[Step], outer: Part | None) -> list[Step | Part]:
        """With each part directly inside `outer` in the place of its last statement."""
        items: list[Step | Part] = []
        for step in steps:
            part = self._owners.get(step)
            while part is not outer and part is not None and part.outer is not outer:
                part = part.outer
            if part is outer or part is None:
                items.append(step)
            elif step is part.steps[-1]:
                items.append(part)
        return items

    def _members(self, part: Part) -> list[Layer | Part]:
        items = self.items(part.steps, part)
        return list(dict.fromkeys(m for item in items for m in ([item] if isinstance(item, Part) else item.layers)))

    def name_parts(self) -> None:
        """A part is named by what its layers' names share, and they by the rest, if that is the same each time."""
        groups = collections.defaultdict(list)
        for part in dict.fromkeys(self._all_parts()):
            groups[part.shape].append(part)
        for parts in sorted(groups.values(), key=lambda parts: len(parts[0].steps)):
            endings, is_telling = set(), True
            for part in parts:
                named = [self._names[m] for m in self._members(part) if isinstance(m, Part) or m.tensors]
                start = _common_start(named)
                self._names[part] = "_".join(start) or named[0]
                endings.add(tuple(_without(name, start) for name in named))
                # Gluon's names only count the layers of a stage, and say nothing of its units.
                own = sum(bool(layer.tensors) for step in part.steps for layer in step.layers)
                if sum(name.split("_")[: len(start)] == start for name in self._weighted) > own:
                    is_telling = False
                    self._names[part] = named[0] if part.is_chain else self._names[part]
            ending = endings.pop()
            fits = (
                is_telling
                and not endings
                and len(set(ending)) == len(ending)
                and all(name[:1].isalpha() for name in ending)
            )
            for part in parts:
                part.is_named = is_telling or not re.search(r"_(conv|dense)\d+$", self._names[part])
                self._name_members(part, iter(ending) if fits and not part.is_chain else None)

    def _all_parts(self) -> Iterator[Part]:
        for part in self._owners.values():
            current: Part | None = part
            while current is not None:
                yield current
                current = current.outer

    def _name_members(self, part: Part, endings: Iterator[str] | None) -> None:
        def usual(member: Layer | Part) -> str:
            if isinstance(member, Layer):
                return usual_name(member.maker) if member.is_module else "weight"
            return usual_name(member.steps[0].layers[0].maker) if member.is_chain else _kind(member).lower()

        members = self._members(part)
        aside = _shortcut(part)
        shortcut = [
            m for m in members if (m.steps[0] in aside if isinstance(m, Part) else any(m in s.layers for s in aside))
        ]
        totals = collections.Counter(usual(member) for member in members if member not in shortcut)
        counts = collections.Counter[str]()
        for member in members:
            if endings and (isinstance(member, Part) or member.tensors):
                self._local[member] = next(endings)
            elif member in shortcut:
                self._local[member] = "shortcut" if member is shortcut[0] else f"shortcut_{usual(member)}"
            else:
                counts[name := usual(member)] += 1
                self._local[member] = f"{name}{counts[name]}" if totals[name] > 1 else name

    def place(self, items: Sequence[Step | Part], call: Call, paths: dict[Part, tuple[str, ...]]) -> list[Step]:
        steps = []
        names = self._names if call is self._call else self._local
        for item in items:
            if isinstance(item, Step):
                item.call = call
                call.paths.update((layer, (names[layer],)) for layer in item.layers)
                if len(item.targets) == 1 or not item.layers:
                    for target in item.targets:
                        target.hint = (
                            names[item.layers[0]] if callee_of(item) else target.hint.removeprefix(self.prefix)
                        )
                        target.hint = _short(target.hint)
                        if call is not self._call and not callee_of(item):
                            target.hint = "" if re.search(r"\d", target.hint) else target.hint
                steps.append(item)
            else:
                inner = Call(call, _kind(item), item.key, paths.get(item) or (names[item],))
                fed = [var for step in item.steps if step.layers for var in step.reads]
                inputs = sorted(_inputs(item), key=lambda var: var not in fed)
                inner.arguments = dict(zip(inputs, ["x", "other"], strict=False))
                steps += self.place(self.items(item.steps, item), inner, {})
        return steps

    def place_all(self, steps: Sequence[Step]) -> list[Step]:
        """Units that follow each other in a stage become a Sequential, and those that recur evenly a list."""
        items = self.items(steps, None)
        placed: list[Step] = []
        paths = self._lists(items)
        for stage, run in itertools.groupby(self._stages(items, paths), lambda pair: pair[0]):
            members = [item for _, item in run]
            parts = [item for item in members if isinstance(item, Part)]
            if stage is None or len(parts) < 2:
                placed += self.place(members, self._call, paths)
                continue
            name = "_".join(_common_start([self._names[part] for part in parts]))
            sequence = Call(self._call, "Stage", ("stage", parts[0].key), (name,), Form.SEQUENCE)
            placed += self.place(parts, sequence, {part: (str(at),) for at, part in enumerate(parts)})
        return placed

    def _stages(
        self, items: Sequence[Step | Part], listed: dict[Part, tuple[str, ...]]
    ) -> Iterator[tuple[int | None, Step | Part]]:
        stage, last = 0, None
        reads = collections.Counter(var for item in items for var in _inputs(item))
        for item in items:
            if isinstance(item, Step) or (item.is_chain and item.is_named) or item in listed or len(_inputs(item)) != 1:
                last = None
                yield None, item
                continue
            follows = last is not None and _inputs(item) == last.steps[-1].targets and reads[_inputs(item)[0]] == 1
            if not (last and follows and _common_start([self._names[last], self._names[item]])):
                stage += 1
            last = item
            yield stage, item

    def _lists(self, items: Sequence[Step | Part]) -> dict[Part, tuple[str, ...]]:
        places = collections.defaultdict(list)
        for at, item in enumerate(items):
            if isinstance(item, Part) and not item.is_chain:
                places[item.shape].append((at, item))
        even = [
            found
            for found in places.values()
            if len(found) >= _FEWEST_LISTED and len({b[0] - a[0] for a, b in itertools.pairwise(found)}) == 1
        ]
        # Only blocks that take a mask or the like cannot be a Sequential.
        spans = {(len(found), found[1][0] - found[0][0]) for found in even if len(_inputs(found[0][1])) > 1}
        paths: dict[Part, tuple[str, ...]] = {}
        for found in even:
            if (len(found), found[1][0] - found[0][0]) in spans:
                name = re.sub(r"(?<=.)([A-Z])", r"_\1", _kind(found[0][1])).lower()
                name = unique(name, {path[0] for path in paths.values()})
                paths.update({part: (name, str(at)) for at, (_, part) in enumerate(found)})
        return paths


def _inputs(item: Step | Part) -> list[Var]:
    steps = [item] if isinstance(item, Step) else item.steps
    made = {target for step in steps for target in step.targets}
    return list(dict.fromkeys(var for step in steps for var in step.reads if var not in made))


def structured(call: Call, steps: Sequence[Step], needed: set[Var]) -> list[Step]:
    """A flat graph's statements, in calls of their own within `call`."""
    _deeper_first(steps)
    structure = _Structure(call, steps, repeated_parts(steps, needed))
    structure.name_parts()
    return structure.place_all(steps)
