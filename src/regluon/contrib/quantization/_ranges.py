"""Watches a float model's values, and chooses a range for each."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ..._core.context import Context
from ..._core.errors import ArgumentError, ArgumentTypeError
from ..._core.modes import using
from ..._graph import Node
from ..._ops.quantization import calibrate_entropy
from ...io import DataBatch
from ...ndarray import NDArray, array, zeros
from ...symbol import Symbol, _run
from ...symbol._heads import without_labels
from ._graphs import Range

Histogram = tuple[np.ndarray, np.ndarray, float, float, float]  # counts, edges, least, greatest, and the last edge
_MOST_BINS = 1 << 17


def combine_histogram(old_hist: Histogram, arr: np.ndarray, new_min: float, new_max: float, new_th: float) -> Histogram:
    """Count `arr` into a histogram, which gains bins of the same width on both sides until it reaches `new_th`."""
    counts, edges, low, high, threshold = old_hist
    if new_th > threshold:
        width = 2 * threshold / len(counts)
        if (new_th - threshold) >= width * _MOST_BINS:  # what was counted so far is next to nothing: widen the bins
            middles = (edges[:-1] + edges[1:]) / 2
            counts, threshold = np.histogram(middles, len(counts), (-new_th, new_th), weights=counts)[0], new_th
        else:
            more = math.floor((new_th - threshold) / width) + 1
            counts, threshold = np.pad(counts, more), threshold + more * width
    added, edges = np.histogram(arr, len(counts), (-threshold, threshold))
    return counts + added, edges, min(low, new_min), max(high, new_max), threshold


class _Collector:
    def __init__(self, include_layer: Collection[str] | None = None) -> None:
        self.include_layer = include_layer

    def collect(self, name: bytes | str, arr: NDArray) -> None:
        """Take in one output of the float model. It suits `Executor.set_monitor_callback`."""
        name = name.decode() if isinstance(name, bytes) else name
        if (self.include_layer is None or name in self.include_layer) and arr.size:
            values = arr.asnumpy()
            low, high = float(values.min()), float(values.max())
            if not math.isfinite(low + high):
                raise ArgumentError(
                    f"{name} is NaN or infinite on the calibration data. Mend those, or exclude the layer."
                )
            self._add(name, values, low, high)

    def _add(self, name: str, values: np.ndarray, low: float, high: float) -> None:
        raise NotImplementedError


class MinMaxCollector(_Collector):
    """Keeps each output's least and greatest value in `min_max_dict`."""

    def __init__(self, include_layer: Collection[str] | None = None) -> None:
        super().__init__(include_layer)
        self.min_max_dict: dict[str, Range] = {}

    def _add(self, name: str, values: np.ndarray, low: float, high: float) -> None:
        old = self.min_max_dict.get(name, (low, high))
        self.min_max_dict[name] = min(low, old[0]), max(high, old[1])


class HistogramCollector(_Collector):
    """Keeps a histogram of each output in `hist_dict`."""

    num_bins = 8001

    def __init__(self, include_layer: Collection[str] | None = None) -> None:
        super().__init__(include_layer)
        self.hist_dict: dict[str, Histogram] = {}

    def _add(self, name: str, values: np.ndarray, low: float, high: float) -> None:
        top = max(-low, high)
        empty = np.zeros(self.num_bins, "int64"), np.zeros(self.num_bins + 1), low, high, top
        self.hist_dict[name] = combine_histogram(self.hist_dict.get(name, empty), values.astype(float), low, high, top)


def entropy_range(histogram: Histogram, dtype: str) -> Range:
    """The range whose 8-bit form differs least from the values. It leaves out rare large ones."""
    counts, edges, low, _, threshold = histogram
    is_unsigned = low >= 0 and dtype != "int8"
    if threshold > 0:
        # An unsigned type spends all its steps on the right half of the histogram.
        tensors = torch.tensor(counts, dtype=torch.float64), torch.tensor(edges)
        threshold = calibrate_entropy(*tensors, num_quantized_bins=511 if is_unsigned else 255)[0].item()
    return 0.0 if is_unsigned else -threshold, threshold


def batches(data: object) -> Iterator[list[NDArray]]:
    """The arrays of each batch of a DataIter, without its labels; or of a DataLoader or another iterable, with them."""
    if isinstance(data, (NDArray, np.ndarray, str)) or not isinstance(data, Iterable):
        raise ArgumentTypeError(f"calib_data must be a DataIter or a DataLoader, got {type(data).__name__}.")
    if hasattr(data, "reset"):
        data.reset()
    for batch in data:
        parts = batch.data if isinstance(batch, DataBatch) else batch
        listed = parts if isinstance(parts, (list, tuple)) else [parts]
        yield [x if isinstance(x, NDArray) else array(x) for x in listed]


def watch(
    sym: Symbol,
    weights: Mapping[str, NDArray],
    names: Sequence[str],
    data: Iterable[list[NDArray]],
    most: int | None,
    collector: Any,
    ctx: Context,
) -> int:
    """Show the collector every value of the graph, for `most` examples or a little more. Returns how many it saw."""
    graph, seen = Symbol(without_labels(sym._values)), 0
    known = {name: x.as_in_context(ctx) for name, x in weights.items()}
    variables = graph.list_inputs()

    def observe(node: Node, inputs: Sequence[NDArray | None], outputs: Sequence[NDArray]) -> None:
        for name, output in zip(Symbol(node.outputs).list_outputs(), outputs, strict=True):
            collector.collect(name.encode(), output)

    for batch in data:
        if len(batch) < len(names):
            raise ArgumentError(f"The model takes {list(names)}, and a batch of calib_data has {len(batch)} arrays.")
        arrays = known | {name: x.as_in_context(ctx) for name, x in zip(names, batch, strict=False)}
        arrays |= _blanks(graph, arrays, ctx)
        for name in variables:
            if name not in weights or name in names:
                collector.collect(name.encode(), arrays[name])
        with using(recording=False, training=False):
            _run.evaluate(graph._values, arrays, observe=observe)
        seen += len(batch[0])
        if most is not None and seen >= most:
            break
    if not seen:
        raise ArgumentError("calib_data has no examples.")
    return seen


def _blanks(graph: Symbol, arrays: Mapping[str, NDArray], ctx: Context) -> dict[str, NDArray]:
    """Zeros for the first states of recurrent layers, and for labels that a loss reads."""
    missing = [name for name in graph.list_inputs() if name not in arrays]
    if not missing:
        return {}
    shapes = graph.infer_shape_partial(**{name: arrays[name].shape for name in graph.list_inputs() if name in arrays})[
        0
    ]
    found = dict(zip(graph.list_arguments(), shapes, strict=True))
    for name in missing:
        if not (("state" in name or "label" in name) and found.get(name) and all(found[name])):
            raise ArgumentError(f"Calibration has no array for {name!r}. Add it to data_names, or to the weights.")
    return {name: zeros(found[name], ctx) for name in missing}
