"""Which operators run in which precision. A change to a list takes effect at the next `init` or conversion."""

from . import symbol_bf16, symbol_fp16
