"""Write a saved model in another format, and check the result."""

from __future__ import annotations

import argparse
import logging
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from .._core.errors import ArgumentError, FileError, MXNetError, UnsupportedError
from .._core.lazy import optional
from .._formats.files import writing
from ..gluon import SymbolBlock
from ..ndarray import NDArray
from ..symbol._infer import propagate
from ._guess import Shapes
from ._model import Model, add_arguments

SUMMARY = "convert a saved model to ONNX, a PyTorch program or safetensors, and check the result"
_EPILOG = """\
examples:
  regluon convert resnet-symbol.json -o resnet.onnx
  regluon convert resnet --epoch 90 --input data=1,3,224,224 -o resnet.pt2

formats:
  .onnx          for ONNX Runtime and others (pip install 'regluon[onnx]')
  .pt2           for plain PyTorch: torch.export.load("resnet.pt2").module()
  .safetensors   the weights alone (pip install 'regluon[safetensors]')

Training heads and their labels are dropped. The result is run on random input, and is kept only if it agrees with
the original. The exit status is 0 on success, 1 on failure, and 2 for a wrong command line."""
_Runner = Callable[[Sequence[NDArray]], Sequence[Any]]


def configure(parser: argparse.ArgumentParser) -> None:
    add_arguments(parser, _EPILOG)
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="its ending chooses the format")
    meaning = "the error allowed, as a share of each output's largest value (default: 0.001; 0.02 for float16)"
    parser.add_argument("--tolerance", type=float, metavar="SHARE", help=meaning)


def main(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    ending = os.path.splitext(args.output)[1].lower()
    if ending not in _WRITERS:
        parser.error(f"OUT must end in {', '.join(_WRITERS)}; got {args.output!r}")
    model = Model(args)
    if model.params_file is None:
        raise FileError(f"There are no weights beside {model.graph_file}. Name their file with --params.")
    # The target is opened first, so that a wrong folder shows before the work.
    with writing(args.output) as target, tempfile.TemporaryDirectory() as folder:
        draft = os.path.join(folder, os.path.basename(args.output))  # a large ONNX model names its weights' file
        notes = _WRITERS[ending](model, draft, args.tolerance)
        with open(draft, "rb") as source:
            shutil.copyfileobj(source, target)
        size = target.tell()
        if os.path.exists(f"{draft}.data"):
            target.flush()  # so that neither file lands if the disk is full
            with open(f"{draft}.data", "rb") as source, writing(f"{args.output}.data") as weights:
                shutil.copyfileobj(source, weights)
                size += weights.tell()
            notes = [*notes, f"Its weights are in {args.output}.data, which must stay beside it."]
    print(f"Wrote {args.output} ({size / 1e3:,.0f} kB) from {model.params_file}.", *notes, sep="\n")
    return 0


class _Check:
    """The original's answers, to which a converted model is held."""

    def __init__(self, model: Model, tolerance: float | None) -> None:
        self._model, self._tolerance = model, tolerance
        self.shapes = model.complete_shapes()
        self.block: SymbolBlock = model.block()
        self.block.hybridize(False)  # the yardstick is the plain run
        rank = max(map(len, self.shapes.values()), default=0)
        self.open_axes = [axis for axis in range(rank) if self.grown([axis])]

    def grown(self, axes: Sequence[int], more: int = 32) -> Shapes | None:
        """Other shapes, if the model takes them. The first axis grows by 2."""
        shapes = {
            name: tuple(size + (more if axis else 2) * (axis in axes) for axis, size in enumerate(shape))
            for name, shape in self.shapes.items()
        }
        try:
            propagate(self._model.symbol._values, shapes | {n: x.shape for n, x in self._model.weights.items()})
        except MXNetError:
            return None
        return shapes

    def on_sizes(self, run: _Runner, axes: Sequence[int]) -> float:
        """The error on the given shapes, and on others where they are open: a round step larger, and an odd one."""
        others = [self.grown(axes, more) for more in ((32, 3) if any(axes) else (32,))] if axes else []
        return max(self.error(run, shapes) for shapes in (self.shapes, *others) if shapes)

    def error(self, run: _Runner, shapes: Shapes) -> float:
        """The largest error, which is within the tolerance. The input is not the one that the export saw."""
        inputs = self._model.sample(shapes, seed=1)
        expected, actual, worst = _listed(self.block(*inputs)), run(inputs), 0.0
        if len(actual) != len(expected):
            raise MXNetError(f"The converted model has {len(actual)} outputs, and the original {len(expected)}.")
        for name, got, array in zip(self._model.symbol.list_outputs(), actual, expected, strict=True):
            want = np.asarray(array, np.float64)
            allowed = self._tolerance if self._tolerance is not None else 2e-2 if array._data.itemsize == 2 else 1e-3
            if got.shape != want.shape:
                raise MXNetError(f"The converted model gives {name} the shape {got.shape}, not {want.shape}.")
            same = (got == want) | (np.isnan(got) & np.isnan(want))
            scale = np.abs(want[np.isfinite(want)]).max(initial=0) or 1
            error = float(np.abs(got[~same] - want[~same]).max(initial=0) / scale)
            if not error <= allowed:
                raise MXNetError(
                    f"The converted model differs from the original in {name}, by {error:.2g} of its largest value "
                    f"where --tolerance allows {allowed:g}. Nothing was written."
                )
            worst = max(worst, error)
        return worst

    def notes(self, error: float, axes: Sequence[int]) -> list[str]:
        sizes = ", ".join(
            f"{name}={','.join('any' if axis in axes else str(size) for axis, size in enumerate(shape))}"
            for name, shape in self.shapes.items()
        )
        guessed, axes = bool(self._model.guessed), list(axes)
        return [
            f"Checked on random {self._model.describe_inputs()}: the largest relative error is {error:.1e}.",
            f"Inputs: {sizes}. Outputs: {', '.join(self._model.symbol.list_outputs())}.",
        ] + ["Some sizes are fixed at a guess. --input chooses others."] * (guessed and axes != self.open_axes)


def _listed(result: Any) -> list[Any]:
    return list(result) if isinstance(result, (list, tuple)) else [result]


def _write_onnx(model: Model, path: str, tolerance: float | None) -> list[str]:
    runtime = optional("onnxruntime", "Writing and checking ONNX", "regluon[onnx]")
    from ..onnx import export_block

    check = _Check(model, tolerance)
    export_block(check.block, path, *model.sample(check.shapes), input_names=list(model.inputs))
    try:
        session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
        declared = {given.name: given.shape for given in session.get_inputs()}

        def run(inputs: Sequence[NDArray]) -> Sequence[Any]:
            named = dict(zip(model.inputs, inputs, strict=True))
            found: Sequence[Any] = session.run(None, {name: named[name].asnumpy() for name in declared})
            return found

        fixed = {axis for shape in declared.values() for axis, size in enumerate(shape) if type(size) is int}
        axes = [axis for axis in check.open_axes if axis not in fixed]
        error = check.on_sizes(run, axes)
    except MXNetError:
        raise
    except Exception as failure:  # its errors have no base class
        raise MXNetError(f"ONNX Runtime cannot run the converted model: {failure}") from None
    return check.notes(error, axes)


def _write_program(model: Model, path: str, tolerance: float | None) -> list[str]:
    """Leave as many sizes open as will do: all, the batch's, or none."""
    from ..interop import to_torch
    from ..interop._export import ReadsValues

    check = _Check(model, tolerance)
    module, failure = to_torch(check.block), None
    # Strides let a dense layer take a few sizes around the guess, so even those axes are offered to torch at first.
    every = range(max(map(len, check.shapes.values()), default=0))
    batches = [([axis], [axis]) for axis in check.open_axes if axis < 2]  # sequences often have theirs second
    for axes, offered in ((check.open_axes, every), *batches, ([], [])):
        if shapes := check.grown(axes):
            try:
                return _try_program(module, check, path, model.sample(shapes), axes, offered)
            except ReadsValues as error:
                raise UnsupportedError(f"{error}\nONNX may have them: convert to .onnx.") from None
            except Exception as error:  # torch.export raises errors of many kinds
                failure = error
    if isinstance(failure, MXNetError):
        raise failure
    raise MXNetError(f"torch.export failed: {str(failure).strip().partition(chr(10))[0]}")


def _try_program(
    module: Any, check: _Check, path: str, inputs: list[NDArray], axes: Sequence[int], offered: Sequence[int]
) -> list[str]:
    example = tuple(array._data for array in inputs)
    dynamic = [
        {axis: torch.export.Dim.AUTO for axis in offered if axis < x.ndim and x.shape[axis] > 1} for x in example
    ]
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)  # torch reports every size that turns out to be fixed
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.export.export(module, example, dynamic_shapes=(tuple(dynamic),))
            program.example_inputs = (tuple(x.new_zeros(()).expand_as(x) for x in example), {})  # a smaller file
            torch.export.save(program, path)
            loaded = torch.export.load(path).module()

            def run(inputs: Sequence[NDArray]) -> Sequence[Any]:
                return [output.double().numpy() for output in _listed(loaded(*(x._data for x in inputs)))]

            return check.notes(check.on_sizes(run, axes), axes)
    finally:
        logging.disable(disabled)


def _write_weights(model: Model, path: str, tolerance: float | None) -> list[str]:
    """The graph need not load: the weights of an unsupported model can be saved too."""
    from ..gluon.parameter import without_kind
    from ..interop import load_safetensors, save_safetensors

    arrays = {without_kind(name): array.tostype("default") for name, array in model.saved.items()}
    if len(arrays) != len(model.saved):
        raise ArgumentError(f"{model.params_file} has an argument and an auxiliary state of one name.")
    save_safetensors(path, arrays)
    loaded = load_safetensors(path)
    for name, array in arrays.items():
        if name not in loaded or loaded[name].asnumpy().tobytes() != array.asnumpy().tobytes():
            raise MXNetError(f"{name!r} did not come back from the new file as it was. Nothing was written.")
    return [f"Checked: all {len(arrays)} arrays read back bit for bit. The file holds no graph."]


_WRITERS = {".onnx": _write_onnx, ".pt2": _write_program, ".safetensors": _write_weights}
