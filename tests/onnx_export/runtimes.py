"""Runs an ONNX model in ONNX Runtime or in OpenVINO, which reads the specification differently."""

import sys

import pytest


def in_onnxruntime(content):
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = runtime.InferenceSession(content, options)
    return lambda *inputs: session.run(None, dict(zip((x.name for x in session.get_inputs()), inputs, strict=True)))


def in_openvino(content):
    sys.modules["openvino_telemetry"] = None  # it then takes its own inert stub
    core = pytest.importorskip("openvino").Core()
    options = {"INFERENCE_PRECISION_HINT": "f32"}  # told to use one thread, some releases hide every error
    model = core.compile_model(core.read_model(content), "CPU", options)
    return lambda *inputs: [array.copy() for array in model(list(inputs)).to_tuple()]


EACH_RUNTIME = pytest.mark.parametrize("runtime", [in_onnxruntime, in_openvino], ids=["onnxruntime", "openvino"])
