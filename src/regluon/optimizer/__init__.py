"""Rules that move weights along their gradients."""

from ._base import Optimizer, create, register
from ._rules import SGD, Adam
from ._updater import Updater, get_updater

__all__ = ["Optimizer", "Updater", "create", "get_updater", "register", "SGD", "Adam"]
