"""Arrays, and a function for every operator. Also known as `mx.nd`."""

import sys as _sys

import torch as _torch

from .._frontend.namespaces import populate as _populate
from ._array import NDArray as NDArray
from ._control import cond as _cond  # registers the three with `contrib`
from ._creation import array as array
from ._files import load as load
from ._files import load_frombuffer as load_frombuffer
from ._files import save as save
from ._shortcuts import function_for as _function_for


def waitall() -> None:
    """Return once all that was asked of every device has been computed."""
    if _torch.cuda.is_initialized():
        for device in range(_torch.cuda.device_count()):
            _torch.cuda.synchronize(device)


NDArray._F = _sys.modules[__name__]
_populate(__name__, _function_for)
