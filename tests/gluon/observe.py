"""Runs a block on regluon or on MXNet, and notes all that the two must agree on. It imports neither."""

import hashlib
import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

GOLDEN = Path(__file__).with_name("golden")


class Case(NamedTuple):
    build: Any  # a function from the package to a block
    inputs: list  # for each argument: a shape to draw, an array, None, or a list of those
    call: Any = None  # a function of (block, *inputs), if the block is not simply called
    graph: bool = True  # whether MXNet could call it on symbols, and the nodes' names are to match
    training: bool = True
    gradients: bool = True  # whether MXNet had them on the CPU


def normal(name, shape):
    return np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape).astype("float32")


def leaves(value):
    if isinstance(value, (list, tuple)):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]


def nesting(value):
    return [nesting(item) for item in value] if isinstance(value, (list, tuple)) else "array"


def _each_input(make, spec, name="data"):
    if isinstance(spec, list):
        return [_each_input(make, item, f"{name}{position}") for position, item in enumerate(spec)]
    return None if spec is None else make(name, spec)


def arrays_for(mx, case, salt=""):
    def make(name, spec):
        values = normal(name + salt, spec) if isinstance(spec, tuple) else spec
        return mx.nd.array(values, dtype=values.dtype)

    return _each_input(make, case.inputs)


def run(case, block, inputs):
    return case.call(block, *inputs) if case.call else block(*inputs)


def seed_weights(mx, block):
    """Weights that depend only on their names, and keep activations near 1 through a deep network."""
    for name, param in block.collect_params().items():
        values = normal(name, param.shape)
        if name.endswith(("_var", "gamma")):
            values = 1 + 0.1 * np.abs(values)
        else:
            values *= np.sqrt(param.shape[0] / values.size) if values.ndim > 1 else 0.2
        param.set_data(mx.nd.array(values, dtype=param.dtype))


def parameters_of(block):
    return {
        "names": [[name, list(param.shape), param.grad_req] for name, param in block.collect_params().items()],
        "places": [[place, param.name] for place, param in block._collect_params_with_prefix().items()],
    }


def nodes_of(mx, case, block):
    outputs = leaves(run(case, block, _each_input(lambda name, spec: mx.sym.var(name), case.inputs)))
    nodes = json.loads(mx.sym.Group(outputs).tojson())["nodes"]
    return [f"{node['name']} = {node['op']}{[nodes[edge[0]]['name'] for edge in node['inputs']]}" for node in nodes]


def checksum(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def differentiate(mx, case, block, inputs):
    """Outputs, gradients and the statistics after one step, by name."""
    sources = {f"input {n}": x for n, x in enumerate(leaves(inputs)) if (x.asnumpy() % 1).any()}  # not indices
    for x in sources.values():
        x.attach_grad()
    with mx.autograd.record(train_mode=case.training):
        outputs = leaves(run(case, block, inputs))
        heads = [mx.nd.array(normal(f"head{n}", y.shape), dtype=y.dtype) for n, y in enumerate(outputs)]
        total = sum((y * head).sum() for y, head in zip(outputs, heads, strict=True))
    total.backward(train_mode=case.training)
    found = {f"output {n}": y for n, y in enumerate(outputs)}
    found.update({f"gradient of {name}": x.grad for name, x in sources.items()})
    for name, param in block.collect_params().items():
        found[name] = param.data() if param.grad_req == "null" else param.grad()
    return {name: array.asnumpy() for name, array in found.items()}


def prepared(mx, case):
    """The block with seeded weights, and what could be seen of it on the way."""
    with mx.name.NameManager():
        block = case.build(mx)
        facts = {"name": block.name, "new repr": repr(block), "new parameters": parameters_of(block)}
        if case.graph:
            facts["nodes"] = nodes_of(mx, case, block)
    block.initialize()
    facts["nesting"] = nesting(run(case, block, arrays_for(mx, case)))
    facts.update({"repr": repr(block), "parameters": parameters_of(block)})
    seed_weights(mx, block)
    return block, facts


def observe(mx, case):
    block, facts = prepared(mx, case)
    predictions = leaves(run(case, block, arrays_for(mx, case)))
    arrays = {f"prediction {n}": y.asnumpy() for n, y in enumerate(predictions)}
    return facts, {**arrays, **(differentiate(mx, case, block, arrays_for(mx, case)) if case.gradients else {})}


def save(family, observations):
    """One array for all numbers, since a zip entry costs more than most of these arrays."""
    index, numbers = {}, []
    for name, (facts, arrays) in observations.items():
        index[name] = facts, [[key, array.shape, array.dtype.name] for key, array in arrays.items()]
        numbers += [array.astype("float32").ravel() for array in arrays.values()]
    text = np.frombuffer(json.dumps(index).encode(), "uint8")
    np.savez_compressed(GOLDEN / f"{family}.npz", index=text, numbers=np.concatenate(numbers))


def load(family):
    with np.load(GOLDEN / f"{family}.npz") as file:
        index, numbers = json.loads(file["index"].tobytes()), file["numbers"]
    observations, start = {}, 0
    for name, (facts, entries) in index.items():
        arrays = {}
        for key, shape, dtype in entries:
            stop = start + int(np.prod(shape))
            arrays[key], start = numbers[start:stop].reshape(shape).astype(dtype), stop
        observations[name] = facts, arrays
    return observations


def assert_same_arrays(got, expected, tolerance=1e-4):
    assert list(got) == list(expected)
    for name, array in expected.items():
        assert (got[name].shape, got[name].dtype) == (array.shape, array.dtype), name
        scale = max(float(np.abs(array).max()), 0.1)
        np.testing.assert_allclose(got[name], array, rtol=0, atol=tolerance * scale, equal_nan=False, err_msg=name)
