"""What NumPy lacks: neural-network operators, devices, files and the switch for NumPy mode. Also known as `mx.npx`."""

import typing as _typing

from .._core.errors import UnknownNameError as _UnknownNameError
from .._core.errors import suggestion as _suggestion
from .._ops.numpy.extension import CLASSIC as _CLASSIC
from ..context import Context, cpu, cpu_pinned, current_context, gpu, gpu_memory_info, num_gpus
from ..ndarray import waitall
from ..util import get_cuda_compute_capability, is_np_array, is_np_shape, reset_np, set_np
from . import image, random, utils
from ._operators import offered as _offered
from .random import seed
from .utils import load, save

_OWN = {name: f"_npx_{name}" for name in ("constraint_check", "nonzero", "reshape")}
globals().update((name, _offered(name, operator, __name__)) for name, operator in (_CLASSIC | _OWN).items())


def __getattr__(name: str) -> _typing.Any:
    raise _UnknownNameError(f"npx has no {name!r}.{_suggestion(name, globals())}")
