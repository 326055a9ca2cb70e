"""What the tests of hybridized blocks share."""

import contextlib
import re
from unittest import mock

import numpy as np

import regluon as mx
from regluon._core import moving
from regluon._hybrid import forms


def sample(*shape, seed=0, dtype="float32"):
    return mx.nd.array(np.random.RandomState(seed).uniform(-1, 1, shape), dtype=dtype)


def close(actual, expected, tolerance=1e-5):
    actual, expected = (np.asarray(x) for x in (actual, expected))
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


@contextlib.contextmanager
def statistics_as_on_a_gpu():
    """BatchNorm's forward pass moves its statistics."""
    with mock.patch.object(moving, "waits_for_backward", lambda ctx: False), mock.patch.object(forms, "_known", {}):
        yield


class Lambda(mx.gluon.HybridBlock):
    """Runs `body(F, ...)`, and counts how often its Python runs."""

    def __init__(self, body, **children):
        super().__init__()
        self.body, self.runs = body, 0
        for name, child in children.items():
            setattr(self, name, child)

    def hybrid_forward(self, F, *args, **kwargs):
        self.runs += 1
        return self.body(F, *args, **kwargs)


def hybridized(body, **children):
    block = Lambda(body, **children)
    block.initialize()
    block.hybridize()
    for child in children.values():  # so that calling the body directly is wholly imperative
        child.hybridize(False)
    return block


def cache_of(block):
    return block._cache if isinstance(block, mx.gluon.Block) else block._graph._network.cache


def replays(block):
    """How many of a block's or an executor's calls compiled graphs have served."""
    return cache_of(block).replays


def compilations(block):
    return cache_of(block).compilations


def replayed(block, *args, **kwargs):
    """The answer of a call that a compiled graph must serve."""
    before = replays(block)
    result = block(*args, **kwargs)
    assert replays(block) == before + 1, block.explain()
    return result


def kernels_of(block):
    """The native kernels in a block's forward passes."""
    return {name for line in re.findall(r"operators as (.*)", block.explain()) for name in re.findall("[a-z_]+", line)}


def reimported(block, folder, inputs=("data",)):
    symbol_file, params_file = block.export(folder / "model")
    return mx.gluon.SymbolBlock.imports(symbol_file, list(inputs), params_file)
