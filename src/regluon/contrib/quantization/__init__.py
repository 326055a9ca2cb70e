"""Conversion of float models to MXNet's 8-bit graphs."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any

from ... import ndarray, symbol
from ..._core.context import Context
from ..._core.errors import ArgumentError, ArgumentTypeError, suggestion, warn
from ..._core.modes import using
from ..._export.files import lower
from ..._graph import VARIABLE, Node, upstream
from ..._ops.fused import FUSED
from ..._ops.registry import OPERATORS
from ...context import cpu
from ...gluon import HybridBlock, SymbolBlock
from ...ndarray import NDArray
from ...symbol import Symbol
from ...symbol._fusing import fused
from . import _graphs, _ranges
from ._ranges import combine_histogram

__all__ = [
    "calib_graph",
    "combine_histogram",
    "quantize_graph",
    "quantize_model",
    "quantize_model_mkldnn",
    "quantize_net",
    "quantize_net_v2",
]

Weights = dict[str, NDArray]
_CPU = cpu()
_CHOICES = {
    "calib_mode": ("none", "naive", "entropy", "customize"),
    "quantized_dtype": ("int8", "uint8", "auto"),
    "quantize_mode": ("full", "smart"),
    "quantize_granularity": ("tensor-wise", "channel-wise"),
}


def _check(**given: object) -> None:
    for name, value in given.items():
        if value not in _CHOICES[name]:
            choices = ", ".join(map(repr, _CHOICES[name]))
            raise ArgumentError(f"{name} must be one of {choices}, got {value!r}.{suggestion(value, _CHOICES[name])}")


def _names(what: str, given: object) -> list[str]:
    if given is not None and not (isinstance(given, (list, tuple, set)) and all(isinstance(x, str) for x in given)):
        raise ArgumentError(f"{what} must be a list of names, got {given!r}.")
    return list(given or ())


def _layers(sym: Symbol) -> list[Node]:
    """With those inside fused nodes."""
    nodes = [node for node in upstream(sym._values) if node.op != VARIABLE]
    return nodes + [step for node in nodes if node.op in FUSED for step in node.attrs["fusion"].steps]


def _require_symbol(sym: object) -> None:
    if not isinstance(sym, Symbol):
        raise ArgumentTypeError(f"sym must be a Symbol, got {type(sym).__name__}. For a block, use quantize_net.")


def quantize_graph(
    sym: Symbol,
    arg_params: Mapping[str, NDArray],
    aux_params: Weights,
    ctx: Context = _CPU,
    excluded_sym_names: Sequence[str] | None = None,
    excluded_op_names: Sequence[str] | None = None,
    calib_mode: str | None = "entropy",
    quantized_dtype: str = "int8",
    quantize_mode: str = "full",
    quantize_granularity: str = "tensor-wise",
    LayerOutputCollector: Any = None,
    logger: logging.Logger | ModuleType | None = None,
) -> tuple[Symbol, Weights, Weights, Any]:
    """The 8-bit graph before calibration, its weights and states, and a collector for `calib_graph`.

    Run the float model with `collector.collect` as its monitor callback. With `calib_mode="customize"` the collector
    is `LayerOutputCollector`, which must gather a `min_max_dict`.
    """
    calib_mode = calib_mode or "none"
    _check(calib_mode=calib_mode, quantized_dtype=quantized_dtype)
    _check(quantize_mode=quantize_mode, quantize_granularity=quantize_granularity)
    _require_symbol(sym)
    if not isinstance(ctx, Context):
        raise ArgumentError(f"ctx must be one context, such as mx.cpu(), got {ctx!r}.")
    if calib_mode == "customize" and LayerOutputCollector is None:
        raise ArgumentError(
            "calib_mode='customize' needs a LayerOutputCollector, in quantize_graph or quantize_net_v2."
        )
    names, known = _names("excluded_sym_names", excluded_sym_names), {str(node.name) for node in _layers(sym)}
    if unknown := sorted(set(names) - known - set(sym.list_inputs())):
        warn(f"The model has no layer {unknown[0]!r} to exclude.{suggestion(unknown[0], known)}")
    operators = {getattr(OPERATORS.get(name), "name", name) for name in _names("excluded_op_names", excluded_op_names)}
    settings = _graphs.Settings(
        names,
        operators,
        quantized_dtype,
        quantize_mode == "smart",
        quantize_granularity == "channel-wise",
        calib_mode != "none",
    )
    result = _graphs.Quantization(sym._values, arg_params, settings)
    qsym = Symbol(result.heads)
    if logger:
        logger.info("Quantized the graph, and %d of its weights", len(result.stored))
    watched = _graphs.watched_outputs(result.heads)
    collectors = {
        "naive": _ranges.MinMaxCollector(watched),
        "entropy": _ranges.HistogramCollector(watched),
        "customize": LayerOutputCollector,
    }
    return qsym, _weights_for(qsym, arg_params), aux_params, collectors.get(calib_mode)


def _weights_for(qsym: Symbol, given: Mapping[str, NDArray]) -> Weights:
    """Those that the graph reads. Integers that are not among them yet are made from the floats."""
    weights = {}
    for name in qsym.list_arguments():
        if name in given:
            weights[name] = given[name]
        elif name.endswith("_quantize") and (floats := given.get(name.removesuffix("_quantize"))) is not None:
            floats = floats.as_nd_ndarray().astype("float32")
            parts = ndarray.contrib.quantize(floats, floats.min().reshape(1), floats.max().reshape(1), out_type="int8")
            weights.update(zip((name, f"{name}_min", f"{name}_max"), parts, strict=True))
    return weights


def calib_graph(
    qsym: Symbol,
    arg_params: Mapping[str, NDArray],
    aux_params: Weights,
    collector: Any,
    calib_mode: str | None = "entropy",
    quantized_dtype: str = "int8",
    logger: logging.Logger | ModuleType | None = None,
) -> tuple[Symbol, Weights, Weights]:
    """What `quantize_graph` gave, with the ranges that its collector has gathered since."""
    _check(calib_mode=calib_mode or "none", quantized_dtype=quantized_dtype)
    _require_symbol(qsym)
    if calib_mode in (None, "none"):
        raise ArgumentError("calib_graph needs the calib_mode that quantize_graph was given, and not 'none'.")
    gathered = getattr(collector, "hist_dict" if calib_mode == "entropy" else "min_max_dict", None)
    watched = _graphs.watched_outputs(qsym._values)
    if gathered is None or (watched and not gathered):
        raise ArgumentError(
            f"The collector has gathered nothing for calib_mode={calib_mode!r}. Give quantize_graph the same mode, "
            "and run the float model with collector.collect as its monitor callback."
        )
    ranges = {name: gathered[name] for name in watched if name in gathered}
    if calib_mode == "entropy":
        ranges = {name: _ranges.entropy_range(histogram, quantized_dtype) for name, histogram in ranges.items()}
    if logger:
        for name, (low, high) in ranges.items():
            logger.debug("The range of %s is %g to %g", name, low, high)
    qsym = Symbol(_graphs.calibrated(qsym._values, ranges))
    return qsym, _weights_for(qsym, arg_params), aux_params


def _quantized(
    sym: Symbol,
    arg_params: Mapping[str, NDArray],
    aux_params: Weights,
    names: Sequence[str],
    data: Iterable[list[NDArray]] | None,
    most: int | None,
    **options: Any,
) -> tuple[Symbol, Weights, Weights]:
    """`options` are those of `quantize_graph`."""
    weights = {name: x for name, x in arg_params.items() if name not in names}  # some checkpoints hold a batch
    qsym, qargs, aux_params, collector = quantize_graph(sym, weights, aux_params, **options)
    if collector is None:
        return qsym, qargs, aux_params
    mode, logger = options["calib_mode"], options["logger"]
    if data is None:
        raise ArgumentError(f"calib_mode={mode!r} needs calib_data. Without data, pass calib_mode='none'.")
    seen = _ranges.watch(sym, weights | dict(aux_params or {}), names, data, most, collector, options["ctx"])
    if logger:
        logger.info("Calibrating on %d examples", seen)
    return calib_graph(qsym, qargs, aux_params, collector, mode, options["quantized_dtype"], logger)


def quantize_model(
    sym: Symbol,
    arg_params: Mapping[str, NDArray],
    aux_params: Weights,
    data_names: Sequence[str] = ("data",),
    label_names: Sequence[str] | None = ("softmax_label",),
    ctx: Context = _CPU,
    excluded_sym_names: Sequence[str] | None = None,
    excluded_op_names: Sequence[str] | None = None,
    calib_mode: str | None = "entropy",
    calib_data: Iterable[object] | None = None,
    num_calib_examples: int | None = None,
    quantized_dtype: str = "int8",
    quantize_mode: str = "smart",
    quantize_granularity: str = "tensor-wise",
    logger: logging.Logger | ModuleType | None = None,
) -> tuple[Symbol, Weights, Weights]:
    """A checkpoint in 8 bits: its graph, its weights and its auxiliary states.

    Ranges are the extremes on `calib_data` ("naive"), leave out rare values ("entropy"), or are found anew for each
    batch ("none"). "smart" quantizes a cheap layer only between two 8-bit ones. Calibration needs no labels.
    """
    names = _names("data_names", data_names)
    offered = [desc[0] for desc in getattr(calib_data, "provide_data", None) or ()]
    return _quantized(
        sym,
        arg_params,
        aux_params,
        offered if sorted(offered) == sorted(names) else names,
        None if calib_data is None else _ranges.batches(calib_data),
        num_calib_examples,
        ctx=ctx,
        excluded_sym_names=excluded_sym_names,
        excluded_op_names=excluded_op_names,
        calib_mode=calib_mode,
        quantized_dtype=quantized_dtype,
        quantize_mode=quantize_mode,
        quantize_granularity=quantize_granularity,
        logger=logger,
    )


def quantize_model_mkldnn(sym: Symbol, *args: Any, **kwargs: Any) -> tuple[Symbol, Weights, Weights]:
    """Like `quantize_model`, with the same arguments, after fusing the layers as MXNet's kernels for the CPU need."""
    _require_symbol(sym)
    return quantize_model(Symbol(fused(sym._values)), *args, **kwargs)


def _called(network: HybridBlock, inputs: list[NDArray]) -> int:
    """Call the network with as many of a batch's arrays as it takes, and return how many. The rest are labels."""
    for count in range(len(inputs), 1, -1):
        try:
            network(*inputs[:count])
        except TypeError:
            continue
        return count
    network(inputs[0])
    return 1


def quantize_net_v2(
    network: HybridBlock,
    quantized_dtype: str = "auto",
    quantize_mode: str = "full",
    quantize_granularity: str = "tensor-wise",
    exclude_layers: Sequence[str] | None = None,
    exclude_layers_match: Sequence[str] | None = None,
    exclude_operators: Sequence[str] | None = None,
    calib_data: Iterable[object] | None = None,
    data_shapes: Sequence[Any] | None = None,
    calib_mode: str | None = "none",
    num_calib_examples: int | None = None,
    ctx: Context = _CPU,
    LayerOutputCollector: Any = None,
    logger: logging.Logger | ModuleType | None = None,
) -> SymbolBlock:
    """A block in 8 bits, with fused layers on the CPU. `network` is hybridized, and keeps its weights.

    It needs `calib_data` or, with `calib_mode="none"`, `data_shapes`: a DataDesc for each input.
    `exclude_layers_match` excludes the layers whose names contain one of its strings.
    """
    if not isinstance(network, HybridBlock):
        raise ArgumentTypeError(f"network must be a HybridBlock, got {type(network).__name__}.")
    if not isinstance(ctx, Context):
        raise ArgumentError(f"ctx must be one context, such as mx.cpu(), got {ctx!r}.")
    data = None
    if calib_data is not None:
        rest = _ranges.batches(calib_data)
        if (example := next(rest, None)) is None:
            raise ArgumentError("calib_data has no examples.")
        data, example = itertools.chain([example], rest), example[: len(data_shapes) if data_shapes else None]
    elif data_shapes:
        example = [ndarray.zeros(desc[1], ctx, getattr(desc, "dtype", "float32")) for desc in data_shapes]
    else:
        raise ArgumentError("quantize_net needs calib_data, or data_shapes such as [mx.io.DataDesc('data', (1, 8))].")
    home = next((param.list_ctx()[0] for param in network.collect_params().values()), ctx)
    network.hybridize()
    with using(recording=False, training=False):
        count = _called(network, [x.as_in_context(home) for x in example])
    names = ["data"] if count == 1 else [f"data{number}" for number in range(count)]
    sym, arrays, *_ = lower(network)
    _graphs.mark_residual_sums(sym, {name: x.shape for name, x in zip(names, example, strict=False)})
    if ctx.device_type != "gpu":
        sym = Symbol(fused(sym._values))
    patterns = _names("exclude_layers_match", exclude_layers_match)
    matched = [str(node.name) for node in _layers(sym) if any(pattern in str(node.name) for pattern in patterns)]
    states = {name: arrays[name] for name in sym.list_auxiliary_states()}
    qsym, weights, states = _quantized(
        sym,
        {name: x for name, x in arrays.items() if name not in states},
        states,
        names,
        data,
        num_calib_examples,
        ctx=ctx,
        excluded_sym_names=_names("exclude_layers", exclude_layers) + matched,
        excluded_op_names=_names("exclude_operators", exclude_operators),
        calib_mode=calib_mode,
        quantized_dtype=quantized_dtype,
        quantize_mode=quantize_mode,
        quantize_granularity=quantize_granularity,
        LayerOutputCollector=LayerOutputCollector,
        logger=logger,
    )
    block = SymbolBlock(qsym, [symbol.var(name) for name in names])
    block.params.load_dict(weights | states, ctx, cast_dtype=True, dtype_source="saved")
    return block


def quantize_net(
    network: HybridBlock,
    quantized_dtype: str = "auto",
    quantize_mode: str = "full",
    exclude_layers: Sequence[str] | None = None,
    exclude_layers_match: Sequence[str] | None = None,
    exclude_operators: Sequence[str] | None = None,
    calib_data: Iterable[object] | None = None,
    data_shapes: Sequence[Any] | None = None,
    calib_mode: str | None = "none",
    num_calib_examples: int | None = None,
    ctx: Context = _CPU,
    logger: logging.Logger | ModuleType | None = None,
) -> SymbolBlock:
    """`quantize_net_v2`, with one range for each weight."""
    return quantize_net_v2(
        network,
        quantized_dtype,
        quantize_mode,
        "tensor-wise",
        exclude_layers,
        exclude_layers_match,
        exclude_operators,
        calib_data,
        data_shapes,
        calib_mode,
        num_calib_examples,
        ctx,
        logger=logger,
    )
