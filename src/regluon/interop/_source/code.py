"""The program that is being written: statements, the modules that they call, and the weights of those."""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor

from ...ndarray import NDArray

Path = tuple[str, ...]  # of a member within its module: a name, or a list's name and a position


@dataclass(eq=False)
class Var:
    """A variable. It gets its name last."""

    hint: str = ""  # a name for it, if the usual one is taken
    given: bool = False  # the block's author chose the hint
    is_float: bool = False  # it has the model's dtype, so new tensors can take after it


LIKE = Var()  # stands for any variable that `is_float`, until the function is known


@dataclass(frozen=True)
class Const:
    """A number that may differ between the instances of a class, or between the turns of a loop."""

    value: object
    hint: str


@dataclass(frozen=True)
class Several:
    """A list."""

    items: tuple[Operand, ...]


@dataclass(frozen=True)
class Code:
    """An expression, in which $0, $1... stand for the operands."""

    template: str
    operands: tuple[Operand, ...] = ()


class _Required(enum.Enum):
    REQUIRED = enum.auto()


REQUIRED = _Required.REQUIRED


class Arg(NamedTuple):
    """An argument of a constructor. Its value is a literal, a Maker or Code without operands."""

    name: str
    value: object
    default: object = REQUIRED  # one that has a default is written as a keyword, or left out


@dataclass(frozen=True)
class Maker:
    """The call that constructs a member."""

    callee: str
    args: tuple[Arg, ...] = ()
    comment: str = field(default="", compare=False)


@dataclass(frozen=True)
class Source:
    """How one of the new model's tensors is made from arrays of the original."""

    key: Hashable  # equal for the same tensor
    arrays: tuple[NDArray, ...] = field(compare=False)
    make: Callable[..., Tensor] = field(compare=False)  # takes a tensor for each of the arrays


@dataclass(eq=False)
class Layer:
    """A torch module, a parameter or a buffer. The last two have one tensor, whose name is empty."""

    maker: Maker
    name: str
    tensors: Mapping[str, Source] = field(default_factory=dict)

    @property
    def is_module(self) -> bool:
        return "" not in self.tensors


@dataclass(eq=False)
class Member:
    """An attribute of a module. One without content is an optional layer that this instance lacks."""

    path: Path
    content: Layer | Unit | None


Operand = Var | Const | Several | Code | Layer | Member


class Form(enum.Enum):
    BLOCK = enum.auto()  # becomes a class
    SEQUENCE = enum.auto()  # becomes nn.Sequential, if it can
    LAYER = enum.auto()  # is written into its caller's statements


@dataclass(eq=False)
class Call:
    """One call of a block, or one occurrence of a pattern in a flat graph."""

    parent: Call | None
    kind: str  # the name for its class
    key: Hashable  # equal for the calls of one block
    path: Path
    form: Form = Form.BLOCK
    arguments: dict[Var, str] = field(default_factory=dict)
    results: list[Var] = field(default_factory=list)
    names: dict[Var, str] = field(default_factory=dict)  # of the author's variables
    lists: dict[Var, str] = field(default_factory=dict)  # of the author's lists that hold them
    paths: dict[Layer, Path] = field(default_factory=dict)

    def lineage(self) -> list[Call]:
        """From the outermost call to this one."""
        calls = [self]
        while calls[-1].parent is not None:
            calls.append(calls[-1].parent)
        return calls[::-1]


class Role(enum.Enum):
    PLAIN = enum.auto()  # `targets = template`, or the template alone
    SPLIT = enum.auto()  # the same, where the template gives a list that need not be unpacked
    RETURN = enum.auto()
    FOR = enum.auto()  # `for targets in template`
    IF = enum.auto()  # its body returns


@dataclass(eq=False)
class Step:
    """A statement. In its template $0, $1... stand for the operands."""

    targets: list[Var]
    template: str
    operands: list[Operand]
    role: Role = Role.PLAIN
    pattern: str = ""  # how the targets are nested, as in "$0, ($1, $2)"
    comment: str = ""
    module: Maker | None = None  # does the same, for a place in nn.Sequential
    problem: str = ""  # why it cannot be written
    body: list[Step] = field(default_factory=list)
    call: Call | None = None  # in which it ran

    @property
    def reads(self) -> list[Var]:
        return [leaf for leaf in leaves(self.operands) if isinstance(leaf, Var) and leaf is not LIKE]

    @property
    def layers(self) -> list[Layer]:
        return [leaf for leaf in leaves(self.operands) if isinstance(leaf, Layer)]

    def change(self, change: Callable[[Operand], Operand]) -> None:
        self.operands = [changed(operand, change) for operand in self.operands]


@dataclass(eq=False)
class Function:
    params: list[Var]
    body: list[Step]  # ends with a return
    lists: dict[Var, str] = field(default_factory=dict)


@dataclass(eq=False)
class Unit:
    """An instance of a class that is to be written."""

    kind: str
    form: Form
    members: dict[Hashable, Member] = field(default_factory=dict)
    versions: list[dict[bool, Function]] = field(default_factory=list)  # each method, when training and when not
    methods: list[Function] = field(default_factory=list)
    entries: list[Member] | None = None  # of an nn.Sequential


def leaves(operands: Iterable[Operand]) -> Iterator[Operand]:
    for operand in operands:
        if isinstance(operand, Several):
            yield from leaves(operand.items)
        elif isinstance(operand, Code):
            yield from leaves(operand.operands)
        else:
            yield operand


def changed(operand: Operand, change: Callable[[Operand], Operand]) -> Operand:
    """With each leaf replaced."""
    if isinstance(operand, Several):
        return Several(tuple(changed(item, change) for item in operand.items))
    if isinstance(operand, Code):
        return Code(operand.template, tuple(changed(item, change) for item in operand.operands))
    return change(operand)


def walk(steps: Sequence[Step]) -> Iterator[Step]:
    """With those in bodies, in the order of the text."""
    for step in steps:
        yield step
        yield from walk(step.body)


def substitute(steps: Sequence[Step], replacements: Mapping[Var, Operand]) -> None:
    for step in walk(steps):
        step.change(lambda leaf: replacements.get(leaf, leaf) if isinstance(leaf, Var) else leaf)


def outline(step: Step, describe: Callable[[Operand], Hashable]) -> Hashable:
    """What two statements share if they are the same, as far as `describe` tells their operands apart."""

    def of(operand: Operand) -> Hashable:
        if isinstance(operand, Several):
            return tuple(map(of, operand.items))
        if isinstance(operand, Code):
            return operand.template, *map(of, operand.operands)
        return describe(operand)

    return step.role, step.template, step.pattern, len(step.targets), tuple(map(of, step.operands))


def signature(function: Function, with_numbers: bool) -> Hashable:
    """Equal for functions that differ only in their variables' names."""
    numbers = {var: number for number, var in enumerate(function.params)}

    def describe(operand: Operand) -> Hashable:
        if isinstance(operand, Var):
            return numbers[operand]
        if isinstance(operand, Member):
            return operand.path
        return repr(operand.value) if with_numbers and isinstance(operand, Const) else None

    parts = []
    for step in walk(function.body):
        for target in step.targets:
            numbers.setdefault(target, len(numbers))
        parts.append((outline(step, describe), len(step.body), tuple(numbers[target] for target in step.targets)))
    return len(function.params), tuple(parts)
