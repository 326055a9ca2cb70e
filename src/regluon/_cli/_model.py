"""A saved model as the command sees it: its two files, its inputs, and the part of its graph that predicts."""

from __future__ import annotations

import argparse
import functools
import re
from typing import NamedTuple

import numpy as np

from .. import gluon, ndarray, symbol
from .._core.dtypes import FROM_FLAG, NUMPY_TYPE, as_dtype, name_of
from .._core.errors import ArgumentError, FileError, MXNetError, UnsupportedError
from .._graph import VARIABLE, Node, upstream
from ..gluon.parameter import without_kind
from ..ndarray import NDArray
from ..symbol import Symbol
from ..symbol._heads import losses_of, predicting
from ..symbol._infer import propagate
from ..symbol._matching import matched
from ..symbol._variables import is_label, weights_among
from ._files import Files, open_files
from ._guess import Shapes, guess_shapes, readers


class Given(NamedTuple):
    """One --input."""

    name: str | None
    shape: tuple[int, ...]
    dtype: str | None


def _given(text: str) -> Given:
    match = re.fullmatch(r"(?:(.+)=)?\(?\s*([1-9]\d*(?:\s*[,x]\s*[1-9]\d*)*),?\s*\)?(?::(\w+))?", text)
    if match is None:
        raise argparse.ArgumentTypeError(f"expected positive sizes, as in data=1,3,224,224; got {text!r}")
    try:
        return Given(match[1], tuple(map(int, re.split("[,x]", match[2]))), match[3] and name_of(as_dtype(match[3])))
    except MXNetError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_arguments(parser: argparse.ArgumentParser, epilog: str) -> None:
    parser.epilog, parser.formatter_class = epilog, argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add("model", metavar="MODEL", help="PREFIX-symbol.json, PREFIX-0000.params, PREFIX, a folder or an archive")
    add("--epoch", type=int, help="which weights to use (default: the latest)")
    add("--params", metavar="FILE", help="the weights, if they are not named after the graph")
    shape = "the shape of an input, as in data=1,3,224,224 or ids=1,128:int32; once for each (default: a guess)"
    add("--input", type=_given, action="append", default=[], metavar="NAME=SHAPE", help=shape)


def files_of(args: argparse.Namespace) -> Files:
    return open_files(args.model, args.epoch, args.params)


class Model:
    def __init__(self, files: Files, given: list[Given]) -> None:
        if files.graph is None:
            raise FileError(
                f"{files.weights_name} holds weights without a graph. They convert only to .safetensors. "
                "For a whole model, build the block in Python, call load_parameters, and export() it."
            )
        self._graph, self._given, self._stated = files.graph, given, files.stated
        self.graph_file, self.document = files.graph
        self.params_file, self.saved = files.weights_name, files.arrays
        self.guessed: set[str] = set()

    @functools.cached_property
    def unsupported(self) -> dict[str, str]:
        return self._graph.unsupported()

    @functools.cached_property
    def whole(self) -> Symbol:
        """Without any outputs that only train and need unsupported operators."""
        if not self.unsupported:
            return Symbol(self._graph.whole())
        if heads := self._graph.without_obstacles():
            return Symbol(heads)
        names, reason = ", ".join(self.unsupported), next(iter(self.unsupported.values()))
        raise UnsupportedError(f"{self.graph_file} has unsupported operators: {names}.\n  {reason}")

    @functools.cached_property
    def symbol(self) -> Symbol:
        """The part that predicts."""
        return Symbol(list(predicting(self.whole._values, [str(given.name) for given in self._given]).values()))

    @functools.cached_property
    def weights(self) -> dict[str, NDArray]:
        """Those that the graph reads. Some checkpoints hold a batch of their data or labels too."""
        saved = matched(self.whole._values, self.saved, str(self.params_file))
        arrays = {without_kind(name): array for name, array in saved.items()}
        variables = (node for node in upstream(self.symbol._values) if node.op == VARIABLE)
        names = [str(node.name) for node in variables if node.name != "data" and not is_label(node)]
        return {name: arrays[name] for name in names if name in arrays}

    @functools.cached_property
    def inputs(self) -> dict[str, Node]:
        nodes = upstream(self.symbol._values)
        named = {given.name for given in self._given}
        learned = {str(node.name) for node in weights_among(nodes)} - named
        if self.params_file and (missing := sorted(learned - self.weights.keys())):
            raise ArgumentError(
                f"{self.params_file} lacks {len(missing)} of the graph's weights, such as {missing[0]!r}. The two "
                "files do not belong together; or, if that is an input, give its shape with --input."
            )
        found = {str(n.name): n for n in nodes if n.op == VARIABLE and n.name not in learned | self.weights.keys()}
        if all(re.fullmatch(r"data\d+", name) for name in found):  # the order of an exported block's arguments
            found = dict(sorted(found.items(), key=lambda item: int(item[0][4:])))
        for name in named - found.keys() - ({None} if len(found) == 1 else set()):
            what = f"The model has no input {name!r}." if name else "--input needs a name, as in NAME=1,3,224,224."
            raise ArgumentError(f"{what} The inputs are {', '.join(found)}.")
        return found

    def _given_for(self, name: str) -> Given | None:
        return next((given for given in self._given[::-1] if given.name in (name, None)), None)

    @functools.cached_property
    def shapes(self) -> Shapes:
        """Of the inputs. Those that could not be guessed are left out."""
        given = {name: found.shape for name in self.inputs if (found := self._given_for(name))}
        weights = {name: array.shape for name, array in self.weights.items()}
        if given.keys() == self.inputs.keys():
            propagate(self.symbol._values, given | weights)
            return {name: given[name] for name in self.inputs}
        guesses = guess_shapes(self.symbol._values, self.inputs, given, weights, self._stated)
        self.guessed = set(guesses)
        return {name: shape for name in self.inputs if (shape := given.get(name) or guesses.get(name))}

    def complete_shapes(self) -> Shapes:
        if unknown := [name for name in self.inputs if name not in self.shapes]:
            example = " ".join(f"--input {name}=1,3,224,224" for name in unknown[:2])
            raise ArgumentError(f"Cannot guess the shape of {', '.join(unknown)}. Give it, as in {example}.")
        return self.shapes

    def dtype(self, name: str) -> str:
        if (given := self._given_for(name)) and given.dtype:
            return given.dtype
        note = self.inputs[name].notes.get("__dtype__", "")
        if note.isdigit() and int(note) in FROM_FLAG:
            return name_of(FROM_FLAG[int(note)])
        if not any(node.op in ("Cast", "Embedding") for node, _ in readers(self.symbol._values, self.inputs[name])):
            for array in self.weights.values():
                if array.ndim > 1 and array._data.is_floating_point():
                    return name_of(array._data.dtype)
        return "float32"

    def describe_inputs(self) -> str:
        shapes = ", ".join(f"{name}={','.join(map(str, shape))}" for name, shape in self.complete_shapes().items())
        return f"{shapes} (guessed)" if self.guessed else shapes

    def sample(self, shapes: Shapes, seed: int = 0) -> list[NDArray]:
        """Random inputs: ids where an Embedding reads them, and valid lengths of sequences.

        Floats lie in [0, 1], which every way of scaling pixels covers. Outside its range a model magnifies rounding.
        """
        random, arrays = np.random.RandomState(seed), []
        for name, shape in shapes.items():
            dtype = as_dtype(self.dtype(name))
            values = random.uniform(0, 1, shape) if dtype.is_floating_point else random.randint(0, 128, shape)
            for node, role in readers(self.symbol._values, self.inputs[name]):
                if node.op == "Embedding" and role == "data":
                    values = random.randint(0, node.attrs["input_dim"], shape)
                elif role.endswith("length"):
                    values = np.ones(shape)
            arrays.append(ndarray.array(values, dtype=NUMPY_TYPE[dtype]))
        return arrays

    def block(self) -> gluon.SymbolBlock:
        """With random weights, if there is no file of them."""
        block = gluon.SymbolBlock(self.symbol, [symbol.var(name) for name in self.inputs])
        block._losses = losses_of(self.whole._values)
        if self.params_file:
            block.params.load_dict(self.weights, None, False, False, "", self.params_file, True, "saved")
        else:
            known = propagate(self.symbol._values, self.complete_shapes())
            shapes = {value.node.name: shape for value, shape in known.items() if value.node.op == VARIABLE}
            for name, parameter in block.params.items():
                parameter._load_init(_plausible(name, shapes.get(name, (None,))), None, cast_dtype=True)
        return block


def _plausible(name: str, shape: tuple[int | None, ...]) -> NDArray:
    """Weights under which activations neither overflow nor sink to the slow, subnormal numbers."""
    sizes = tuple(size or 0 for size in shape)
    if not all(sizes):
        raise ArgumentError(f"The shape of {name!r} is unknown without the weights. Give their file with --params.")
    bound = float(np.sqrt(3 / np.prod(sizes[1:]))) if len(sizes) > 1 else 0.1
    middle = 1 if name.endswith(("gamma", "var", "scale")) else 0
    array: NDArray = ndarray.random.uniform(middle - bound, middle + bound, sizes)
    return array
