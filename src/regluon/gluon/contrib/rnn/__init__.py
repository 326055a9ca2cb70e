"""Convolutional cells, an LSTM with a projection, variational dropout, and unrolling over any length."""

from ._convolutional import (
    Conv1DGRUCell,
    Conv1DLSTMCell,
    Conv1DRNNCell,
    Conv2DGRUCell,
    Conv2DLSTMCell,
    Conv2DRNNCell,
    Conv3DGRUCell,
    Conv3DLSTMCell,
    Conv3DRNNCell,
)
from ._projected import LSTMPCell
from ._variational import VariationalDropoutCell, dynamic_unroll
