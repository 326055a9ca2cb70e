"""Recurrent cells that build Symbols, and bucketed sentences to train them on. Gluon's cells are in `gluon.rnn`."""

from ._cell import BaseRNNCell, RNNParams, rnn_unroll
from ._checkpoints import do_rnn_checkpoint, load_rnn_checkpoint, save_rnn_checkpoint
from ._composite import BidirectionalCell, SequentialRNNCell
from ._convolutional import BaseConvRNNCell, ConvGRUCell, ConvLSTMCell, ConvRNNCell
from ._fused import FusedRNNCell
from ._gated import GRUCell, LSTMCell, RNNCell
from ._modifiers import DropoutCell, ModifierCell, ResidualCell, ZoneoutCell
from ._sentences import BucketSentenceIter, encode_sentences

__all__ = [
    "RNNParams",
    "BaseRNNCell",
    "RNNCell",
    "LSTMCell",
    "GRUCell",
    "FusedRNNCell",
    "SequentialRNNCell",
    "BidirectionalCell",
    "DropoutCell",
    "ModifierCell",
    "ZoneoutCell",
    "ResidualCell",
    "BaseConvRNNCell",
    "ConvRNNCell",
    "ConvLSTMCell",
    "ConvGRUCell",
    "rnn_unroll",
    "save_rnn_checkpoint",
    "load_rnn_checkpoint",
    "do_rnn_checkpoint",
    "encode_sentences",
    "BucketSentenceIter",
]
