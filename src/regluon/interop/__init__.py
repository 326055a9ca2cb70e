"""Ways to and from PyTorch: source, modules and blocks that share their weights, shared arrays, safetensors."""

from ._arrays import from_tensor, to_tensor
from ._from_torch import TorchBlock, from_torch
from ._safetensors import load_safetensors, save_safetensors
from ._source.export import export_source
from ._to_torch import GluonModule, to_torch

__all__ = [
    "GluonModule",
    "TorchBlock",
    "export_source",
    "from_tensor",
    "from_torch",
    "load_safetensors",
    "save_safetensors",
    "to_tensor",
    "to_torch",
]
