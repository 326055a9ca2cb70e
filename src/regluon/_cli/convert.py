"""Write a saved model in another format, and check the result."""

from __future__ import annotations

import argparse
import logging
import os
import pathlib
import shutil
import tempfile
import warnings
from collections.abc import Sequence
from typing import Any

import torch

from .._core.errors import ArgumentError, FileError, MXNetError, UnsupportedError
from .._core.lazy import optional
from .._formats.files import writing
from ..gluon import SymbolBlock
from ..ndarray import NDArray
from ..ndarray._interceptors import traced_by
from ..optimizer import Optimizer
from ._check import Axis, Check, listed
from ._files import Files
from ._guess import Shapes
from ._model import Model, add_arguments, files_of
from ._text import harmless

SUMMARY = "convert a saved model to PyTorch source, ONNX, a PyTorch program or safetensors, and check the result"
_EPILOG = """\
examples:
  regluon convert resnet-symbol.json -o resnet.py
  regluon convert resnet-symbol.json -o resnet.onnx
  regluon convert model.tar.gz -o model.onnx
  regluon convert resnet --epoch 90 --input data=1,3,224,224 -o resnet.pt2

formats:
  .py            PyTorch source to read and train, with its weights beside it (pip install 'regluon[safetensors]')
  .onnx          for ONNX Runtime and others (pip install 'regluon[onnx]')
  .pt2           for plain PyTorch: torch.export.load("resnet.pt2").module()
  .safetensors   the weights alone (pip install 'regluon[safetensors]')

Training heads and their labels are dropped. The result is run on random input, and is kept only if it agrees with
the original. The exit status is 0 on success, 1 on failure, and 2 for a wrong command line."""
_ENDINGS = (".py", ".onnx", ".pt2", ".safetensors")


def configure(parser: argparse.ArgumentParser) -> None:
    add_arguments(parser, _EPILOG)
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="its ending chooses the format")
    meaning = "the error allowed, as a share of each output's largest value (default: 0.001; 0.02 for float16)"
    parser.add_argument("--tolerance", type=float, metavar="SHARE", help=meaning)


def main(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    ending = os.path.splitext(args.output)[1].lower()
    if ending not in _ENDINGS:
        parser.error(f"OUT must end in {', '.join(_ENDINGS)}; got {args.output!r}")
    if args.tolerance is not None and not args.tolerance >= 0:
        parser.error(f"--tolerance must not be negative or NaN, got {args.tolerance}")
    files = files_of(args)
    if files.graph and files.weights_name is None:
        raise FileError(f"There are no weights beside {files.graph.name}. Name their file with --params.")
    if ending == ".py":
        print(*map(harmless, _write_source(files, args)), sep="\n")
        return 0
    # The target is opened first, so that a wrong folder shows before the work.
    with writing(args.output) as target, tempfile.TemporaryDirectory() as folder:
        draft = os.path.join(folder, os.path.basename(args.output))  # a large ONNX model names its weights' file
        if ending == ".safetensors":
            notes = _write_weights(files, draft)
        else:
            write = _write_onnx if ending == ".onnx" else _write_program
            notes = write(Model(files, args.input), draft, args.tolerance)
        with open(draft, "rb") as source:
            shutil.copyfileobj(source, target)
        size = target.tell()
        if os.path.exists(f"{draft}.data"):
            target.flush()  # so that neither file lands if the disk is full
            with open(f"{draft}.data", "rb") as source, writing(f"{args.output}.data") as weights:
                shutil.copyfileobj(source, weights)
                size += weights.tell()
            notes = [*notes, f"Its weights are in {args.output}.data, which must stay beside it."]
    print(*map(harmless, [f"Wrote {args.output} ({_amount(size)}) from {files.weights_name}.", *notes]), sep="\n")
    return 0


def _amount(size: int) -> str:
    return f"{size / 1e3:,.0f} kB" if size >= 10_000 else f"{size:,} bytes"


def _freeze_as_saved(block: SymbolBlock, model: Model) -> None:
    """A SymbolBlock ignores the graph's `lr_mult`, which the model was trained with."""
    for name, rate in Optimizer(sym=model.symbol).lr_mult.items():
        if name in block.params:
            block.params[name].lr_mult = rate


def _write_source(files: Files, args: argparse.Namespace) -> list[str]:
    from ..interop._source.draws import FixedDraws, FixedOperators
    from ..interop._source.export import draft, keep

    target = pathlib.Path(args.output)
    if not target.parent.is_dir():
        raise FileError(f"Cannot write {target}: there is no folder {target.parent}.")
    model = Model(files, args.input)
    check = Check(model, args.tolerance)
    _freeze_as_saved(check.block, model)
    name = None if target.stem.lower() in ("model", "ported") else target.stem
    with tempfile.TemporaryDirectory() as folder:
        examples = model.sample(check.shapes)
        written = draft(check.block, pathlib.Path(folder, "model.py"), examples, name, tolerance=args.tolerance)

        def run(inputs: Sequence[NDArray]) -> Sequence[Any]:
            with torch.no_grad(), FixedDraws():
                return [output.double().numpy() for output in listed(written.model(*(x._data for x in inputs)))]

        with traced_by(FixedOperators()):
            groups = [group for group in check.open_groups if check.agrees(run, check.grown([group]))]
            notes = check.report(run, groups, list(check.shapes), written.outputs)
        lines = len(written.files[0].read_text(encoding="utf-8").splitlines())
        source, weights = keep(written.files, target)
    if (error := written.verdict.gradients) is not None:
        notes.insert(1, f"The largest relative error of a gradient is {error:.1e}.")
    if written.verdict.was_widened:
        notes.insert(1, "Some values were compared in float64, because rounding tipped a relu or a tie.")
    first = (
        f"Wrote {source} ({lines} lines) and {weights} ({_amount(os.path.getsize(weights))}) from {files.weights_name}."
    )
    return [first, *notes, *written.verdict.gaps, *written.remarks]


def _write_onnx(model: Model, path: str, tolerance: float | None) -> list[str]:
    runtime = optional("onnxruntime", "Writing and checking ONNX", "regluon[onnx]")
    from ..onnx import export_block
    from ..onnx._symbols import _output_names

    check, names = Check(model, tolerance), list(model.inputs)
    examples = model.sample(check.shapes)
    export_block(check.block, path, *examples, input_names=names, output_names=_output_names(model.symbol, names))
    options, quiet = runtime.SessionOptions(), runtime.RunOptions()
    options.log_severity_level = quiet.log_severity_level = 4  # what it would log comes as an error too
    try:
        session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        declared = {given.name: given.shape for given in session.get_inputs()}

        def run(inputs: Sequence[NDArray]) -> Sequence[Any]:
            named = dict(zip(names, inputs, strict=True))
            found: Sequence[Any] = session.run(None, {name: named[name].asnumpy() for name in declared}, quiet)
            return found

        fixed = {(name, at) for name, shape in declared.items() for at, size in enumerate(shape) if type(size) is int}
        groups = [group for group in check.open_groups if fixed.isdisjoint(group)]
        return check.report(run, groups, list(declared), [output.name for output in session.get_outputs()])
    except MXNetError:
        raise
    except Exception as failure:  # its errors have no base class
        raise MXNetError(f"ONNX Runtime cannot run the converted model: {failure}") from None


def _write_program(model: Model, path: str, tolerance: float | None) -> list[str]:
    """Leave as many sizes open as will do: all, the batch's, or none."""
    from ..interop import to_torch
    from ..interop._torch_export import ReadsValues

    check = Check(model, tolerance)
    module, failure = to_torch(check.block), None
    # Strides let a dense layer take a few sizes around the guess, so even those axes are offered to torch at first.
    every = [(name, at) for name, shape in check.shapes.items() for at in range(len(shape))]
    batches = [([group], group) for group in check.open_groups if group[0][1] < 2]  # sequences often have theirs second
    for groups, offered in ((check.open_groups, every), *batches, ([], [])):
        if shapes := check.grown(groups):
            try:
                return _try_program(module, model, check, path, shapes, groups, offered)
            except ReadsValues as error:
                raise UnsupportedError(f"{error}\nONNX may have them: convert to .onnx.") from None
            except Exception as error:  # torch.export raises errors of many kinds
                failure = error
    if isinstance(failure, MXNetError):
        raise failure
    raise MXNetError(f"torch.export failed: {str(failure).strip().partition(chr(10))[0]}")


def _try_program(
    module: Any, model: Model, check: Check, path: str, shapes: Shapes, groups: list[list[Axis]], offered: list[Axis]
) -> list[str]:
    example = tuple(array._data for array in model.sample(shapes))
    dynamic = [
        {at: torch.export.Dim.AUTO for at, size in enumerate(shape) if (name, at) in offered and size > 1}
        for name, shape in shapes.items()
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
                return [output.double().numpy() for output in listed(loaded(*(x._data for x in inputs)))]

            most = _largest_sizes(program, list(shapes))
            notes = check.report(run, groups, list(shapes), model.symbol.list_outputs(), most)
            return [*notes, "A program has no names: it takes and gives them in that order."]
    finally:
        logging.disable(disabled)


def _largest_sizes(program: torch.export.ExportedProgram, names: list[str]) -> dict[Axis, int]:
    """The bounds that torch has put on open axes. Those that only keep a count within 32 bits are left out."""
    bounds = {str(size): each.upper for size, each in program.range_constraints.items() if each.upper < 1 << 20}
    inputs = [node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
    return {
        (name, at): int(bounds[str(size)])
        for name, node in zip(names, inputs, strict=True)
        for at, size in enumerate(node.meta["val"].shape)
        if str(size) in bounds
    }


def _write_weights(files: Files, path: str) -> list[str]:
    """The graph need not load: the weights of an unsupported model can be saved too."""
    from ..gluon.parameter import without_kind
    from ..interop import load_safetensors, save_safetensors

    arrays = {without_kind(name): array.tostype("default") for name, array in files.arrays.items()}
    if len(arrays) != len(files.arrays):
        raise ArgumentError(f"{files.weights_name} has an argument and an auxiliary state of one name.")
    save_safetensors(path, arrays)
    loaded = load_safetensors(path)
    for name, array in arrays.items():
        if name not in loaded or loaded[name].asnumpy().tobytes() != array.asnumpy().tobytes():
            raise MXNetError(f"{name!r} did not come back from the new file as it was. Nothing was written.")
    return [f"Checked: all {len(arrays)} arrays read back bit for bit. The file holds no graph."]
