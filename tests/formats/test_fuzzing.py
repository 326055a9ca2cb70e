"""Whatever a file holds, reading it gives an answer or an MXNetError. REGLUON_FUZZ multiplies the number of tries."""

import contextlib
import json
import os
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import regluon as mx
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
    content = bytearray(ARRAYS)
    for position, length, replacement in edits:
        content[position : position + (length if length > 6 else len(replacement))] = replacement
    with contextlib.suppress(mx.MXNetError):
        arrays = mx.nd.load_frombuffer(bytes(content))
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
