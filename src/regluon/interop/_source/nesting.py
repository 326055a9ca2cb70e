"""Gathers a draft's statements into the methods of modules, by the calls that they ran in."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from .code import (
    LIKE,
    Call,
    Code,
    Form,
    Function,
    Layer,
    Member,
    Operand,
    Path,
    Role,
    Several,
    Step,
    Unit,
    Var,
    leaves,
    outline,
    signature,
    substitute,
)
from .names import ATTRIBUTES, identifier, unique, usual_name

CALL = "$0($1)"


def pruned(steps: Sequence[Step]) -> list[Step]:
    """Those that the statements without a result need. The calls of one kind of block all keep the same results."""
    makers = {target: step for step in steps for target in step.targets}
    live: set[Step] = set()

    def keep(pending: list[Step]) -> None:
        while pending:
            if (step := pending.pop()) not in live:
                live.add(step)
                pending += [makers[var] for var in step.reads if var in makers]

    keep([step for step in steps if not step.targets])
    siblings = collections.defaultdict(list)
    for call in {call for step in live if step.call for call in step.call.lineage()}:
        siblings[call.kind, len(call.results)].append(call.results)
    for results in siblings.values():
        for column in zip(*results, strict=True):
            made = [makers[var] for var in column if var in makers]
            if not live.isdisjoint(made):
                keep(made)
    return [step for step in steps if step in live]


def _is_one_layer(step: Step) -> bool:
    """Whether the statement could be an entry of nn.Sequential."""
    if len(step.targets) != 1 or len(step.reads) != 1:
        return False
    return step.template == CALL or (step.module is not None and len(step.reads) == 1 and not step.layers)


def _outermost_layer(step: Step) -> Call | None:
    return next((call for call in step.call.lineage() if call.form is Form.LAYER), None) if step.call else None


def dissolve_layers(steps: Sequence[Step], made: dict[Hashable, Layer]) -> None:
    """A built-in layer gets no class. Its statements go to its caller, which names the torch layer after it."""
    sizes = collections.Counter(call for step in steps if step.call for call in step.call.lineage())
    for step in steps:
        # A block of the user's may be just one of torch's activations.
        if step.call and step.call.parent and sizes[step.call] == 1 and step.module and _is_one_layer(step):
            step.call.form = Form.LAYER if step.call.form is Form.BLOCK else step.call.form
    for call, run in itertools.groupby(steps, _outermost_layer):
        if call is None or call.parent is None:
            continue
        own = list(run)
        is_chain = all(step.reads == last.targets for last, step in itertools.pairwise(own))
        if call.parent.form is Form.SEQUENCE and not (is_chain and all(map(_is_one_layer, own))):
            call.form = Form.BLOCK
            for step in own:
                step.call = call
            continue
        first = own[0]
        if len(own) == 1 and first.module and _is_one_layer(first):
            layer = made.setdefault((call.key, first.module), Layer(first.module, ""))
            first.template, first.operands, first.module = CALL, [layer, *first.reads], None
        layers = list(dict.fromkeys(layer for step in own for layer in step.layers))
        main = next((layer for layer in layers if layer.is_module), None)
        for layer in layers:
            inner = call.paths.get(layer, (layer.name,))
            call.parent.paths[layer] = call.path if layer is main else ("_".join(call.path + inner),)
        for step in own:
            step.call = call.parent
            if main in step.layers and len(step.targets) == 1 and len(step.reads) == 1:
                step.targets[0].hint = "" if call.path[-1].isdigit() else call.path[-1]


def _add_member(unit: Unit, key: Hashable, path: Path, content: Layer | Unit) -> Member:
    if key not in unit.members:
        usual = usual_name(content.maker) if isinstance(content, Layer) else "block"
        paths = {member.path for member in unit.members.values()}
        holder = identifier("_".join(path[:-1]), "layers")
        is_free = (holder, path[-1]) not in paths and (holder,) not in paths and holder not in ATTRIBUTES
        if path[-1].isascii() and path[-1].isdigit() and is_free:
            path = holder, path[-1]
        else:
            path = (unique(identifier("_".join(path), usual), ATTRIBUTES, {each[0] for each in paths}),)
        unit.members[key] = Member(path, content)
    return unit.members[key]


class Nesting:
    """Adds the methods of one mode to a tree of units."""

    def __init__(self, steps: Sequence[Step], training: bool) -> None:
        self._training = training
        self._last_read = {var: at for at, step in enumerate(steps) for var in step.reads}
        self._places = {step: at for at, step in enumerate(steps)}
        self._lineages = {call: call.lineage() for call in {step.call for step in steps if step.call}}
        calls = {call for lineage in self._lineages.values() for call in lineage}
        self._counts = collections.Counter(call.kind for call in calls)

    def add(self, unit: Unit, call: Call, params: Sequence[Var], steps: Sequence[Step]) -> int:
        """Returns which of the unit's methods runs these steps, the last of which is a return."""
        depth = len(call.lineage())

        def child_of(step: Step) -> Call | None:
            lineage = self._lineages[step.call] if step.call and step.role is not Role.RETURN else ()
            return lineage[depth] if len(lineage) > depth else None

        body: list[Step] = []
        for child, run in itertools.groupby(steps, child_of):
            if child is not None:
                body.append(self._call(unit, child, list(run)))
                continue
            for step in run:
                body.append(replace(step))
                body[-1].change(lambda leaf: self._member(unit, call, leaf))
        return self._register(unit, _localized(call, params, body))

    def _member(self, unit: Unit, call: Call, leaf: Operand) -> Operand:
        return _add_member(unit, leaf, call.paths.get(leaf, (leaf.name,)), leaf) if isinstance(leaf, Layer) else leaf

    def _call(self, unit: Unit, call: Call, steps: list[Step]) -> Step:
        made = dict.fromkeys(target for step in steps for target in step.targets)
        read = dict.fromkeys(var for step in steps for var in step.reads if var not in made)
        params = list(dict.fromkeys([*(var for var in call.arguments if var in read), *read]))
        escaping = [var for var in made if self._last_read.get(var, 0) > self._places[steps[-1]]]
        declared = [var for var in call.results if var in made and (self._counts[call.kind] > 1 or var in escaping)]
        results = list(dict.fromkeys([*declared, *escaping]))
        member = _add_member(unit, call.key, call.path, Unit(call.kind, call.form))
        returned: list[Operand] = [*results] if len(results) == 1 else [Several(tuple(results))]
        inner = member.content if isinstance(member.content, Unit) else unit
        method = self.add(inner, call, params, [*steps, Step([], "$0", returned, Role.RETURN)])
        arguments = ", ".join(f"${at}" for at in range(1, len(params) + 1))
        template = f"$0{f'.{method_name(method)}' if method else ''}({arguments})"
        if len(results) == 1 and not call.path[-1].isdigit() and len(call.path[-1]) < 20:
            results[0].hint = call.path[-1]
        return Step(results, template, [member, *params], Role.SPLIT if len(results) > 1 else Role.PLAIN)

    def _register(self, unit: Unit, function: Function) -> int:
        mode, own = self._training, signature(function, True)
        for wanted in (mode, not mode):
            for at, versions in enumerate(unit.versions):
                is_open = wanted is mode or mode not in versions
                if is_open and wanted in versions and signature(versions[wanted], True) == own:
                    versions.setdefault(mode, function)
                    return at
        for at, versions in enumerate(unit.versions):
            if mode not in versions and len(versions[not mode].params) == len(function.params):
                versions[mode] = function
                return at
        unit.versions.append({mode: function})
        return len(unit.versions) - 1


def method_name(number: int) -> str:
    return f"forward{number + 1}" if number else "forward"


def _some_weight(body: Sequence[Step]) -> Code:
    for leaf in leaves(operand for step in body for operand in step.operands):
        if isinstance(leaf, Member) and isinstance(leaf.content, Layer) and "weight" in leaf.content.tensors:
            return Code("$0.weight", (leaf,))
    return Code("next(self.parameters(), torch.zeros(()))")


def _localized(call: Call, params: Sequence[Var], body: list[Step]) -> Function:
    """With variables of its own, under the names that the block's author gave them."""
    local: dict[Var, Var] = {}
    for var in (*params, *(target for step in body for target in step.targets)):
        given = (call.arguments.get(var) if var in params else None) or call.names.get(var)
        local[var] = Var(given or var.hint, bool(given), var.is_float)
    like = next((local[var] for var in params if var.is_float), None)
    weight = _some_weight(body)
    for step in body:
        substitute([step], {LIKE: like or weight})
        substitute([step], local)
        step.targets = [local[target] for target in step.targets]
        like = like or next((target for target in step.targets if target.is_float and len(step.targets) == 1), None)
    lists = {local[var]: name for var, name in call.lists.items() if var in local}
    return Function([local[var] for var in params], body, lists)


def _merged(predicting: Function, training: Function) -> Function:
    """What both modes compute, and then a branch for each."""
    seen: dict[Hashable, list[Step]] = collections.defaultdict(list)

    def key(step: Step) -> Hashable:
        return outline(step, lambda leaf: leaf)

    for step in predicting.body[:-1]:
        seen[key(step)].append(step)
    same = dict(zip(training.params, predicting.params, strict=True))
    shared, own = set(), []
    for step in training.body:
        substitute([step], same)
        if twins := seen.get(key(step)):
            shared.add(twin := twins.pop(0))
            same.update(zip(step.targets, twin.targets, strict=True))
            for mine, theirs in zip(step.targets, twin.targets, strict=True):
                if mine.given and not theirs.given:
                    theirs.hint, theirs.given = mine.hint, True
        else:
            own.append(step)
    common = [step for step in predicting.body if step in shared]
    rest = [step for step in predicting.body if step not in shared]
    branch = Step([], "self.training", [], Role.IF, body=own)
    return Function(predicting.params, [*common, branch, *rest], training.lists | predicting.lists)


def _entries(function: Function) -> list[Member] | None:
    *steps, returned = function.body
    current, entries = function.params, []
    for step in steps:
        if not _is_one_layer(step) or step.reads != current:
            return None
        member = step.operands[0]
        if step.template != CALL or not isinstance(member, Member):
            if step.module is None or any(isinstance(operand, Member) for operand in step.operands):
                return None
            member = Member((), Layer(step.module, ""))
        entries.append(member)
        current = step.targets
    return entries if entries and returned.template == "$0" and returned.operands == current else None


def units_under(unit: Unit) -> Iterable[Unit]:
    """Each after its members, and this one last."""
    for member in unit.members.values():
        if isinstance(member.content, Unit):
            yield from units_under(member.content)
    yield unit


def _has_weights(content: Layer | Unit | None) -> bool:
    if isinstance(content, Unit):
        return any(_has_weights(member.content) for member in content.members.values())
    return content is not None and bool(content.tensors)


def _unwrapped(content: Layer | Unit | None) -> Layer | Unit | None:
    """A block that only hands its input to an activation is that activation."""
    if not isinstance(content, Unit) or len(content.methods) != 1 or _has_weights(content):
        return content
    entries = _entries(content.methods[0]) or ()
    return entries[0].content if len(entries) == 1 else content


def finish(unit: Unit) -> None:
    """Join the two modes' methods, number the lists' members from 0, and see whether nn.Sequential will do."""
    for member in unit.members.values():
        member.content = _unwrapped(member.content)
    for versions in unit.versions:
        first, *others = versions.values()
        is_same = all(signature(other, True) == signature(first, True) for other in others)
        unit.methods.append(first if is_same else _merged(versions[False], versions[True]))
    listed = sorted((m for m in unit.members.values() if len(m.path) > 1), key=lambda m: (m.path[0], int(m.path[1])))
    for name, run in itertools.groupby(listed, lambda member: member.path[0]):
        members = list(run)
        for position, member in enumerate(members):
            member.path = (name, str(position)) if len(members) > 1 else (name,)
    if unit.form is Form.SEQUENCE and len(unit.methods) == 1:
        unit.entries = _entries(unit.methods[0])
