"""MXNet's environment variables that act when the package is imported."""

import os

import torch

from .._core.errors import ArgumentError

_obeyed: dict[str, str] = {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "")}  # torch has read that one


def _new(name: str) -> str:
    """A variable's value, unless it has been obeyed before. `import mxnet` may come long after `import regluon`."""
    value = os.environ.get(name, "")
    if _obeyed.get(name) == value:
        return ""
    _obeyed[name] = value
    return value.strip().lower()


def _is_on(value: str) -> bool:
    return value not in ("", "0", "false")


def obey_variables() -> None:
    if (threads := _new("OMP_NUM_THREADS")).isdecimal() and int(threads):
        torch.set_num_threads(int(threads))
    if most := _new("MXNET_OMP_MAX_THREADS"):
        if not most.isdecimal():
            raise ArgumentError(f"MXNET_OMP_MAX_THREADS must be a number of threads, got {most!r}.")
        torch.set_num_threads(max(int(most), 1))
    if tune := _new("MXNET_CUDNN_AUTOTUNE_DEFAULT"):
        torch.backends.cudnn.benchmark = _is_on(tune) and not torch.are_deterministic_algorithms_enabled()
    if _is_on(_new("MXNET_ENFORCE_DETERMINISM")):
        torch.backends.cudnn.benchmark = False
        torch.use_deterministic_algorithms(True)
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # without it, torch refuses cuBLAS in this mode
    if _is_on(_new("MXNET_PROFILER_AUTOSTART")):
        from .. import profiler

        profiler.set_config(filename="profile.json")
        profiler.set_state("run")
