"""Where an array lives."""

from __future__ import annotations

import functools
import os
import re
import threading
from collections.abc import Callable

import torch

from .errors import ArgumentError, MXNetError, suggestion
from .late_errors import raise_late_errors
from .modes import state


class _WithDefault(type):
    """`Context.default_ctx` is the current context. Old programs assign to it, in place of a `with` block."""

    @property
    def default_ctx(cls) -> Context:
        return current_context()

    @default_ctx.setter
    def default_ctx(cls, context: Context) -> None:
        state.context = as_context(context)


class Context(metaclass=_WithDefault):
    """A device, such as `cpu(0)` or `gpu(1)`. In a `with` block it is the default for new arrays."""

    devtype2str = {1: "cpu", 2: "gpu", 3: "cpu_pinned", 5: "cpu_shared"}
    devstr2type = {name: number for number, name in devtype2str.items()}

    def __init__(self, device_type: str | Context, device_id: int = 0) -> None:
        if isinstance(device_type, Context):
            device_id = device_type.device_id
            device_type = device_type.device_type
        if device_type not in self.devstr2type:
            raise ArgumentError(f"Unknown device type {device_type!r}.{suggestion(device_type, self.devstr2type)}")
        self.device_typeid: int = self.devstr2type[device_type]
        self.device_id: int = int(device_id)

    @property
    def device_type(self) -> str:
        return self.devtype2str[self.device_typeid]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Context)
            and self.device_typeid == other.device_typeid
            and self.device_id == other.device_id
        )

    def __hash__(self) -> int:
        return self.device_id * 8 + self.device_typeid

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __enter__(self) -> Context:
        state.outer_contexts += (state.context,)
        state.context = self
        return self

    def __exit__(self, *exception: object) -> None:
        state.context, state.outer_contexts = state.outer_contexts[-1], state.outer_contexts[:-1]

    def empty_cache(self) -> None:
        """Hand this GPU's unused memory back to the driver."""
        if self.device_type == "gpu":
            torch.get_device_module(device_of(self)).empty_cache()


ContextLike = Context | str | None  # what `as_context` takes
CPU = Context("cpu", 0)
SHAPES_ONLY = Context("cpu", -1)  # its arrays have a shape and a dtype, and no values
_HOST, _META = torch.device("cpu"), torch.device("meta")
_ALLOW_TF32 = "MXNET_CUDA_TENSOR_OP_MATH_ALLOW_CONVERSION"


def current_context() -> Context:
    """The context that new arrays get when none is named."""
    context: Context = state.context or CPU
    return context


@functools.cache
def gpu_kind() -> str:
    """Torch's name for this machine's kind of GPU. To torch, AMD's are "cuda" too."""
    return "mps" if not torch.backends.cuda.is_built() and torch.backends.mps.is_available() else "cuda"


def num_gpus() -> int:
    """How many GPUs PyTorch can use."""
    if gpu_kind() == "mps":
        return 1
    count = torch.cuda.device_count()  # it also counts those whose driver is too old
    return count if count and torch.cuda.is_available() else 0


BEFORE_FIRST_GPU: list[Callable[[str], None]] = []  # each is told the kind, once
gpu_in_use = False
_starting = threading.Lock()


def _start_using_gpus() -> None:
    global gpu_in_use
    with _starting:
        if gpu_in_use:
            return
        if gpu_kind() == "cuda":
            # By default cuDNN rounds float32 to three digits, which makes any rewrite of a graph show in its results.
            torch.backends.cudnn.allow_tf32 = os.environ.get(_ALLOW_TF32, "0") not in ("", "0", "false")
        for prepare in BEFORE_FIRST_GPU:
            prepare(gpu_kind())
        gpu_in_use = True


def widest_float(context: Context | None) -> str:
    """The name of the most precise dtype that a context has. Apple's GPU has no float64."""
    return "float32" if context is not None and context.device_typeid == 2 and gpu_kind() == "mps" else "float64"


def context_of(device: torch.device) -> Context | None:
    """The context for a torch device, if there is one."""
    if device.type == gpu_kind():
        _start_using_gpus()
        return Context("gpu", device.index or 0)
    return CPU if device.type == "cpu" else None


def synchronize(device: torch.device | None = None) -> None:
    """Wait for a device's work, or for that of all."""
    if gpu_kind() == "mps":
        if device is None or device.type == "mps":
            torch.mps.synchronize()
    elif device is None:
        for number in range(num_gpus() if torch.cuda.is_initialized() else 0):
            torch.cuda.synchronize(number)
    elif device.type == "cuda":
        torch.cuda.synchronize(device)
    raise_late_errors()


def memory_info(device_id: int) -> tuple[int, int]:
    """A GPU's free and total bytes. Apple's share the host's memory, and its driver recommends a limit."""
    device = device_of(Context("gpu", device_id))
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)
    total = torch.mps.recommended_max_memory()
    return max(total - torch.mps.driver_allocated_memory(), 0), total


class _AppleGenerator:
    """Torch keeps that generator private."""

    def __init__(self) -> None:
        self.get_state, self.set_state = torch.mps.get_rng_state, torch.mps.set_rng_state
        self.manual_seed = torch.mps.manual_seed


def generator_of(context: Context) -> torch.Generator | _AppleGenerator:
    """What draws a context's random numbers. It has `get_state`, `set_state` and `manual_seed`."""
    device = device_of(context)
    if device.type == "cuda":
        torch.cuda.init()
        return torch.cuda.default_generators[device.index]
    return _AppleGenerator() if device.type == "mps" else torch.default_generator


def device_of(context: Context) -> torch.device:
    """The torch device behind a context, which must exist on this machine."""
    if context.device_typeid != 2:
        return _META if context is SHAPES_ONLY else _HOST
    return _gpu_device(context.device_id)


@functools.cache
def _gpu_device(number: int) -> torch.device:
    count = num_gpus()
    if 0 <= number < count:
        _start_using_gpus()
        return torch.device(gpu_kind(), number)
    if count:
        cause = f"this machine has {count}, numbered from 0. Use one of those or mx.cpu()"
    elif torch.cuda.device_count():
        cause = "PyTorch cannot start it, most likely because the driver is too old. Update that, or use mx.cpu()"
    elif torch.version.cuda or torch.version.hip:
        cause = "PyTorch sees no GPU. Use mx.cpu(), or check the driver and CUDA_VISIBLE_DEVICES"
    else:
        cause = "the installed PyTorch is a CPU build. Use mx.cpu(), or install a CUDA build of torch"
    raise MXNetError(
        f"gpu({number}) is not available: {cause}.\n"
        "  To use a GPU where there is one: ctx = mx.gpu() if mx.context.num_gpus() else mx.cpu()"
    )


def as_context(value: object) -> Context:
    """A Context from itself or from its printed form; None and "" mean the current one."""
    if isinstance(value, Context):
        return value
    if value is None or (isinstance(value, str) and not value):
        return current_context()
    if isinstance(value, str) and (match := re.fullmatch(r"(\w+)\((\d+)\)", value)):
        return Context(match[1], int(match[2]))
    advice = " If that is a size, give the shape as one tuple." if isinstance(value, int) else ""
    raise ArgumentError(f"Expected a context such as mx.cpu() or mx.gpu(0), got {value!r}.{advice}")
