"""Arrays whose shape the first operator to use them decides.

`F.random_uniform()`, `F.zeros((0, 3))` and a parameter with deferred initialisation are all of this kind.
MXNet could size them only in a graph, by inference. Here the consumer does it, so both modes agree.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._core.context import Context
from .._core.dtypes import NUMPY_TYPE, as_dtype
from .._core.errors import ArgumentError
from .._core.sizes import hint
from .._ops.attributes import parse_shape
from .._ops.registry import Operator
from ._array import NDArray
from ._interceptors import active

Pattern = tuple[Any, ...]  # a shape with 0 for each open size; empty if even the rank is open


class Unsized(NDArray):
    """Turns into an ordinary NDArray, in place, once it has a shape."""

    __slots__ = ()

    def __init__(self, pattern: Pattern, ctx: Context, dtype: Any, make: Callable[[Pattern], NDArray]) -> None:
        self._ctx, self._step = ctx, None
        self._pattern, self._dtype, self._make = pattern, dtype, make

    @property
    def shape(self) -> tuple[int, ...]:
        return self._pattern or self._sized().shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> Any:
        return self._dtype or self._sized().dtype

    def _compute(self) -> None:
        self._sized()._compute()

    def _sized(self, wanted: Sequence[Any] = ()) -> NDArray:
        """Take the open sizes from `wanted`. Those that it does not give are really 0."""

        def make() -> NDArray:
            made = self._make(_filled(self._pattern, wanted))
            del self._pattern, self._dtype, self._make
            self.__class__ = type(made)  # type: ignore[assignment]
            return made

        if active.tracer is None:
            self._adopt(make())
        else:
            active.tracer.size(self, make)
        return self


def _is_zero(size: Any) -> bool:
    return type(size) is int and size == 0


def _filled(pattern: Pattern, wanted: Sequence[Any]) -> Pattern:
    if not pattern:
        return tuple(wanted)
    aligned = [0] * (len(pattern) - len(wanted)) + list(wanted)[-len(pattern) :]
    return tuple(other if _is_zero(own) else own for own, other in zip(pattern, aligned, strict=True))


def _pattern_of(shape: Any) -> Pattern:
    if shape is None or (isinstance(shape, str) and shape == "None"):
        return ()
    if isinstance(shape, (str, range)) or hasattr(shape, "__array_interface__"):
        return tuple(parse_shape(shape))
    return tuple(0 if size == 0 else size for size in (shape if isinstance(shape, (tuple, list)) else (shape,)))


def is_open(shape: Any) -> bool:
    """Whether a `shape` attribute leaves something to the consumer."""
    pattern = _pattern_of(shape)
    return not pattern or any(map(_is_zero, pattern))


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
    op: Operator, inputs: Sequence[NDArray | None], attrs: dict[str, Any], retry: Callable[[Any], NDArray]
) -> list[Unsized]:
    """Size an operator's unsized inputs. If that has to wait, return its result, itself unsized, in a list."""
    waiting = [(position, x) for position, x in enumerate(inputs) if isinstance(x, Unsized)]
    if not waiting:
        return []
    sized = [x for x in inputs if x is not None and not isinstance(x, Unsized)]
    if op.elementwise and not sized:
        first = max((x for _, x in waiting), key=lambda x: len(x._pattern))

        def make(shape: Pattern) -> NDArray:
            return retry([x._sized(shape) if isinstance(x, Unsized) else x for x in inputs])

        return [Unsized(first._pattern, first._ctx, None, make)]
    for position, x in waiting:
        if isinstance(x, Unsized):  # it may have been given twice
            x._sized(_wanted(op, position, inputs, sized, attrs))
    return []


def _wanted(
    op: Operator, position: int, inputs: Sequence[NDArray | None], sized: list[NDArray], attrs: dict[str, Any]
) -> Sequence[Any]:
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
