"""More samplers, and datasets of text."""

from . import sampler, text
from .sampler import IntervalSampler
