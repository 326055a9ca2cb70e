"""What the recorder does with arrays and blocks, in calls that MXNet and regluon both have."""

import importlib
from typing import Any, Callable, Dict, Iterator, List

import numpy as np

mx: Any = importlib.import_module("mxnet")  # the real one, or regluon under its alias


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """The same nest of lists, tuples and dicts, with each array changed."""
    if isinstance(value, mx.nd.NDArray):
        return change(value)
    if not leaves(value):
        return value
    if isinstance(value, dict):
        return {key: mapped(item, change) for key, item in value.items()}
    items = [mapped(item, change) for item in value]
    return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)


def leaves(value: Any) -> List[Any]:
    """The arrays in such a nest."""
    if isinstance(value, (list, tuple, dict)):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in leaves(item)]
    return [value] if isinstance(value, mx.nd.NDArray) else []


def is_numpy_mode(x: Any) -> bool:
    return type(x).__name__ != "NDArray" and any(kind.__name__ in ("ndarray", "_Symbol") for kind in type(x).__mro__)


def classic(x: Any) -> Any:
    return x.as_nd_ndarray() if is_numpy_mode(x) else x


def of_kind(x: Any, model: Any) -> Any:
    return x.as_np_ndarray() if is_numpy_mode(model) else x


def context_of(x: Any) -> Any:
    return classic(x).context


def like(values: np.ndarray, model: Any) -> Any:
    """The values as an array of the model's class, dtype, storage and context."""
    if is_numpy_mode(model):
        return mx.np.array(values, dtype=model.dtype, ctx=context_of(model))
    array = mx.nd.array(values, model.context, model.dtype)
    return array if model.stype == "default" else array.tostype(model.stype)


def has_fractions(values: np.ndarray) -> bool:
    """Whole numbers may be ids, labels or lengths, which have no gradient and must not be rounded."""
    return values.dtype.kind == "f" and bool((values != np.floor(values)).any())


def members(block: Any) -> Iterator[Any]:
    """A block and all below it."""
    yield block
    for child in block._children.values():
        yield from members(child)


def paths_in(block: Any, path: str = "") -> Dict[int, str]:
    """Such as `features.3`, by the `id` of each block."""
    children = block._children
    if isinstance(block, mx.gluon.data.vision.transforms.Compose):
        children = {str(at): child for at, child in enumerate(_ungrouped(block))}
    paths = {id(block): path}
    for name, child in children.items():
        paths.update(paths_in(child, f"{path}.{name}" if path else name))
    return paths


def _ungrouped(block: Any) -> Iterator[Any]:
    """MXNet's Compose gathers runs of transforms in a HybridSequential, and regluon's does not."""
    for child in block._children.values():
        if type(child) is mx.gluon.nn.HybridSequential:
            yield from _ungrouped(child)
        else:
            yield child


def copies_of(parameter: Any) -> List[Any]:
    """Its array on each context; none while it waits for a shape, or is sparse."""
    try:
        return [] if parameter._deferred_init else list(parameter.list_data())
    except (RuntimeError, mx.base.MXNetError):
        return []


def gradients_of(parameter: Any) -> List[Any]:
    return list(parameter.list_grad()) if parameter.grad_req != "null" and copies_of(parameter) else []


def on_context(arrays: List[Any], context: Any) -> Any:
    return next((x for x in arrays if context_of(x) == context), arrays[0])
