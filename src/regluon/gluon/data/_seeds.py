"""The random numbers of worker processes.

Each batch gets seeds of its own, so its numbers do not depend on which worker makes it, or on how many there are.
"""

from __future__ import annotations

import hashlib
import pickle
import random
from typing import NamedTuple

import numpy as np
import torch


def _digest(*parts: object) -> bytes:
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).digest()


class Seeds(NamedTuple):
    """What an epoch's numbers follow from, for each of the three global generators."""

    regluon: bytes
    numpy: bytes
    python: bytes

    @classmethod
    def draw(cls) -> Seeds:
        """Seeds for a new epoch. NumPy's and Python's generators are only read: shuffles stay what they were."""
        epoch = torch.randint(1 << 62, ()).item()
        numpy_state = pickle.dumps(np.random.get_state(legacy=False))
        return cls(_digest(epoch), _digest(epoch, numpy_state), _digest(epoch, random.getstate()))

    def apply(self, batch: int) -> None:
        torch.default_generator.manual_seed(int.from_bytes(_digest(self.regluon, batch)[:8]))
        np.random.seed(np.frombuffer(_digest(self.numpy, batch), np.uint32))
        random.seed(_digest(self.python, batch))
