"""What this installation can do, under the names of MXNet's build options."""

from __future__ import annotations

from collections import OrderedDict
from typing import NamedTuple

import torch

from ._core.errors import ArgumentError, suggestion

__all__ = ["Feature", "Features", "feature_list"]

_ABSENT = (
    "BLAS_ATLAS",
    "CAFFE",
    "CPU_SSE4A",
    "CUDA_RTC",
    "CXX14",
    "DEBUG",
    "JEMALLOC",
    "SIGNAL_HANDLER",
    "TENSORRT",
    "TVM_OP",
)
_WITH_AVX2 = ("SSE", "F16C", *(f"CPU_{name}" for name in ("SSE", "SSE2", "SSE3", "SSE4_1", "SSE4_2", "AVX", "AVX2")))


class Feature(NamedTuple):
    """A capability, and whether it is there."""

    name: str
    enabled: bool

    def __repr__(self) -> str:
        return f"{'✔' if self.enabled else '✖'} {self.name}"


def feature_list() -> list[Feature]:
    """Every feature, in the order of the names. Most depend on how PyTorch was built."""
    backends, built_with = torch.backends, torch.__config__.show()
    distributed = torch.distributed.is_available()
    enabled = {
        **dict.fromkeys(_ABSENT, False),
        "CUDA": backends.cuda.is_built(),
        "CUDNN": backends.cudnn.is_available(),
        "NCCL": distributed and torch.distributed.is_nccl_available(),
        **dict.fromkeys(_WITH_AVX2, backends.cpu.get_cpu_capability().startswith("AVX")),
        "OPENMP": backends.openmp.is_available(),
        "BLAS_OPEN": "BLAS_INFO=open" in built_with,
        "BLAS_MKL": backends.mkl.is_available(),
        "BLAS_APPLE": "BLAS_INFO=accelerate" in built_with,
        "LAPACK": "LAPACK is enabled" in built_with,
        "MKLDNN": backends.mkldnn.is_available(),
        "OPENCV": True,  # programs ask this before they decode images
        "PROFILER": True,
        "DIST_KVSTORE": distributed,
        "INT64_TENSOR_SIZE": True,
    }
    return [Feature(name, bool(enabled[name])) for name in sorted(enabled)]


class Features(OrderedDict[str, Feature]):
    """The features by name."""

    def __init__(self) -> None:
        super().__init__((feature.name, feature) for feature in feature_list())

    def __repr__(self) -> str:
        return repr(list(self.values()))

    def is_enabled(self, feature_name: str) -> bool:
        """Whether a feature is there. Its name may be in either case."""
        if feature_name.upper() not in self:
            raise ArgumentError(f"There is no feature {feature_name!r}.{suggestion(feature_name, self)}")
        return self[feature_name.upper()].enabled
