"""The dtypes of an operator's results, for those who cannot run it.

Outputs and inputs, other than those marked AnyTensor, share one dtype. An operator states its exceptions in the traits
`dtypes` and `usual_dtypes`, and the tests hold them against what it really returns.
"""

import contextlib
import functools

import torch

from .._core.dtypes import as_dtype
from .registry import Attrs, Dtypes, Env, Operator, OutputDtypes


def output_dtypes(op: Operator, attrs: Attrs, inputs: Dtypes) -> OutputDtypes:
    """Of the first outputs. The others are SHARED."""
    if op.dtypes is not None:
        return op.dtypes(attrs, inputs) if callable(op.dtypes) else op.dtypes
    if op.numpy:
        return _tried(op, attrs, inputs)
    if "dtype" in op.attrs and (attrs.dtype or not op.inputs or op.name.startswith("_sample_")):
        return [as_dtype(attrs.dtype)]
    return []


def _tried(op: Operator, attrs: Attrs, inputs: Dtypes) -> OutputDtypes:
    """A NumPy-mode operator promotes, so it is asked, on arrays of ones. Some shape usually suits it."""
    count = op.output_count(vars(attrs))
    known = [dtype for dtype in inputs if dtype is not None]
    if len(known) < len(inputs):
        return [None] * count
    env = {"env": Env(False, False, torch.device("cpu"))} if op.takes_env else {}
    shapes = [(1, 1), (1,), (1,) * 6, (6, 6)] if known and not op.random else []
    for shape in shapes:
        with contextlib.suppress(RuntimeError, IndexError, ValueError):
            result = op.fn(*(torch.ones(shape, dtype=dtype) for dtype in known), **vars(attrs), **env)
            return [output.dtype for output in ([result] if isinstance(result, torch.Tensor) else result)]
    common = functools.reduce(torch.promote_types, known) if known else torch.float32
    return [getattr(attrs, "dtype", None) or common] * count


def usual_dtype(op: Operator, attrs: Attrs, name: str, data: torch.dtype | None) -> torch.dtype | None:
    """Of an input that is free to have its own, where nothing else says."""
    if op.usual_dtypes is not None:
        return op.usual_dtypes(attrs, data).get(name)
    return data if op.numpy or name.endswith(("label", "length", "lengths")) else None
