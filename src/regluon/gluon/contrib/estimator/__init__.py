"""A ready-made training loop, which handlers extend at its events."""

from ._checkpoints import CheckpointHandler
from ._estimator import BatchProcessor, Estimator
from ._events import BatchBegin, BatchEnd, EpochBegin, EpochEnd, EventHandler, TrainBegin, TrainEnd
from ._handlers import EarlyStoppingHandler, GradientUpdateHandler, MetricHandler, StoppingHandler, ValidationHandler
from ._logging import LoggingHandler
