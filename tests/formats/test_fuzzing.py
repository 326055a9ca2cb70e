"""Whatever a file holds, reading it gives an answer or an MXNetError. REGLUON_FUZZ multiplies the number of tries."""

import contextlib
import gzip
import io
import json
import os
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import regluon as mx
from formats.packing import tar, zipped
from regluon._ops.registry import OPERATORS

FIXTURES = Path(__file__).parent / "fixtures"
ARRAYS = (FIXTURES / "mxnet-1.9.1.arrays").read_bytes()
GRAPHS = [(FIXTURES / f"mxnet-1.9.1{name}-symbol.json").read_text() for name in ("", "-loops")]
NAMES = sorted(name for name, op in OPERATORS.items() if not op.internal)
fuzzed = settings(
    max_examples=200 * int(os.environ.get("REGLUON_FUZZ", "1")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

words = st.sampled_from(
    ["None", "True", "nan", "inf", "1e400", "float16", "", "()", "(,)", "max", "9" * 5000, "\ud800"]
)
numbers = st.one_of(st.integers(-3, 9), st.sampled_from([2**31, 2**63, -(2**63), 10**19]), st.floats())
attributes = st.one_of(
    words, numbers.map(str), st.lists(numbers, max_size=5).map(str), st.text("()[], -01L.e", max_size=9)
)
anything = st.recursive(
    st.one_of(st.none(), numbers, attributes, st.sampled_from(NAMES)),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["op", "nodes", "attrs"]), inner),
    max_leaves=4,
)


def used(text):
    """Do with a graph all that can be done without arrays."""
    with contextlib.suppress(mx.MXNetError):
        graph = mx.sym.load_json(text)
        graph.get_internals().list_outputs()
        assert mx.sym.load_json(graph.tojson()).list_inputs() == graph.list_inputs()
        graph.list_auxiliary_states()
        graph.infer_type_partial()
        graph.infer_shape_partial(**dict.fromkeys(graph.list_arguments()[:1], (2, 1, 4, 4)))


def places(value):
    for key in range(len(value)) if isinstance(value, list) else list(value) if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


@fuzzed
@given(
    st.lists(st.tuples(st.integers(0, len(ARRAYS)), st.integers(0, 9), st.binary(max_size=9)), min_size=1, max_size=4)
)
def test_damaged_arrays(edits):
    content = edited(ARRAYS, edits)
    with contextlib.suppress(mx.MXNetError):
        arrays = mx.nd.load_frombuffer(content)
        assert sum(x.asnumpy().nbytes for x in (arrays.values() if isinstance(arrays, dict) else arrays)) < len(content)


@fuzzed
@given(st.sampled_from(GRAPHS), st.lists(st.tuples(st.integers(0, 10**4), anything), min_size=1, max_size=2))
def test_damaged_graphs(text, edits):
    document = json.loads(text)
    for choice, value in edits:
        holder, key = (everywhere := list(places(document)))[choice % len(everywhere)]
        holder[key] = value
    used(json.dumps(document))


@fuzzed
@given(st.sampled_from(NAMES), st.integers(0, 3), st.data())
def test_any_attribute_text(name, inputs, data):
    op = OPERATORS[name]
    chosen = [key for key in op.attrs if key not in op.defaults or data.draw(st.integers(0, 3)) == 0]
    node = {
        "op": name,
        "name": "n",
        "attrs": {key: data.draw(attributes) for key in chosen},
        "inputs": [[0, 0]] * inputs,
    }
    used(json.dumps({"nodes": [{"op": "null", "name": "x", "inputs": []}, node], "heads": [[1, 0]]}))


def edited(original, edits):
    content = bytearray(original)
    for position, length, replacement in edits:
        start = position % len(original)
        content[start : start + (length if length > 6 else len(replacement))] = replacement
    return bytes(content)


def npy(values):
    np.save(buffer := io.BytesIO(), values)
    return buffer.getvalue()


EDITS = st.lists(
    st.tuples(
        st.integers(0, 4000),
        st.integers(0, 9),
        st.binary(max_size=9) | st.text("0179-,()[]{}'<>|fiObSV \n", max_size=4).map(str.encode),
    ),
    min_size=1,
    max_size=3,
)
SPARSE = {"data": [1.0, 2.0], "indptr": [0, 1, 2], "indices": [1, 0], "shape": [2, 2], "format": "csr"}
NUMPY = {"w.npy": npy(np.ones((2, 3), "float32"))} | {f"m/{key}.npy": npy(part) for key, part in SPARSE.items()}
MODEL = {"net-symbol.json": mx.sym.var("x").tojson().encode(), "net-0000.params": zipped(NUMPY), "é" * 80: b""}


@fuzzed
@given(st.sampled_from([None, *NUMPY]), st.booleans(), EDITS)
def test_damaged_numpy_files(member, alone, edits):
    """Damage to a member comes with a right checksum, so that it reaches the reader behind it."""
    content = edited(NUMPY[member] if member else zipped(NUMPY), edits)
    with contextlib.suppress(mx.MXNetError):
        arrays = mx.nd.load_frombuffer(content if alone or not member else zipped(NUMPY | {member: content}))
        for array in arrays.values() if isinstance(arrays, dict) else arrays:
            assert array.stype != "default" or array.asnumpy().nbytes < len(content) + 200


def with_right_checksums(content):
    """tarfile stops at a header whose checksum is wrong."""
    blocks = [content[at : at + 512] for at in range(0, len(content), 512)]
    for at, block in enumerate(blocks):
        if block[257:262] == b"ustar":
            blocks[at] = block[:148] + b"%06o\0 " % (sum(block[:148] + block[156:]) + 256) + block[156:]
    return b"".join(blocks)


PACKINGS = [
    lambda edits: edited(zipped(MODEL), edits),
    lambda edits: edited(gzip.compress(tar(MODEL, "w"), mtime=0), edits),
    lambda edits: with_right_checksums(edited(tar(MODEL, "w"), edits)),
    lambda edits: gzip.compress(with_right_checksums(edited(tar(MODEL, "w"), edits))),
    lambda edits: tar({"model_algo-1": edited(zipped(MODEL), edits)}),
]


@fuzzed
@given(st.sampled_from(PACKINGS), EDITS)
def test_damaged_archives(tmp_path, packing, edits):
    (path := tmp_path / "model").write_bytes(packing(edits))
    for load in (mx.sym.load, mx.nd.load):
        with contextlib.suppress(mx.MXNetError):
            load(path)
    assert list(tmp_path.iterdir()) == [path]
