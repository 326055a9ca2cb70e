"""Blocks in NumPy mode: against MXNet's recorded answers, hybridized, and through both sides' files."""

import json

import pytest

import regluon as mx
from helpers import hybridized, replayed
from numpy_mode import np_blocks
from numpy_mode.np_blocks import build, check, described, floats, imported, ints
from regluon import np
from regluon.ndarray._structure import flatten

GOLDEN = json.loads(np_blocks.GOLDEN.read_text())
pytestmark = pytest.mark.usefixtures("numpy_mode")


def exported(block, arrays, outputs, prefix):
    """Check a block's export, and leave what `np_blocks.py` needs to have MXNet check it too."""
    block.export(prefix)
    check(imported(mx, prefix, len(arrays))(*arrays), outputs)
    prefix.with_name(f"{prefix.name}-check.json").write_text(
        json.dumps({"inputs": described(arrays), "outputs": outputs})
    )


@pytest.mark.parametrize("name", np_blocks.CASES)
def test_answers_and_exports(name, tmp_path):
    (block, arrays), outputs = build(mx, name), GOLDEN[name]["outputs"]
    imperative = block(*arrays)
    check(imperative, outputs)
    block.hybridize()
    block(*[x[::-1] for x in arrays])
    results = replayed(block, *arrays)
    check(results, outputs)
    assert all(type(x) is np.ndarray for x in flatten([imperative, results])[0])
    exported(block, arrays, outputs, tmp_path / name)


@pytest.mark.parametrize("name", np_blocks.CASES)
def test_mxnets_exports_load(name, tmp_path):
    (tmp_path / "m-symbol.json").write_text(json.dumps(GOLDEN[name]["graph"]))
    (tmp_path / "m-0000.params").write_bytes(bytes.fromhex(GOLDEN[name]["weights"]))
    arrays = [np.array(x) for x in np_blocks.CASES[name][1:]]
    check(imported(mx, tmp_path / "m", len(arrays))(*arrays), GOLDEN[name]["outputs"])


@pytest.mark.parametrize("name", [name for name in np_blocks.CASES if name != "nonzero"])
def test_on_symbols(name):
    (block, arrays), outputs = build(mx, name), GOLDEN[name]["outputs"]
    inputs = {f"x{number}": x for number, x in enumerate(arrays)}
    result = block(*(mx.sym.var(key).as_np_ndarray() for key in inputs))
    members = list(result) if isinstance(result, (list, tuple)) else [result]
    assert all(repr(member).startswith("<_Symbol") for member in members)
    graph = mx.sym.Group(members)
    check(graph.eval(**inputs, **{key: param.data() for key, param in block.collect_params().items()}), outputs)
    shapes = graph.infer_shape(**{key: x.shape for key, x in inputs.items()})[1]
    dtypes = graph.infer_type(**{key: x.dtype for key, x in inputs.items()})[1]
    assert [(list(shape), np.dtype(dtype).name) for shape, dtype in zip(shapes, dtypes, strict=True)] == [
        (x["shape"], x["dtype"]) for x in outputs
    ]


BEYOND_MXNETS_HYBRIDIZE = {
    "sizes": lambda F, x, n: (x.reshape(x.shape[0], 1, -1), x.sum() / x.shape[0], n * x.shape[0], n < x.shape[0]),
    "created": lambda F, x, n: (F.np.zeros((x.shape[0], 2)) + n[0], F.np.ones(x.shape), F.np.arange(x.shape[0]) * n),
    "promoted": lambda F, x, n: (n * 2.5 + x[:, 0], n == x[:, 0], n // 2, 7.5 // x, n > 1.5, (n > 1) & True),
    "masks": lambda F, x, n: (x[n > 1], x[x > 0.5], x[n - 1, 0], x[None, ..., -1], x[n[0]]),
    "spread": lambda F, x, n: (
        F.np.broadcast_to(x[:1], x.shape) + F.np.random.uniform(1, 1, x.shape) + F.np.full(x.shape, 2)
    ),
    "kinds": lambda F, x, n: F.relu(x.as_nd_ndarray()).as_np_ndarray() + np.array(2) * n.sum().copy(),
}


@pytest.mark.parametrize("name", BEYOND_MXNETS_HYBRIDIZE)
def test_exports_follow_the_batch_size(name, tmp_path):
    body = BEYOND_MXNETS_HYBRIDIZE[name]
    block = hybridized(body)
    block(np.array(floats(2, 3)), np.array(ints(1, 2)))
    first = block._cache.example
    arrays = [np.array(floats(4, 3)), np.array(ints(2, 1, 4, 3))]
    outputs = described(body(mx.nd, *arrays))
    check(replayed(block, *arrays), outputs)
    block._cache.example = first  # so that the export is made at the other size
    exported(block, arrays, outputs, tmp_path / name)
