"""Iterators over batches, as `Module` takes them."""

from ._arrays import NDArrayIter
from ._base import DataBatch, DataDesc, DataIter
from ._files import MXDataIter
from ._images import (
    ImageDetRecordIter,
    ImageRecordInt8Iter,
    ImageRecordIter,
    ImageRecordIter_v1,
    ImageRecordUInt8Iter,
    ImageRecordUInt8Iter_v1,
)
from ._libsvm import LibSVMIter
from ._tables import CSVIter, MNISTIter
from ._wrappers import PrefetchingIter, ResizeIter
