"""Builds small ONNX models, and compares what regluon makes of them with ONNX Runtime."""

import numpy as np
import pytest

import regluon as mx


class Models:
    def __init__(self, folder):
        self.onnx, self.runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
        self.runtime.set_default_logger_severity(4)
        self.path = str(folder / "model.onnx")

    def node(self, kind, inputs, outputs="y", **attrs):
        """Names are separated by spaces, and "_" is an input that is left out."""
        names = ["" if name == "_" else name for name in inputs.split()]
        return self.onnx.helper.make_node(kind, names, outputs.split(), **attrs)

    def write(self, nodes, inputs, weights=None, outputs="y", opset=17):
        """`inputs` has a shape for each name, or a dtype and a shape."""
        helper, declared = self.onnx.helper, []
        for name, shape in inputs.items():
            dtype, shape = shape if shape and isinstance(shape[-1], list) else ("float32", shape)
            declared.append(
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            )
        tensors = [self.onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in (weights or {}).items()]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs.split()]
        graph = helper.make_graph(nodes, "test", declared, results, tensors)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
        self.onnx.save(model, self.path)
        return self.path

    def expected(self, feed):
        return self.runtime.InferenceSession(self.path).run(None, feed)

    def imported(self, feed):
        """The outputs of the imported Symbol, after a trip through its JSON."""
        symbol, args, states = mx.contrib.onnx.import_model(self.path)
        args |= {name: mx.nd.array(np.atleast_1d(x), dtype=x.dtype) for name, x in feed.items()}
        bound = mx.sym.load_json(symbol.tojson()).bind(mx.cpu(), args, aux_states=states, grad_req="null")
        return [x.asnumpy() for x in bound.forward()]

    def agree(self, feed, expected=None, tolerance=2e-5):
        expected = self.expected(feed) if expected is None else expected
        for actual, wanted in zip(self.imported(feed), map(np.atleast_1d, expected), strict=True):
            assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
            np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance)


@pytest.fixture
def models(tmp_path):
    return Models(tmp_path)
