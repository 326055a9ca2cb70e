"""SymbolBlock: a block made from a Symbol, such as an exported model."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .. import symbol
from .._core.dtypes import FROM_FLAG, NUMPY_TYPE
from .._core.errors import ArgumentError, ArgumentTypeError, UsageError, suggestion
from .._formats.deliveries import archive_of, delivered
from .._formats.files import Path
from .._frontend.numpy_methods import NumpyMethods
from .._graph import VARIABLE, Node, Value, upstream
from .._ops.attributes import parse_shape
from ..ndarray import NDArray, _structure
from ..symbol import Symbol, _run, _saved
from ..symbol._heads import losses_of, predicting, without_labels
from ..symbol._matching import matched
from ..symbol._quantized_types import int8_weights
from ..symbol._variables import is_label
from ._hybrid_block import HybridBlock
from ._types import Contexts
from .parameter import Parameter, ParameterDict, by_name, named_arrays, without_kind

_DTYPES = {str(flag): NUMPY_TYPE[dtype] for flag, dtype in FROM_FLAG.items()}


class SymbolBlock(HybridBlock):
    """Runs `outputs` on arrays given for `inputs`. Its other variables are parameters, perhaps from `params`.

    A training head such as SoftmaxOutput whose label is in neither becomes the operator that it predicts with.
    """

    def __init__(
        self, outputs: Symbol | Sequence[Any], inputs: Symbol | Sequence[object], params: ParameterDict | None = None
    ) -> None:
        super().__init__()
        self._prefix, self._params = "", ParameterDict("", params)
        self._input_names = [str(variable.name) for variable in _variables(inputs)]
        while isinstance(outputs, (list, tuple)) and len(outputs) == 1:
            outputs = outputs[0]
        members, self._layout = _structure.flatten(_split_groups(outputs))
        supplied = [*self._input_names, *(params or ())]
        self._symbol = Symbol(without_labels(symbol.Group(members)._values, supplied))
        self._losses = losses_of(symbol.Group(members)._values)
        arguments, states = self._symbol._variables()
        known = [str(node.name) for node in arguments + states]
        for name in self._input_names:
            if name not in known and len(self._input_names) == 1:
                raise ArgumentError(
                    f"The graph has no input {name!r}.{suggestion(name, known)} Its first is {known[:1]}."
                )
        integers = int8_weights(self._symbol._values)
        for nodes, learned in ((arguments, True), (states, False)):
            for node in nodes:
                if node.name not in self._input_names:
                    self._declare(node, learned and node not in integers, "int8" if node in integers else "float32")
        shared = os.path.commonprefix(list(self._params.keys()))  # noqa: RUF071  (these are names, not paths)
        self._reg_params = {name.removeprefix(shared): param for name, param in self._params.items()}
        self._active, self._cache.backend = True, getattr(outputs, "_backend", None)

    def _given_graph(self) -> tuple[Symbol, _structure.Layout]:
        return self._symbol, self._layout

    def _declare(self, node: Node, learned: bool, dtype: str = "float32") -> Parameter:
        return self._params._find(str(node.name)) or self._params.get(
            str(node.name),
            shape=parse_shape(node.notes.get("__shape__", ())) or None,
            dtype=_DTYPES.get(node.notes.get("__dtype__", ""), dtype),
            allow_deferred_init=True,
            differentiable=learned,
        )

    @staticmethod
    def imports(
        symbol_file: Path,
        input_names: str | list[str] | None = None,
        param_file: Path | None = None,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
    ) -> SymbolBlock:
        """Load what `export` wrote. `input_names` are usually "data", or "data0", "data1"... if there are several.

        `symbol_file` may be a model's archive, which has the weights too. A training graph needs no labels.
        """
        graph, param_file, saved = _read(symbol_file, param_file)
        try:
            saved = matched(graph._values, saved, str(param_file))
        except UsageError:
            if not allow_missing:
                raise
        stored = set(map(without_kind, saved))
        if input_names is None:
            likely = [name for name in graph.list_arguments() if name not in stored and not name.endswith("label")]
            raise ArgumentTypeError(f"SymbolBlock.imports needs input_names. They are among {likely[:8]}.")
        names = [input_names] if isinstance(input_names, str) else input_names
        complete = param_file is not None and not allow_missing
        block = SymbolBlock(_runnable(graph, names, stored, complete), [symbol.var(name) for name in names])
        block._losses = losses_of(graph._values)
        if param_file is None:
            return block
        # Some checkpoints hold a batch of their labels or data too.
        unneeded = set(graph.list_inputs()) - set(block.params)
        arrays = {name: x for name, x in saved.items() if without_kind(name) not in unneeded}
        missing = sorted(set(block.params) - set(map(without_kind, arrays)))
        if 0 < len(missing) < 4 and len(missing) < len(block.params.keys()) and not allow_missing:
            raise UsageError(
                f"Parameter {', '.join(map(repr, missing))} is missing in {param_file}. If it is an input of the "
                f"model, add it to input_names; otherwise the two files do not belong together."
            )
        block.params.load_dict(arrays, ctx, allow_missing, ignore_extra, "", param_file, True, "saved")
        return block

    def __repr__(self) -> str:
        return f"{type(self).__name__}(\n{self._symbol} : {len(self._input_names)} -> {len(self._symbol)}\n)"

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        given = [leaf for leaf in _structure.flatten(args)[0] if leaf is not None]
        if kwargs or len(given) != len(self._input_names):
            raise ArgumentTypeError(f"The block takes {self._input_names} by position, and got {len(given)} inputs.")
        inputs = dict(zip(self._input_names, given, strict=True))
        if given and all(isinstance(x, Symbol) for x in given):
            variables = {name: param.var() for name, param in self._params.items()}
            used = set(self._symbol.list_inputs())
            given_by_name: dict[str, Any] = {name: x for name, x in (inputs | variables).items() if name in used}
            composed = self._symbol(**given_by_name)
            results = list(composed.as_np_ndarray() if isinstance(given[0], NumpyMethods) else composed)
        elif all(isinstance(x, NDArray) for x in given):
            ctx = given[0].context if given else None
            weights = {name: param.data(ctx) for name, param in self._params.items()}
            results = _run.evaluate(self._symbol._values, inputs | weights)  # type: ignore[assignment]
        else:
            raise ArgumentTypeError("A block takes NDArrays. Convert other arrays with mx.nd.array().")
        return _structure.rebuild(self._layout, results)


def _read(symbol_file: Path, param_file: Path | None) -> tuple[Symbol, Path | None, Mapping[str, NDArray]]:
    """The graph, the name of the file of weights, and its arrays."""
    if param_file not in (None, symbol_file) or not archive_of(symbol_file):
        graph = Symbol(_saved.read_graph(symbol_file).heads())
        return graph, param_file, {} if param_file is None else named_arrays(param_file)
    with delivered(symbol_file) as delivery:
        graph, name = Symbol(_saved.graph_in(delivery).heads()), delivery.weights()
        if name is None and param_file is not None:
            raise delivery.lacks("weights")
        return graph, name, {} if name is None else by_name(_saved.weights_in(delivery, name), name)


def _runnable(graph: Symbol, inputs: Sequence[str], stored: set[str], complete: bool) -> Symbol:
    """The whole graph if nothing that it reads is lacking, as in MXNet, and otherwise the part that predicts."""

    def lacking(heads: Sequence[Value]) -> set[str]:
        variables = (node for node in upstream(heads) if node.op == VARIABLE and (complete or is_label(node)))
        return {str(node.name) for node in variables}.difference(inputs, stored)

    before = lacking(without_labels(graph._values, inputs))
    if before and lacking(part := list(predicting(graph._values, inputs).values())) < before:
        return Symbol(part)
    return graph


def _variables(inputs: Symbol | Sequence[object]) -> list[Symbol]:
    found = _structure.flatten(_split_groups(inputs))[0]
    if not all(isinstance(leaf, Symbol) and leaf._values[0].node.op == VARIABLE for leaf in found):
        raise ArgumentTypeError("SymbolBlock's inputs must be variables, such as mx.sym.var('data').")
    return found


def _split_groups(value: object) -> object:
    if isinstance(value, (list, tuple)):
        return [_split_groups(item) for item in value]
    return list(value) if isinstance(value, Symbol) and len(value) > 1 else value
