"""The table of operators' spellings in PyTorch, and what a spelling has to work with.

A spelling takes a Use and the text of each input, and returns the text of an expression. The inputs' texts are
markers that stand for variables. Nothing that a file or a user has named gets into such a text.
"""

from __future__ import annotations

import hashlib
import math
import operator
import re
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..._graph import Node, Value
from ..._ops.registry import OPERATORS
from .code import LIKE, REQUIRED, Arg, Const, Layer, Maker, Operand, Role, Several, Source, Step, Var

if TYPE_CHECKING:
    from .speller import Speller

Spelling = Callable[..., str | Sequence[str]]
SPELLINGS: dict[str, Spelling] = {}
_Function = TypeVar("_Function", bound=Spelling)
_MARKER = re.compile("\0(\\d+)\0")
_SIGNS = {
    operator.add: "+",
    operator.sub: "-",
    operator.mul: "*",
    operator.truediv: "/",
    operator.floordiv: "//",
    operator.mod: "%",
    operator.pow: "**",
    operator.eq: "==",
    operator.ne: "!=",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
}
_FUNCTIONS = {"neg": "-", "abs": "abs", "min": "min", "max": "max", "int": "int", "float": "float", "round": "round"}
_FUNCTIONS |= {"truth": "bool"} | {name: f"math.{name}" for name in ("ceil", "floor", "trunc", "sqrt")}


class Unwritable(Exception):
    """A use of an operator has no spelling. The text says what about it, as in "with pool_type='lp'"."""


def spells(*names: str) -> Callable[[_Function], _Function]:
    def register(spelling: _Function) -> _Function:
        SPELLINGS.update((OPERATORS[name].name, spelling) for name in names)
        return spelling

    return register


def tidy(number: Any) -> Any:
    """As a person would write it: 1e-05 for the float32 next to it, and 2 for 2.0."""
    if type(number) is not float or not math.isfinite(number):
        return number
    if number == int(number) and abs(number) < 1e9:
        return int(number)
    return float(str(np.float32(number))) if abs(number) < 1e38 and float(np.float32(number)) == number else number


def single(sizes: Sequence[int]) -> int | tuple[int, ...]:
    return sizes[0] if len(set(sizes)) == 1 else tuple(sizes)


def maker(callee: str, comment: str = "", /, **args: Any) -> Maker:
    """An argument that is given as `Optional(value, default)` is left out while it has its default."""
    pairs = {name: value if isinstance(value, Optional) else Optional(value) for name, value in args.items()}
    return Maker(callee, tuple(Arg(name, tidy(x.value), x.default) for name, x in pairs.items()), comment)


class Optional:
    def __init__(self, value: object, default: object = REQUIRED) -> None:
        self.value, self.default = value, default


def derived(source: Source, how: Hashable, change: Callable[[Tensor], Tensor]) -> Source:
    return Source((source.key, how), source.arrays, lambda *tensors: change(source.make(*tensors)))


def constant(tensor: Tensor) -> Source:
    copy = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
    digest = hashlib.sha256(copy.reshape(-1).view(torch.uint8).numpy().tobytes()).digest()
    return Source((digest, copy.shape, copy.dtype), (), copy.clone)


class Use:
    """One use of an operator. Each of its methods that returns a string returns text for an expression."""

    def __init__(self, speller: Speller, node: Node) -> None:
        self.node, self._speller = node, speller
        self.attrs = OPERATORS[node.op].complete(node.attrs)
        self.is_training = speller.is_training  # the whole call, whatever the block has said for this operator
        self._operands: list[Operand] = []
        self.comment = ""  # for the next statement
        self.module: Maker | None = None  # a layer that does what the next statement does

    # What is known of the inputs. Ranks and dtypes hold for every call, and sizes only where weights fix them.

    def shape(self, position: int = 0) -> tuple[int, ...]:
        shape: tuple[int, ...] = self.node.inputs[position].shape
        return shape

    def rank(self, position: int = 0) -> int:
        return len(self.shape(position))

    def axis(self, axis: int, position: int = 0) -> int:
        return axis % self.rank(position) if self.rank(position) else 0

    def is_float(self, position: int = 0) -> bool:
        return bool(self.node.inputs[position].dtype.is_floating_point)

    def only_reader(self, value: Value) -> Node | None:
        readers = self._speller.readers[value]
        return readers[0] if len(readers) == 1 else None

    def readers(self, value: Value) -> list[Node | None]:
        """None stands for the block's caller."""
        return self._speller.readers[value]

    def is_near(self, node: Node | None) -> bool:
        """Whether another node ran in the same call of a block, so that the two can be written as one."""
        return node is not None and self._speller.visits.get(node) is self._speller.visits[self.node]

    # Operands.

    def mark(self, operand: Operand) -> str:
        self._operands.append(operand)
        return f"\0{len(self._operands) - 1}\0"

    def text(self, value: Value) -> str:
        return self.mark(self._speller.operand(value))

    def has_text(self, value: Value) -> bool:
        """Whether it has been computed by now."""
        return self._speller.is_known(value)

    def operand(self, text: str) -> Operand | None:
        match = _MARKER.fullmatch(text)
        return self._operands[int(match[1])] if match else None

    def several(self, texts: Sequence[str]) -> str:
        return self.mark(Several(tuple(self.operand(text) or self.variable(text) for text in texts)))

    def number(self, number: Any, hint: str) -> str:
        """An attribute, which may follow the sizes of the block's inputs."""
        if not isinstance(number, Value):
            return self.mark(Const(tidy(number), hint))
        node = number.node
        if node.op == "size":
            return f"{self.text(node.inputs[0])}.shape[{node.attrs['axis']}]"
        if node.op == "rank":
            return f"{self.text(node.inputs[0])}.ndim"
        function, parts = node.attrs["function"], [self.number(part, hint) for part in node.attrs["operands"]]
        first = node.attrs["operands"][0]
        if function is operator.mul and type(first) is int and first == 1:  # a product of sizes begins so
            return parts[1]
        if function in _SIGNS:
            return f"({parts[0]} {_SIGNS[function]} {parts[1]})"
        if function.__name__ not in _FUNCTIONS:
            raise Unwritable(f"with a size that comes from {function.__name__}()")
        return f"({_FUNCTIONS[function.__name__]}({', '.join(parts)}))"

    def numbers(self, numbers: Sequence[Any], hint: str) -> str:
        return ", ".join(self.number(number, hint) for number in numbers)

    def dtype(self, dtype: torch.dtype) -> str:
        """The model's own dtype is taken from a tensor, so that it follows `model.double()`."""
        return f"{self.like()}.dtype" if dtype is self._speller.dtype else str(dtype)

    def feeds_half_weights(self) -> bool:
        """Whether the result goes on, in a model of mixed dtypes, to float16 weights within the same block."""
        if self._speller.dtype is not None:
            return False
        visit, pending, seen = self._speller.visits[self.node], list(self.node.outputs), set[Node]()
        while pending:
            for node in self.readers(pending.pop()):
                if node is None or node in seen or not self._speller.visits[node].is_within(visit):
                    continue
                seen.add(node)
                weights = (self.source(value, ()) for value in node.inputs if value and value.dtype is torch.float16)
                if any(source and source.arrays for source in weights):
                    return True
                pending += [value for value in node.outputs if value.dtype is torch.float16]
        return False

    def like(self) -> str:
        """A tensor that has the model's device and dtype."""
        for value in self.node.inputs:
            if value is not None and value.dtype is self._speller.dtype:
                return self.text(value)
        return self.mark(LIKE)

    def placement(self, dtype: torch.dtype) -> str:
        return f"dtype={self.dtype(dtype)}, device={self.like()}.device"

    def cast(self, text: str, dtype: torch.dtype) -> str:
        if dtype in (torch.int64, torch.int32, torch.bool):
            return f"{text}.{ {torch.int64: 'long', torch.int32: 'int', torch.bool: 'bool'}[dtype] }()"
        return f"{text}.to({self.dtype(dtype)})"

    def as_result(self, text: str, dtype: torch.dtype, hint: str) -> str:
        """MXNet keeps truth values and indices as floats. Operators that want the real thing get it from `exact`."""
        if (wanted := self.node.outputs[-1].dtype) is dtype:
            return text
        exact = self.operand(text) or self.variable(text, hint)
        self._speller.exact[self.node.outputs[-1]] = exact, dtype, self.node
        return self.cast(self.mark(exact), wanted)

    def exact(self, position: int, dtype: torch.dtype) -> str:
        """An input as indices or as truth values."""
        value = self.node.inputs[position]
        if value.dtype is dtype:
            return self.text(value)
        exact, its_dtype, node = self._speller.exact.get(value, (None, None, None))
        if exact is not None and its_dtype is dtype and self.is_near(node):
            return self.mark(exact)
        return self.cast(self.text(value), dtype)

    def with_an_axis(self, text: str, rank: int) -> str:
        """A classic array has an axis even where torch's result, of this rank, has none."""
        return f"{text}.reshape(1)" if not rank and self.node.outputs[0].shape else text

    # Weights and layers.

    def weight(self, position: int, through: Collection[str] = ()) -> Source | None:
        """An input that is a weight, or is put together from weights by some operators."""
        value = self.node.inputs[position] if position < len(self.node.inputs) else None
        return None if value is None else self.source(value, {"dequantize_weight", *through})

    def source(self, value: Value, through: Collection[str]) -> Source | None:
        return self._speller.source(value, through)

    def weights(self, *names: str) -> dict[str, Source] | None:
        """The inputs after the first, under torch's names. None unless all that are present are weights."""
        given = [(name, at) for at, name in enumerate(names, 1) if at < len(self.node.inputs) and self.node.inputs[at]]
        sources = {name: source for name, at in given if (source := self.weight(at))}
        return sources if len(sources) == len(given) and self.is_float(1) else None

    def layer(self, made: Maker, tensors: Mapping[str, Source] | None = None) -> str:
        return self.mark(self._speller.layer(made, tensors or {}, self.node))

    def stored(self, source: Source, name: str) -> str:
        return self.mark(self._speller.stored(source, name))

    def layer_dtype(self, position: int = 1) -> Optional:
        return Optional(self.node.inputs[position].dtype, torch.float32)

    # Statements.

    def statement(self, text: str, targets: list[Var], role: Role = Role.PLAIN, pattern: str = "") -> Step:
        operands: list[Operand] = []

        def number(match: re.Match[str]) -> str:
            operands.append(self._operands[int(match[1])])
            return f"${len(operands) - 1}"

        step = Step(targets, _MARKER.sub(number, text), operands, role, pattern, self.comment, self.module)
        self.comment, self.module = "", None
        self._speller.add(step, self.node)
        return step

    def variable(self, text: str, hint: str = "") -> Var:
        step = self.statement(text, [Var(hint)])
        if not hint and step.template.startswith("$0(") and isinstance(step.operands[0], Layer):
            step.targets[0].hint = step.operands[0].name
        return step.targets[0]

    def emit(self, text: str, hint: str = "") -> str:
        """Compute something in a statement of its own."""
        return text if self.operand(text) else self.mark(self.variable(text, hint))

    def unpack(self, text: str, hints: Sequence[str], role: Role = Role.PLAIN, pattern: str = "") -> list[str]:
        return [self.mark(target) for target in self.statement(text, list(map(Var, hints)), role, pattern).targets]

    def stand_for(self, value: Value, text: str) -> None:
        """Give a later node's result too, so that it needs no spelling of its own."""
        self._speller.bind(value, self.operand(text) or self.variable(text))
