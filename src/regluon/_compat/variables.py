"""MXNet's environment variables that act when the package is imported."""

import os

import torch


def _is_set(name: str) -> bool:
    return os.environ.get(name, "").strip().lower() not in ("", "0", "false")


def obey_variables() -> None:
    if _is_set("MXNET_ENFORCE_DETERMINISM"):
        torch.backends.cudnn.benchmark = False
        torch.use_deterministic_algorithms(True)
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # without it, torch refuses cuBLAS in this mode
    if _is_set("MXNET_PROFILER_AUTOSTART"):
        from .. import profiler

        profiler.set_config(filename="profile.json")
        profiler.set_state("run")
