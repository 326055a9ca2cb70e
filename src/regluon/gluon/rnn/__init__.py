"""Recurrent networks: layers that run a whole sequence in one operator, and cells that take one step at a time."""

from ._cell import HybridRecurrentCell, RecurrentCell
from ._composite import BidirectionalCell, HybridSequentialRNNCell, SequentialRNNCell
from ._fused import GRU, LSTM, RNN
from ._gated import GRUCell, LSTMCell, RNNCell
from ._modifiers import DropoutCell, ModifierCell, ResidualCell, ZoneoutCell
