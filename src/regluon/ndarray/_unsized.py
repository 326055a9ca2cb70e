"""Arrays whose shape the first operator to use them decides.

`F.random_uniform()`, `F.zeros((0, 3))` and a parameter with deferred initialisation are all of this kind.
MXNet could size them only in a graph, by inference. Here the consumer does it, so both modes agree.
Inside a block, a consumer that cannot tell gives an unsized result, and passes back what that is later told.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

from .._core.context import Context
from .._core.dtypes import NUMPY_TYPE, NumpyType, as_dtype
from .._core.errors import ArgumentError
from .._core.modes import state
from .._core.sizes import hint
from .._frontend.numpy_methods import NumpyMethods
from .._ops.attributes import parse_shape
from .._ops.registry import Operator
from .._ops.relations import has_rule, is_broadcast, relate
from ._array import NDArray
from ._interceptors import active

Pattern = tuple[Any, ...]  # a shape with 0 for each open size; empty if even the rank is open


class Unsized(NDArray):
    """Turns into an ordinary NDArray, in place, once it has a shape."""

    __slots__ = ()

    def __init__(
        self,
        pattern: Pattern,
        ctx: Context,
        dtype: NumpyType | None,
        make: Callable[[Pattern], NDArray],
        never_empty: bool = False,
    ) -> None:
        """`never_empty` is for a parameter and what is made from it, whose open sizes cannot turn out to be 0."""
        self._ctx, self._step = ctx, None
        self._pattern, self._dtype, self._make, self._never_empty = pattern, dtype, make, never_empty
        if never_empty and state.np_array:
            self.__class__ = _UnsizedInNumpyMode

    @property
    def shape(self) -> tuple[int, ...]:
        if self._never_empty and not _inside_a_block():  # nothing can size it any more, and that must be said
            return self._sized().shape
        return self._pattern or self._sized().shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> Any:
        return self._dtype or self._sized().dtype

    def _compute(self) -> None:
        self._sized()._compute()

    def _sized(self, wanted: Sequence[int] = ()) -> NDArray:
        """Take the open sizes from `wanted`. Those that it does not give are really 0."""

        def make() -> NDArray:
            made = self._make(_filled(self._pattern, wanted))
            del self._pattern, self._dtype, self._make, self._never_empty
            self.__class__ = type(made)  # type: ignore[assignment]
            return made

        if active.tracer is None:
            self._adopt(make())
        else:
            active.tracer.size(self, make)
        return self


class _UnsizedInNumpyMode(NumpyMethods, Unsized):  # type: ignore[misc]
    """A deferred parameter has the methods of the array that it will become, such as `dot`."""

    __slots__ = ()


def _inside_a_block() -> bool:
    return bool(state.in_block or state.inferring)


def _is_zero(size: object) -> bool:
    return type(size) is int and size == 0


def _filled(pattern: Pattern, wanted: Sequence[int]) -> Pattern:
    if not pattern:
        return tuple(wanted)
    aligned = [0] * (len(pattern) - len(wanted)) + list(wanted)[-len(pattern) :]
    return tuple(other if _is_zero(own) else own for own, other in zip(pattern, aligned, strict=True))


def _pattern_of(shape: object) -> Pattern:
    if shape is None or (isinstance(shape, str) and shape == "None"):
        return ()
    if isinstance(shape, (str, range)) or hasattr(shape, "__array_interface__"):
        return tuple(parse_shape(shape))
    return tuple(0 if size == 0 else size for size in (shape if isinstance(shape, (tuple, list)) else (shape,)))


def shape_so_far(array: NDArray) -> Pattern:
    """Any array's shape, with 0 for each open size. Unlike `shape`, it sizes nothing and leaves no guard."""
    return array._pattern if isinstance(array, Unsized) else hint(array.shape)


def give_sizes(array: Unsized, sizes: Sequence[int]) -> None:
    """For a caller that knows more than the next operator does."""
    array._sized(sizes)


def is_open(shape: object) -> bool:
    """Whether a `shape` attribute leaves something to the consumer."""
    return _is_open(_pattern_of(shape))


def created(given: dict[str, Any], attrs: dict[str, Any], ctx: Context, run: Callable[[dict], NDArray]) -> Unsized:
    """The result of a creating operator whose shape is open."""
    dtype = NUMPY_TYPE[as_dtype(attrs["dtype"])] if attrs.get("dtype") else None
    return Unsized(_pattern_of(given.get("shape")), ctx, dtype, lambda shape: run({**given, "shape": shape}))


def open_range(attrs: dict[str, Any], ctx: Context, run: Callable[[dict], NDArray]) -> Unsized:
    """The result of `arange(start, infer_range=True)`, which is as long as its consumer needs."""
    start, step, repeat = attrs["start"], attrs.get("step", 1), attrs.get("repeat", 1)

    def make(shape: Pattern) -> NDArray:
        count = -(-shape[0] // repeat)
        return run({**attrs, "infer_range": False, "stop": start + count * step})[: shape[0]]

    return Unsized((0,), ctx, NUMPY_TYPE[as_dtype(attrs.get("dtype"))], make)


def settle(
    op: Operator, inputs: Sequence[NDArray | None], attrs: dict[str, Any], retry: Callable[[Any], Any]
) -> list[Unsized]:
    """Size an operator's unsized inputs. If that has to wait, return its results, themselves unsized."""
    waiting = [(position, x) for position, x in enumerate(inputs) if isinstance(x, Unsized)]
    if not waiting:
        return []
    sized = [x for x in inputs if x is not None and not isinstance(x, Unsized)]
    if op.elementwise and not sized:
        first = max((x for _, x in waiting), key=lambda x: len(x._pattern))

        def make(shape: Pattern) -> NDArray:
            return retry([x._sized(shape) if isinstance(x, Unsized) else x for x in inputs])

        return [Unsized(first._pattern, first._ctx, None, make, any(x._never_empty for _, x in waiting))]
    for position, x in waiting:
        if isinstance(x, Unsized):  # it may have been given twice
            wanted = _wanted(op, position, inputs, attrs)
            if op.elementwise or not has_rule(op) or not _is_open(_filled(x._pattern, wanted)):
                x._sized(wanted)
    if not any(isinstance(x, Unsized) for x in inputs):
        return []
    patterns, results = _related(op, inputs, attrs)
    for array, pattern in zip(inputs, patterns, strict=True):
        if isinstance(array, Unsized) and not _is_open(pattern):
            array._sized(pattern)
    left = [x for x in inputs if isinstance(x, Unsized)]
    never_empty = any(x._never_empty for x in left)
    may_wait = left and _inside_a_block() and not (op.aux or op.writes) and any(map(_is_open, results))
    if not may_wait or not (never_empty or _stays_empty(op, inputs, attrs, results)):
        _size_inputs(op, inputs, attrs, results)
        return []
    made: list[NDArray] = []

    def make_result(index: int, shape: Pattern) -> NDArray:
        if not made:
            _size_inputs(op, inputs, attrs, [*results[:index], shape, *results[index + 1 :]])
            outputs = retry(inputs)
            made.extend(outputs if isinstance(outputs, list) else [outputs])
            for sibling in (*promised[:index], *promised[index + 1 :]):
                sibling._sized()
        return made[index]

    promised = [
        Unsized(pattern, left[0]._ctx, None, functools.partial(make_result, index), never_empty)
        for index, pattern in enumerate(results)
    ]
    return list(promised)


def _size_inputs(op: Operator, inputs: Sequence[NDArray | None], attrs: dict[str, Any], results: list[Pattern]) -> None:
    for position, pattern in enumerate(_related(op, inputs, attrs, results)[0]):
        if isinstance(x := inputs[position], Unsized):
            x._sized(_filled(pattern, _wanted(op, position, inputs, attrs)))


def can_size(op: Operator, inputs: Sequence[NDArray | None], attrs: dict[str, Any]) -> bool:
    """Whether an operator finds the shapes of its unsized inputs by itself, as the whole graph would."""
    waiting = [(position, x) for position, x in enumerate(inputs) if isinstance(x, Unsized)]
    if op.elementwise and not is_broadcast(op):
        return True
    found = {position: _filled(x._pattern, _wanted(op, position, inputs, attrs)) for position, x in waiting}
    if op.elementwise:  # a partner of size 1 suits any size
        guessed = (n for at, x in waiting for n, own in zip(found[at], x._pattern, strict=False) if _is_zero(own))
        return not any(map(_is_open, found.values())) and 1 not in map(hint, guessed)
    if has_rule(op) and any(map(_is_open, found.values())):
        patterns = _related(op, inputs, attrs)[0]
        found = {position: _filled(patterns[position], pattern) for position, pattern in found.items()}
    return not any(map(_is_open, found.values()))


def _is_open(pattern: Pattern) -> bool:
    return not pattern or any(map(_is_zero, pattern))


def _with_gaps(pattern: Pattern) -> Pattern | None:
    return tuple(None if _is_zero(size) else size for size in pattern) or None


def _with_zeros(pattern: Pattern | None) -> Pattern:
    return tuple(0 if size is None else size for size in pattern or ())


def _related(
    op: Operator, inputs: Sequence[NDArray | None], attrs: dict[str, Any], wanted: Sequence[Pattern] = ()
) -> tuple[list[Pattern], list[Pattern]]:
    """What the operator's rule makes of its inputs' shapes and of those that are wanted for its results."""
    shapes: Sequence[Pattern | None] = [
        _with_gaps(x._pattern) if isinstance(x, Unsized) else None if x is None else x.shape for x in inputs
    ]
    results: Sequence[Pattern | None] = list(map(_with_gaps, wanted or [()] * op.output_count(attrs)))
    # If the shapes clash, the operator itself will say so. A second round passes on what the first found last.
    with contextlib.suppress(ArgumentError):
        for _ in range(2):
            shapes, results = relate(op, attrs, shapes, results)
    return list(map(_with_zeros, shapes)), list(map(_with_zeros, results))


def _stays_empty(op: Operator, inputs: Sequence[NDArray | None], attrs: dict[str, Any], results: list[Pattern]) -> bool:
    """Whether the results have these very shapes if the open sizes are really 0. Not so for a concatenation."""
    shapes = [(x._pattern or None) if isinstance(x, Unsized) else None if x is None else x.shape for x in inputs]
    try:
        found = relate(op, attrs, shapes, [None] * len(results))[1]
    except ArgumentError:
        return False
    return all(results) and hint(list(map(_with_zeros, found))) == hint(results)


def _wanted(op: Operator, position: int, inputs: Sequence[NDArray | None], attrs: dict[str, Any]) -> Sequence[int]:
    """What an input's shape should be, going by the first input, or by its partner in an elementwise operator."""
    sized = [x for x in inputs if x is not None and not isinstance(x, Unsized)]
    if not sized:
        return ()
    if op.shapes is None:
        return sized[-1].shape if op.elementwise or op.writes else ()
    if not op.variadic and sized[0] is not inputs[0]:
        return ()
    try:
        shapes = op.shapes(op.complete(attrs), sized[0].shape)
    except (IndexError, ValueError, ZeroDivisionError) as error:
        shape = hint(sized[0].shape)
        if isinstance(error, ArgumentError):
            raise ArgumentError(f"{op.name}: {error}\n  inputs: {op.inputs[0]} {shape}") from None
        raise ArgumentError(
            f"{op.name}: {op.inputs[0]} of shape {shape} does not suit the attributes {attrs}, "
            f"so the shape of {op.input_name(position)} cannot be worked out."
        ) from None
    return shapes.get(op.input_names(attrs, len(inputs))[position], ())
