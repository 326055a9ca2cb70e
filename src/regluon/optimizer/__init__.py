"""Rules that move weights along their gradients."""

from ._base import Optimizer, Updater, create, get_updater, register
from ._rules import SGD, Adam

__all__ = ["Optimizer", "Updater", "create", "get_updater", "register", "SGD", "Adam"]
