"""Iterators over batches, as `Module` takes them."""

from ._arrays import NDArrayIter
from ._base import DataBatch, DataDesc, DataIter
from ._wrappers import PrefetchingIter, ResizeIter
