"""Gives units with the same methods one class. What differs between them becomes its constructor's parameters."""

from __future__ import annotations

import collections
import graphlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from .code import REQUIRED, Arg, Code, Const, Function, Layer, Maker, Member, Operand, Unit, leaves, signature, walk
from .names import ATTRIBUTES, RESERVED, class_name, innermost, sequence_name, unique
from .nesting import units_under

SEQUENTIAL, LIST = "nn.Sequential", "nn.ModuleList"
_WIDTHS = ("channels", "features", "groups", "size", "vocabulary")
_FEWEST_SITES = 3  # at which one chain of layers must stand, to get a class
_ABSENT = object()  # the value in an instance that lacks the layer


@dataclass(eq=False)
class Param:
    name: str
    values: Sequence[object]  # for each instance
    default: object = REQUIRED


@dataclass(frozen=True)
class Ref:
    """A constructor's parameter, perhaps multiplied or divided."""

    param: Param
    factor: str = ""  # as in " // 4"


@dataclass
class Attribute:
    name: str
    value: object
    flag: Param | None = None  # without which it is nn.Identity


@dataclass(eq=False)
class Class:
    name: str
    methods: Sequence[Function]
    params: list[Param] = field(default_factory=list)
    attributes: list[Attribute] = field(default_factory=list)
    entries: Maker | None = None  # if it derives from nn.Sequential


def _structure(value: object) -> Hashable:
    if not isinstance(value, Maker):
        return None
    value = innermost(value)
    return value.callee, *((arg.name, _structure(arg.value)) for arg in value.args)


def _with_free_gamma(value: object) -> object:
    if not isinstance(value, Maker) or "BatchNorm" not in value.callee:
        return value
    return Maker("fixed_gamma", (Arg("norm", value), Arg("fixed", False, True)))


def _is_width(name: str) -> bool:
    return name != "kernel_size" and name.rstrip("0123456789").endswith(_WIDTHS)


class _Constructor:
    def __init__(self) -> None:
        self.params: list[Param] = []

    def merged(self, values: Sequence[object], name: str, default: object = REQUIRED) -> object:
        """One expression for all the instances' values."""
        first, *others = present = [value for value in values if value is not _ABSENT]
        if all(other == first for other in others):
            return first
        if any(isinstance(value, Maker) and value.callee == "fixed_gamma" for value in present):
            values = [_with_free_gamma(value) for value in values]
        makers = [value for value in values if isinstance(value, Maker)]
        if len(makers) < len(present):
            return self._number(values, name, default)
        if len({(made.callee, *(arg.name for arg in made.args)) for made in makers}) == 1:
            columns = list(zip(*(made.args for made in makers), strict=True))
            if sum(len({_structure(arg.value) for arg in column}) > 1 for column in columns) < 2:
                args = []
                for at, arg in enumerate(makers[0].args):
                    column = [value.args[at].value if isinstance(value, Maker) else _ABSENT for value in values]
                    args.append(Arg(arg.name, self.merged(column, arg.name, arg.default), arg.default))
                return Maker(makers[0].callee, tuple(args), next((m.comment for m in makers if m.comment), ""))
        return Ref(self.param(values, name, None if _ABSENT in values else REQUIRED))

    def _number(self, values: Sequence[object], name: str, default: object) -> Ref:
        related = [
            param
            for param in self.params
            if param.name.rstrip("0123456789_") == name.rstrip("0123456789_")
            or (_is_width(name) and _is_width(param.name))
        ]
        columns = {
            param: [(a, b) for a, b in zip(values, param.values, strict=True) if a is not _ABSENT] for param in related
        }
        for param, pairs in columns.items():
            if all(a == b and not isinstance(a, Maker) for a, b in pairs):
                if _ABSENT not in values and (param.name[:3], name[:4]) == ("in_", "out_"):
                    param.name = unique(name[4:], [each.name for each in self.params])
                return Ref(param)
        if _is_width(name):
            for param, pairs in columns.items():
                sizes = [(a, b) for a, b in pairs if type(a) is int and type(b) is int and a and b]
                if len(sizes) == len(pairs) and len(set(sizes)) > 2:
                    times, over = sizes[0][0] // sizes[0][1], sizes[0][1] // sizes[0][0]
                    if all(a == b * times for a, b in sizes) or all(a * over == b for a, b in sizes):
                        return Ref(param, f" * {times}" if times else f" // {over}")
        if _ABSENT in values and default is REQUIRED:
            default = None
        if all(type(value) is bool for value in values):
            default = default is not REQUIRED and 2 * values.count(True) > len(values)
        return Ref(self.param(values, name, default))

    def param(self, values: Sequence[object], name: str, default: object) -> Param:
        name = unique(name, RESERVED, [param.name for param in self.params])
        self.params.append(Param(name, values, default))
        return self.params[-1]


def _in_order(keys: dict[Unit, Hashable]) -> list[list[Unit]]:
    """The units with each key, after those that they contain. A block within its own kind gets a second class."""
    inner = {unit: [each for each in units_under(unit) if each in keys and each is not unit] for unit in keys}
    try:
        return _sorted_groups(keys, inner)
    except graphlib.CycleError:
        heights: dict[Unit, int] = {}
        for unit in keys:
            heights[unit] = 1 + max((heights[each] for each in inner[unit]), default=0)
        return _sorted_groups({unit: (key, heights[unit]) for unit, key in keys.items()}, inner)


def _sorted_groups(keys: dict[Unit, Hashable], inner: dict[Unit, list[Unit]]) -> list[list[Unit]]:
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys.values()))}
    groups: list[list[Unit]] = [[] for _ in numbers]
    own = {unit: numbers[key] for unit, key in keys.items()}
    sorter = graphlib.TopologicalSorter[int]()
    for unit, number in own.items():
        groups[number].append(unit)
        sorter.add(number, *(own[each] for each in inner[unit]))
    return [groups[number] for number in sorter.static_order()]


class Classes:
    """`all` has the classes, each after those that it uses."""

    def __init__(self, root: Unit, name: str) -> None:
        self.all: list[Class] = []
        self._made: dict[Unit, Maker] = {}
        self._names = {name}
        lifted = self._recurring_chains(root)
        units = [unit for unit in units_under(root) if unit.entries is None or unit in lifted or unit is root]
        keys: dict[Unit, Hashable] = {}
        for unit in units:
            forms = self._chain(unit) if unit in lifted else tuple(signature(each, False) for each in unit.methods)
            paths = frozenset(member.path for member in unit.members.values() if unit.entries is None)
            keys[unit] = unit is root, "" if unit in lifted else unit.kind, forms, paths
        for group in _in_order(keys):
            own = name
            if group[0] is not root:
                own = sequence_name(self._chain(group[0])) if group[0] in lifted else class_name(group[0].kind)
                self._names.add(own := unique(own, RESERVED, self._names))
            self._define(own, group)

    @staticmethod
    def _chain(unit: Unit) -> tuple[str, ...]:
        layers = [member.content for member in unit.entries or ()]
        is_flat = all(isinstance(layer, Layer) for layer in layers)
        return tuple(innermost(layer.maker).callee for layer in layers if isinstance(layer, Layer) and is_flat)

    def _recurring_chains(self, root: Unit) -> set[Unit]:
        def sites(unit: Unit, site: tuple[object, ...]) -> Iterator[tuple[Unit, Hashable]]:
            yield unit, site
            for member in unit.members.values():
                if isinstance(member.content, Unit):
                    yield from sites(member.content, (*(site if unit.entries else (unit.kind,)), member.path))

        found = [
            (unit, site) for unit, site in sites(root, ()) if 2 <= len(self._chain(unit)) <= 4 and unit is not root
        ]
        counts = collections.Counter(chain for chain, _ in {(self._chain(unit), site) for unit, site in found})
        return {unit for unit, _ in found if counts[self._chain(unit)] >= _FEWEST_SITES}

    def maker_of(self, member: Member) -> object:
        content = member.content
        if not isinstance(content, Unit):
            return _ABSENT if content is None else content.maker
        return self._made.get(content) or self._listed(SEQUENTIAL, content.entries or ())

    def _listed(self, callee: str, members: Sequence[Member]) -> Maker:
        return Maker(callee, tuple(Arg("layer", self.maker_of(member)) for member in members))

    def _attributes(self, unit: Unit) -> dict[str, object]:
        named = collections.defaultdict(list)
        for member in unit.members.values():
            named[member.path[0]].append(member)
        return {
            name: self.maker_of(members[0])
            if len(members[0].path) == 1
            else self._listed(LIST, sorted(members, key=lambda member: int(member.path[1])))
            for name, members in named.items()
        }

    def _define(self, name: str, group: list[Unit]) -> None:
        first = max(group, key=lambda unit: sum(member.content is not None for member in unit.members.values()))
        constructor, made = _Constructor(), Class(name, first.methods)
        if first.entries is not None:
            columns = zip(*(self._listed(SEQUENTIAL, unit.entries or ()).args for unit in group), strict=True)
            args = (Arg("layer", constructor.merged([arg.value for arg in column], "layer")) for column in columns)
            made.entries, made.methods = Maker("super().__init__", tuple(args)), ()
        else:
            self._add_attributes(made, constructor, first, group)
        made.params = sorted(constructor.params, key=lambda param: param.default is not REQUIRED)
        self.all.append(made)
        for at, unit in enumerate(group):
            values = (param.default if param.values[at] is _ABSENT else param.values[at] for param in made.params)
            args = (Arg(param.name, value, param.default) for param, value in zip(made.params, values, strict=True))
            self._made[unit] = Maker(name, tuple(args))

    def _add_attributes(self, made: Class, constructor: _Constructor, first: Unit, group: list[Unit]) -> None:
        tables = [self._attributes(unit) for unit in group]
        columns = {name: [table[name] for table in tables] for name in self._attributes(first)}
        attributes = {}
        # Optional layers come last, so that they can take their sizes from the others.
        for name, column in sorted(columns.items(), key=lambda item: _ABSENT in item[1]):
            if all(value is _ABSENT for value in column):
                attributes[name] = Attribute(name, Maker("nn.Identity"))
                continue
            attributes[name] = Attribute(name, constructor.merged(column, name))
            if _ABSENT in column:
                present = [value is not _ABSENT for value in column]
                flags = (param for param in constructor.params if param.default is False and param.values == present)
                title = f"has_{name}" if any(param.name == name for param in constructor.params) else name
                attributes[name].flag = next(flags, None) or constructor.param(present, title, False)
        made.attributes = [attributes[name] for name in columns]
        numbers = zip(*map(_numbers, group), strict=True)
        kept: dict[object, str] = {}

        def lifted(leaf: Operand) -> Operand:
            if not isinstance(leaf, Const):
                return leaf
            value = constructor.merged(next(numbers), leaf.hint)
            if not isinstance(value, Ref):
                return leaf
            if value not in kept:
                kept[value] = unique(leaf.hint, ATTRIBUTES, columns, kept.values())
                made.attributes.append(Attribute(kept[value], value))
            return Code(f"self.{kept[value]}")

        for method in first.methods:
            for step in walk(method.body):
                step.change(lifted)


def _numbers(unit: Unit) -> list[object]:
    operands = (operand for method in unit.methods for step in walk(method.body) for operand in step.operands)
    return [leaf.value for leaf in leaves(operands) if isinstance(leaf, Const)]
