"""Runs the written source beside the original: outputs in both modes, gradients, and another batch size."""

from __future__ import annotations

import contextlib
import copy
import enum
import math
import warnings
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ... import autograd
from ..._core.errors import MXNetError
from ..._core.modes import using
from ..._export.runs import attributes_kept
from ..._graph import VARIABLE, Node
from ..._ops.registry import OPERATORS
from ...gluon import Block
from ...ndarray import NDArray, _structure
from ...ndarray._interceptors import Chain, OpCall, traced_by
from ...ndarray._widening import in_float64
from ...symbol._heads import HEADS, without_labels
from ...symbol._run import evaluate
from .draws import FIXED, FixedDraws, FixedOperators
from .program import Program

_IN_FLOAT64 = 1e-4


class Differs(MXNetError):
    """The source gives another answer."""


class _GradientDiffers(Differs):
    pass


class _Way(enum.Enum):
    AS_IS = enum.auto()
    WIDE = enum.auto()
    NUDGED = enum.auto()  # wide, and moved off ties and kinks, where the frameworks may choose different slopes


class Verdict(NamedTuple):
    outputs: float  # the largest errors
    gradients: float | None
    resized: list[tuple[int, ...]] | None  # the outputs' shapes for twice the batch, if both take it
    gaps: list[str]  # what could not be compared
    was_widened: bool


class _Plain(FixedOperators):
    """Runs the original without dropout, and on twins of its weights, so that it keeps its gradients and statistics."""

    def __init__(self, twins: dict[int, NDArray], wide: bool) -> None:
        self._twins, self._wide = twins, wide

    def apply(self, call: OpCall, rest: Chain) -> list[NDArray]:
        call = replace(call, inputs=[self._twins.get(id(x), x) for x in call.inputs])
        if call.op.name in HEADS:  # their gradients are those of a loss
            return self._predicted(call)
        if call.op.name in ("MakeLoss", "make_loss"):
            call = replace(call, op=OPERATORS["_copy"], attrs={})
        return super().apply(in_float64(call, rest) if self._wide else call, rest)

    def _predicted(self, call: OpCall) -> list[NDArray]:
        data = Node(VARIABLE, name="data").add_output()
        heads = without_labels([Node(call.op.name, [data, data], call.attrs, "head").add_output()])
        return evaluate(heads, {"data": next(x for x in call.inputs if x is not None)})


class _Side(NamedTuple):
    outputs: list[Tensor]
    gradients: dict[str, Tensor]


def _arrays(nested: Any, kind: type) -> list[Any]:
    return [leaf for leaf in _structure.flatten(nested)[0] if isinstance(leaf, kind)]


def _seeds(outputs: Sequence[Tensor]) -> list[Tensor]:
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(output.shape, generator=generator).to(output) for output in outputs]


def _error(got: Tensor, want: Tensor, least: float = 0.0) -> float:
    """As a share of the largest value."""
    got, want = got.detach().cpu().double(), want.detach().cpu().double()
    differing = (got != want) & ~(got.isnan() & want.isnan())
    if not differing.any():
        return 0.0
    return float((got - want)[differing].abs().nan_to_num(math.inf, math.inf).max()) / (max(_scale(want), least) or 1)


def _scale(values: Tensor) -> float:
    return float(values.nan_to_num(0, 0, 0).abs().max()) if values.numel() else 0.0


class Check:
    def __init__(self, block: Block, program: Program, model: nn.Module, tolerance: float | None) -> None:
        self._block, self._program, self._model = block, program, model
        self._tolerance = (
            (1e-3 if program.dtype in (torch.float32, torch.float64) else 2e-2) if tolerance is None else tolerance
        )
        self._remarks: dict[str, None] = {}
        self._was_widened = False
        for module in model.modules():
            if isinstance(module, nn.RNNBase):
                module.dropout = 0.0
            elif isinstance(module, nn.modules.dropout._DropoutNd):
                module.p = 0.0

    def _draws(self, training: bool) -> bool:
        nodes = self._program.traces[training].graph.nodes
        quiet = ("RNN", "Dropout", *FIXED)
        drawing = [
            node for node in nodes if node.op not in quiet and OPERATORS[node.op].draws(node.attrs, node.training)
        ]
        return bool(drawing) or (training and self._draws(False))

    def run(self, args: Sequence[Any]) -> Verdict:
        args = _structure.map_arrays(_varied, args)
        with torch.random.fork_rng([]), warnings.catch_warnings(action="ignore"):
            outputs, gradients = self._compare(args, training=False, with_gradients=True)
            doubled = _structure.map_arrays(_doubled, args)
            resized = self._resized(doubled)
            if True in self._program.traces:
                self._compare_training(doubled if resized else args)
        return Verdict(outputs, gradients, resized, list(self._remarks), self._was_widened)

    def _resized(self, args: Sequence[Any]) -> list[tuple[int, ...]] | None:
        try:
            want = self._original(args, False, False, _Way.AS_IS).outputs
        except Exception:  # the block's own code may refuse the size in any way
            return None
        try:
            self._compare(args, training=False, with_gradients=False)
        except _Refused:
            return None
        return [tuple(output.shape) for output in want]

    def _compare_training(self, args: Sequence[Any]) -> None:
        try:
            self._compare(args, training=True, with_gradients=False)
        except _Refused:
            self._remarks["Training mode was not checked, since torch's BatchNorm needs a larger example."] = None

    def _compare(self, args: Sequence[Any], training: bool, with_gradients: bool) -> tuple[float, float | None]:
        """In the model's own dtype and, if rounding may have tipped a tie or a relu, again in float64."""
        try:
            return self._errors(args, training, with_gradients, _Way.AS_IS)
        except Differs as difference:
            if self._program.dtype is None:  # it casts between several
                raise
            way = _Way.NUDGED if isinstance(difference, _GradientDiffers) else _Way.WIDE
        self._was_widened = True
        try:
            return self._errors(args, training, with_gradients, way)
        except _GradientDiffers:
            if way is _Way.NUDGED:
                raise
        return self._errors(args, training, with_gradients, _Way.NUDGED)

    def _errors(
        self, args: Sequence[Any], training: bool, with_gradients: bool, way: _Way
    ) -> tuple[float, float | None]:
        wide = way is not _Way.AS_IS
        compares = self._tolerance != math.inf and not self._draws(training)
        want = self._original(args, training, False, way)
        if with_gradients and compares:
            want = self._with_gradients(want, args, way)
        got = self._converted(args, training, bool(want.gradients), way)
        mode = " in training mode" if training else ""
        forms = [[(tuple(x.shape), x.dtype) for x in side.outputs] for side in (got, want)]
        if forms[0] != forms[1] and not (wide and [x[0] for x in forms[0]] == [x[0] for x in forms[1]]):
            raise MXNetError(f"The source gives {forms[0]}{mode}, and the original {forms[1]}. Nothing was written.")
        if not compares:
            if self._tolerance != math.inf:
                self._remarks[f"The model draws random numbers{mode}, so only shapes were compared there."] = None
            return 0.0, None
        if not training and not any(x.isfinite().any() or not x.numel() for x in want.outputs):
            raise MXNetError(
                "The original gives only NaN or infinity, so the source cannot be checked. Nothing was written."
            )
        outputs = {
            f"output {at}{mode}": _error(*pair) for at, pair in enumerate(zip(got.outputs, want.outputs, strict=True))
        }
        # A gradient that cancels, as a bias's does before a normalization, is all rounding.
        least = 1e-3 * max(map(_scale, want.gradients.values()), default=0.0)
        gradients = {
            f"the gradient of {name}": _error(got.gradients.get(name, torch.zeros_like(gradient)), gradient, least)
            for name, gradient in want.gradients.items()
        }
        allowed = min(self._tolerance, _IN_FLOAT64) if wide else self._tolerance
        for what, error in (outputs | gradients).items():
            if not error <= allowed:
                raise (Differs if what in outputs else _GradientDiffers)(
                    f"The source differs from the original in {what}, by {error:.2g} of its largest value. "
                    "Nothing was written."
                )
        return max(outputs.values(), default=0.0), max(gradients.values(), default=None)

    def _with_gradients(self, plain: _Side, args: Sequence[Any], way: _Way) -> _Side:
        """Some blocks cannot be recorded, as with `x += 1`, or compute something else when they are."""
        try:
            recorded = self._original(args, False, True, way)
        except Exception:
            recorded = _Side([], {})
        if [x.shape for x in recorded.outputs] == [x.shape for x in plain.outputs]:
            errors = (_error(*pair) for pair in zip(recorded.outputs, plain.outputs, strict=True))
            if not self._program.records or all(error <= self._tolerance for error in errors):
                return plain._replace(gradients=recorded.gradients)
        self._remarks["Gradients were not compared, because the block does not predict under autograd.record()."] = None
        return plain

    def _learners(self) -> dict[int, NDArray]:
        model = dict(self._model.named_parameters(remove_duplicate=False))
        slots = [slot for slot in self._program.slots if slot.is_parameter and model[slot.name].requires_grad]
        floats = (slot for slot in slots if all(array._data.is_floating_point() for array in slot.source.arrays))
        return {id(array): array for slot in floats for array in slot.source.arrays}

    def _title(self, key: int) -> str:
        return repr(self._program.parameters[key].name)

    def _original(self, args: Sequence[Any], training: bool, with_gradients: bool, way: _Way) -> _Side:
        wide, nudged = way is not _Way.AS_IS, way is _Way.NUDGED

        def twin(array: NDArray) -> NDArray:
            tensor = _nudged(array) if nudged else array._data.detach()
            made = array._dense_kind()(
                tensor.double() if wide and tensor.is_floating_point() else tensor, array.context
            )
            if with_gradients and tensor.is_floating_point():
                made.attach_grad()
            return made

        learners = self._learners()
        twins = {key: twin(array) for key, array in learners.items()}
        args = _structure.map_arrays(lambda array: twin(array.copy()), args)
        if recording := training and self._program.records:  # which moves the statistics
            twins |= {
                id(x): twin(x.copy()) for slot in self._program.slots for x in slot.source.arrays if id(x) not in twins
            }
        modes = using(recording=with_gradients or recording, training=training, paused=False)
        with attributes_kept(self._block), modes, traced_by(_Plain(twins, wide)):
            outputs = [twins.get(id(x), x) for x in _arrays(self._block(*args), NDArray)]
        tensors = [output._data.detach() for output in outputs]
        if not with_gradients:
            return _Side(tensors, {})
        seeds = zip(outputs, _seeds(tensors), strict=True)
        heads = [
            (output, NDArray(seed, output.context))
            for output, seed in seeds
            if output._step and seed.is_floating_point()
        ]
        if heads:
            autograd.backward([head for head, _ in heads], [seed for _, seed in heads], train_mode=False)
        named = {self._title(key): array for key, array in twins.items()}
        named |= {f"input {at}": array for at, array in enumerate(_arrays(args, NDArray))}
        return _Side(tensors, {name: array.grad._data for name, array in named.items() if array.grad is not None})

    def _converted(self, args: Sequence[Any], training: bool, with_gradients: bool, way: _Way) -> _Side:
        wide, nudged = way is not _Way.AS_IS, way is _Way.NUDGED

        def tensor(array: NDArray) -> Tensor:
            data = (_nudged(array) if nudged else array._data.detach()).to("cpu", copy=True)
            return (
                (data.double() if wide else data).requires_grad_(with_gradients) if data.is_floating_point() else data
            )

        model = copy.deepcopy(self._model) if wide or training else self._model
        model = (model.double() if wide else model).train(training)
        if nudged:
            self._nudge(model)
        given = [_structure.map_arrays(tensor, argument) for argument in args if _arrays(argument, NDArray)]
        with torch.set_grad_enabled(with_gradients), _explained():
            with FixedDraws():
                outputs = _arrays(model(*given), Tensor)
            heads = [pair for pair in zip(outputs, _seeds(outputs), strict=True) if pair[0].requires_grad]
            if heads and with_gradients:
                torch.autograd.backward([head for head, _ in heads], [seed for _, seed in heads])
        gradients = {f"input {at}": x.grad for at, x in enumerate(_arrays(given, Tensor)) if x.grad is not None}
        return _Side(outputs, gradients | self._pulled_back(model) if with_gradients else {})

    def _nudge(self, model: nn.Module) -> None:
        weights, learners = dict(model.named_parameters()), self._learners()
        for name, source, is_parameter, _ in self._program.slots:
            if is_parameter and name in weights and all(id(array) in learners for array in source.arrays):
                weights[name].data += source.make(*map(_nudge, source.arrays))

    def _pulled_back(self, model: nn.Module) -> dict[str, Tensor]:
        """The gradients of the new weights, as those of the arrays that they were made from."""
        weights = dict(model.named_parameters())
        leaves = {key: array._data.detach().cpu().double().requires_grad_() for key, array in self._learners().items()}
        for slot in self._program.slots:
            weight = weights.get(slot.name)
            if weight is not None and weight.grad is not None and all(id(x) in leaves for x in slot.source.arrays):
                with torch.enable_grad():
                    slot.source.make(*(leaves[id(x)] for x in slot.source.arrays)).backward(weight.grad.double())
        model.zero_grad()
        return {self._title(key): leaf.grad for key, leaf in leaves.items() if leaf.grad is not None}


class _Refused(MXNetError):
    """The source says that it does not take an input of this size."""


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_refusal = isinstance(error, ValueError) and any(x in str(error) for x in ("converted for", "more than 1"))
        kind = _Refused if is_refusal else MXNetError
        raise kind(f"The source does not run: {type(error).__name__}: {error}\nNothing was written.") from error


def _nudge(array: NDArray) -> Tensor:
    """It is positive, so that ids stay what they are."""
    generator = torch.Generator().manual_seed(zlib.crc32(array.asnumpy().tobytes()))
    return 1e-9 * torch.rand(array.shape, dtype=torch.float64, generator=generator)


def _nudged(array: NDArray) -> Tensor:
    tensor = array._data.detach()
    return tensor.double() + _nudge(array).to(tensor.device) if tensor.is_floating_point() else tensor


def _varied(array: NDArray) -> NDArray:
    """An example of zeros or ones would hide most faults. Ids and lengths stay what they were, once truncated."""
    tensor = array._data.detach()
    if not tensor.is_floating_point() or tensor.numel() < 2 or tensor.min() != tensor.max():
        return array
    noise = torch.rand(tensor.shape, generator=torch.Generator().manual_seed(1)).to(tensor)
    return array._dense_kind()(tensor + 0.9 * noise, array.context)


def _doubled(array: NDArray) -> NDArray:
    tensor = array._data.detach()
    return array._dense_kind()(torch.cat([tensor, tensor.flip(-1)]), array.context) if tensor.ndim else array
