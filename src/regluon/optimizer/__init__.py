"""Rules that move weights along their gradients."""

from . import contrib
from ._adaptive import FTML, AdaDelta, AdaGrad, Adam, Adamax, Ftrl, Nadam, RMSProp
from ._base import Optimizer, create, register
from ._descent import DCASGD, NAG, SGD, SGLD, Signum, Test, ccSGD
from ._layerwise import LAMB, LARS, LBSGD
from ._updater import Updater, get_updater

__all__ = [
    "Optimizer",
    "Updater",
    "create",
    "get_updater",
    "register",
    "SGD",
    "ccSGD",
    "NAG",
    "Signum",
    "DCASGD",
    "SGLD",
    "Test",
    "Adam",
    "Adamax",
    "Nadam",
    "AdaGrad",
    "AdaDelta",
    "RMSProp",
    "Ftrl",
    "FTML",
    "LAMB",
    "LARS",
    "LBSGD",
]
