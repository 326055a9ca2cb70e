"""ONNX values as Python objects with arithmetic, and the builder that collects the nodes behind them.

A size is an int if it is the same for every input that the file accepts, and otherwise a Term without axes.
"""

from __future__ import annotations

import contextlib
import contextvars
import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from .._core.dtypes import NUMPY_TYPE, name_of
from .._core.errors import UnsupportedError
from .._ops.support import scalar_like
from ._library import BOOL, DOUBLE, DTYPES, ELEMENT_TYPES, FLOAT, INT64, IR_VERSION, OPSET, STAND_INS, library

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from onnx import GraphProto, NodeProto, TypeProto

Axis = tuple[int, int]  # an input's position, and one of its axes
DATA: Axis = (-1, -1)  # stands among a number's sources for the values in arrays
Sources = frozenset[Axis]
_SMALL = 64  # constants of up to so many elements are shared, and shown to shape inference


def _offered(dtype: torch.dtype) -> torch.dtype:
    if dtype not in ELEMENT_TYPES:
        raise UnsupportedError(f"{name_of(dtype)} cannot be exported. Cast the model to float32 first.")
    return dtype


def array_of(tensor: torch.Tensor) -> np.ndarray:
    _offered(tensor.dtype)
    return tensor.detach().cpu().numpy()


class Term:
    """A value in the ONNX graph. `shape` is None where not even the rank is known."""

    __array_ufunc__ = None  # so that NumPy's scalars leave arithmetic to this class

    def __init__(self, name: str, dtype: torch.dtype, sources: Sources = frozenset(), array: Any = None) -> None:
        self.name, self.dtype, self.array = name, _offered(dtype), array
        self.shape: Any = None if array is None else array.shape
        self.sources = sources  # for a number, the inputs' axes that it is computed from
        self.seen: Any = None  # for a number, what it was when the graph was recorded
        self.step: Step | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __bool__(self) -> bool:
        raise TypeError("Internal error: a conversion branches on a value that is known only when the model runs.")

    def __add__(self, other: Scalar) -> Term:
        return self if is_int(other, 0) else binary("Add", self, other)

    def __sub__(self, other: Scalar) -> Term:
        return self if is_int(other, 0) else binary("Sub", self, other)

    def __rsub__(self, other: Scalar) -> Term:
        return binary("Sub", other, self)

    def __mul__(self, other: Scalar) -> Term:
        return self if is_int(other, 1) else binary("Mul", self, other)

    def __truediv__(self, other: Scalar) -> Term:
        """Integers are truncated."""
        return self if is_int(other, 1) else binary("Div", self, other)

    def __rtruediv__(self, other: Scalar) -> Term:
        return binary("Div", other, self)

    def __mod__(self, other: Scalar) -> Term:
        return _remainder(self, other)

    def __rmod__(self, other: Scalar) -> Term:
        return _remainder(other, self)

    def __floordiv__(self, other: Scalar) -> Term:
        return self if is_int(other, 1) and not self.dtype.is_floating_point else _quotient(self, other)

    def __rfloordiv__(self, other: Scalar) -> Term:
        return _quotient(other, self)

    def __matmul__(self, other: Term) -> Term:
        return op("MatMul", _unfusable(self), _unfusable(other))

    def __neg__(self) -> Term:
        return op("Neg", self)

    def __invert__(self) -> Term:
        return op("Not", self)

    def __and__(self, other: Scalar) -> Term:
        return binary("And", self, other)

    def __or__(self, other: Scalar) -> Term:
        return binary("Or", self, other)

    def __lt__(self, other: Scalar) -> Term:
        return binary("Less", self, other)

    def __le__(self, other: Scalar) -> Term:
        return binary("LessOrEqual", self, other)

    def __gt__(self, other: Scalar) -> Term:
        return binary("Greater", self, other)

    def __ge__(self, other: Scalar) -> Term:
        return binary("GreaterOrEqual", self, other)

    __radd__, __rmul__, __rand__ = __add__, __mul__, __and__


Dim = int | Term  # a size
Scalar = float | Term  # what arithmetic takes: a plain number, or a value of the graph


class Step(NamedTuple):
    """An ONNX node, with the Terms that it and the graphs inside it read."""

    node: NodeProto
    reads: list[Term]


class Subgraph(NamedTuple):
    graph: GraphProto
    reads: list[Term]  # from the graphs around it, and constants


class Builder:
    """Collects nodes. Inside `with builder.active():`, the functions of this module add to it."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self.onnx = library()
        self.steps: list[Step] = []
        self.label = "node"  # what new names begin with
        self.sources: Sources = frozenset()  # what sizes that inference cannot find may depend on
        self.pins: list[Sources] = []  # what the current operator needs to be constant
        self.checks: list[Term] = []  # zeros that cannot be computed for inputs that the model would get wrong
        self.settled: set[Axis] = set()  # the inputs' axes that a weight leaves only one size for
        self.narrowed = False  # whether the current operator computes float64 in float32
        self.sizes: dict[str, Term] = {}  # by the names that shape inference knows them by
        self.axes: dict[Term, list[Axis]] = {}  # the inputs' own sizes
        self._names, self._counter = set(reserved), itertools.count(1)
        self._constants: dict[Hashable, Term] = {}
        self._opsets = [self.onnx.helper.make_opsetid("", OPSET)]

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        token = _BUILDER.set(self)
        try:
            yield
        finally:
            _BUILDER.reset(token)

    @contextlib.contextmanager
    def inner(self) -> Iterator[None]:
        """Collect the nodes of a loop's body or of a branch, to end with `subgraph`."""
        outer, self.steps = self.steps, []
        try:
            yield
        finally:
            self.steps = outer

    def name(self, wanted: str) -> str:
        name = wanted
        while name in self._names:
            name = f"{wanted}_{next(self._counter)}"
        self._names.add(name)
        return name

    def serial(self) -> int:
        return next(self._counter)

    def constant(self, array: np.ndarray, name: str = "") -> Term:
        key = (array.dtype, array.shape, array.tobytes()) if array.size <= _SMALL and not name else None
        if key in self._constants:
            return self._constants[key]
        term = Term(self.name(name or "constant"), getattr(torch, array.dtype.name), array=array)
        return self._constants.setdefault(key, term) if key else term

    def add(
        self, kind: str, inputs: Sequence[Term | None], dtypes: Sequence[torch.dtype], attrs: Mapping[str, object]
    ) -> list[Term]:
        """A node, whose outputs have no shapes yet."""
        reads = [term for term in inputs if term is not None]
        sources: Sources = frozenset().union(*(term.sources for term in reads))
        reads += [term for value in attrs.values() if isinstance(value, Subgraph) for term in value.reads]
        attrs = {name: value.graph if isinstance(value, Subgraph) else value for name, value in attrs.items()}
        outputs = [Term(self.name(f"{self.label}/{kind}"), dtype, sources) for dtype in dtypes]
        names = ["" if term is None else term.name for term in inputs]
        node = self.onnx.helper.make_node(kind, names, [term.name for term in outputs], outputs[0].name, **attrs)
        self.steps.append(Step(node, reads))
        for term in outputs:
            term.step = self.steps[-1]
        return outputs

    def infer(self, outputs: list[Term], shape: Sequence[Dim | None] | None) -> None:
        """Find the dtypes of a node's outputs and, unless a `shape` is given, their shapes."""
        node, reads = outputs[0].step  # type: ignore[misc]
        onnx = self.onnx
        types = {term.name: self.type_of(term) for term in reads}
        small = [term for term in reads if term.array is not None and term.array.size <= _SMALL]
        data = {term.name: onnx.numpy_helper.from_array(term.array) for term in small}
        schema = onnx.defs.get_schema(node.op_type, OPSET)
        found = onnx.shape_inference.infer_node_outputs(schema, node, types, data, None, self._opsets, IR_VERSION)
        for term in outputs:
            tensor = found[term.name].tensor_type
            term.dtype = DTYPES[tensor.elem_type]
            if shape is not None:
                self.set_shape(term, shape)
            elif tensor.HasField("shape"):
                dims = tensor.shape.dim
                self.set_shape(
                    term, [d.dim_value if d.HasField("dim_value") else self.sizes.get(d.dim_param) for d in dims]
                )

    def set_shape(self, term: Term, sizes: Sequence[Dim | None], sources: Sources | None = None) -> Term:
        """Say what a value's sizes are. Those given as None are read from it when the model runs."""
        shape, whole = list(sizes), None
        for axis, size in enumerate(sizes):
            if size is None:
                whole = self.add("Shape", [term], [INT64], {})[0] if whole is None else whole
                shape[axis] = read = self.add("Gather", [whole, const(axis)], [INT64], {})[0]
                read.shape, read.sources = (), self.sources if sources is None else sources
        self.sizes.update((size.name, size) for size in shape if isinstance(size, Term))
        term.shape = tuple(shape)
        return term

    def type_of(self, term: Term, names: dict[Term, str] | None = None) -> TypeProto:
        """With `names`, the sizes that are not among them are left blank."""
        shape = term.shape and [
            size if not isinstance(size, Term) else size.name if names is None else names.get(size)
            for size in term.shape
        ]
        return self.onnx.helper.make_tensor_type_proto(ELEMENT_TYPES[term.dtype], shape)

    def variable(self, dtype: torch.dtype, shape: Sequence[Dim | None], sources: Sources | None = None) -> Term:
        """An input of a loop's body."""
        return self.set_shape(Term(self.name(f"{self.label}/input"), dtype), shape, sources)

    def subgraph(
        self, inputs: list[Term], results: list[Term], names: Sequence[str] = (), sizes: dict[Term, str] | None = None
    ) -> Subgraph:
        """The collected nodes that the results need."""
        helper, outputs = self.onnx.helper, []
        for position, result in enumerate(results):
            (output,) = self.add("Identity", [result], [result.dtype], {})
            output.shape = result.shape
            if names:
                output.name = self.steps[-1].node.output[0] = names[position]
            outputs.append(output)
        needed, nodes = {term.name: term for term in outputs}, []
        for node, reads in reversed(self.steps):
            if [needed.pop(name) for name in node.output if name in needed]:
                nodes.append(node)
                needed.update((term.name, term) for term in reads)
        ends = ([helper.make_value_info(x.name, self.type_of(x, sizes or {})) for x in xs] for xs in (inputs, outputs))
        graph = helper.make_graph(nodes[::-1], self.name(f"{self.label}/graph"), *ends)
        return Subgraph(graph, [term for term in needed.values() if term not in inputs])


_BUILDER: contextvars.ContextVar[Builder] = contextvars.ContextVar("builder")
builder = _BUILDER.get


def is_int(number: object, value: int) -> bool:
    return type(number) is int and number == value


def same(first: object, second: object) -> bool:
    """Whether two sizes are known to be equal."""
    return first is second or (not isinstance(first, Term) and first == second)


def is_static(*numbers: object) -> bool:
    return not any(isinstance(number, Term) for number in numbers)


def sources_of(numbers: Iterable[object]) -> Sources:
    return frozenset().union(*(number.sources for number in numbers if isinstance(number, Term)))


def pinned(number: Any) -> Any:
    """The plain value of a recorded number or size. The inputs' axes that it comes from become fixed."""
    if type(number) in (tuple, list):
        return type(number)(map(pinned, number))
    if not isinstance(number, Term):
        return number
    builder().pins.append(number.sources)
    return number.seen


def require(condition: Term, failure: str) -> None:
    """Stop a run in which a condition is false. ONNX has no assertion, but a reshape that cannot be done does as
    well, and the runtime's error gives the node's name. An index out of range would not: OpenVINO reads zero there."""
    build = builder()
    failed = cast(~condition, INT64)
    size = op("Reshape", failed + 1, const([1]))
    label, build.label = build.label, failure
    zero = op("Reshape", const([0]), size, shape=[None])
    build.label = label
    build.checks.append(op("ReduceSum", zero, keepdims=0) + failed)  # which spoils the shape of a result, too


def settle(size: Dim, weight_size: Dim) -> None:
    """Note that a size must equal a weight's. If it is an input's own, the file then says so."""
    if isinstance(size, Term) and is_static(weight_size):
        builder().settled.update(builder().axes.get(size, ()))


def const(value: Term | ArrayLike, dtype: torch.dtype | None = None) -> Term:
    """Numbers, or a Term, as a Term of this dtype."""
    if isinstance(value, Term):
        return value if dtype is None else cast(value, dtype)
    if dtype is not None and np.ndim(value) == 0:
        return builder().constant(scalar_like(np.asarray(value).item(), torch.empty(0, dtype=dtype)).numpy())
    array = np.asarray(value, None if dtype is None else NUMPY_TYPE[dtype])
    if dtype is None and array.dtype.kind == "i" and not isinstance(value, (np.ndarray, np.generic)):
        array = array.astype(np.int64)  # on Windows, NumPy 1 makes 32 bits of Python's integers
    return builder().constant(array)


def derived(source: Term, array: np.ndarray) -> Term:
    """A constant that is computed from another now, so that no runtime has to."""
    return builder().constant(array, source.name if array.size > _SMALL else "")


def cast(x: Term | ArrayLike, dtype: torch.dtype) -> Term:
    _offered(dtype)
    if not isinstance(x, Term):
        return const(x, dtype)
    if x.dtype is dtype:
        return x
    if x.array is not None:
        return derived(x, torch.tensor(x.array).to(dtype).numpy())
    if dtype is BOOL and x.dtype.is_floating_point:
        return ~op("Equal", x, const(0, x.dtype))  # OpenVINO's cast makes NaN false
    if dtype is torch.uint8 and x.dtype.is_floating_point:
        x = cast(x, torch.int32)  # ONNX leaves the direct cast of a negative float undefined
    (result,) = builder().add("Cast", [x], [dtype], {"to": ELEMENT_TYPES[dtype]})
    result.shape = x.shape
    return result


def ops(
    kind: str, count: int, *inputs: Term | ArrayLike | None, shape: Sequence[Dim | None] | None = None, **attrs: object
) -> list[Term]:
    """The `count` outputs of an ONNX operator. `shape` gives their sizes where inference would not find them."""
    terms: list[Any] = [x if x is None else const(x) for x in inputs]
    while terms and terms[-1] is None:
        terms.pop()
    first = int(kind == "Where")  # whose first input is the condition
    own: Any = terms[first].dtype if terms else None
    if stand_in := STAND_INS.get((kind, own)):
        builder().narrowed |= own is DOUBLE
        terms[first:] = [x if x is None or x.dtype is not own else cast(x, stand_in) for x in terms[first:]]
    outputs = builder().add(kind, terms, [FLOAT] * count, attrs)
    builder().infer(outputs, shape)
    return [cast(x, own) if x.dtype is stand_in else x for x in outputs]


def op(kind: str, *inputs: Term | ArrayLike | None, **attrs: Any) -> Term:
    return ops(kind, 1, *inputs, **attrs)[0]


def alike(*operands: Scalar) -> list[Term]:
    """Operands in one dtype: that of the floating-point array among them, or else one that holds them all."""
    terms = [x if isinstance(x, Term) else None for x in operands]
    floats = [x for x in terms if x is not None and x.dtype.is_floating_point]
    if floats:
        dtype = next((x for x in floats if x.shape != ()), floats[0]).dtype
    elif any(isinstance(x, (float, np.floating)) for x in operands):
        dtype = DOUBLE
    else:
        dtypes = {x.dtype for x in terms if x is not None}
        counted = BOOL in dtypes and any(type(x) is int for x in operands)
        dtype = dtypes.pop() if len(dtypes) == 1 and not counted else INT64
    return [cast(x, dtype) for x in operands]


def binary(kind: str, left: Scalar, right: Scalar, **attrs: Any) -> Term:
    # x - x is a test for infinity, which OpenVINO drops.
    if kind == "Sub" and left is right and isinstance(left, Term) and left.dtype.is_floating_point:
        return cast(where(op("Abs", left) < math.inf, const(0, FLOAT), math.nan), left.dtype)
    return op(kind, *alike(left, right), **attrs)


def where(condition: Scalar, chosen: Scalar, otherwise: Scalar) -> Any:
    if not isinstance(condition, Term):
        return chosen if condition else otherwise
    return op("Where", cast(condition, BOOL), *alike(chosen, otherwise))


def _unfusable(x: Term) -> Term:
    """Many releases of ONNX Runtime fuse a transposition into a product, and then have no float64 kernel for that."""
    is_transposed = x.step is not None and x.step.node.op_type == "Transpose"
    return op("Neg", -x) if is_transposed and x.dtype is DOUBLE else x


def _remainder(left: Scalar, right: Scalar) -> Term:
    """With the sign of the divisor, as in Python."""
    left, right = alike(left, right)
    if not left.dtype.is_floating_point:
        return op("Mod", left, right)
    rest = op("Mod", left, right, fmod=1)
    return where(((rest < 0) & (right > 0)) | ((rest > 0) & (right < 0)), rest + right, rest)


def _quotient(left: Scalar, right: Scalar) -> Term:
    left, right = alike(left, right)
    whole = (left - left % right) / right
    return op("Round", whole) if whole.dtype.is_floating_point else whole
