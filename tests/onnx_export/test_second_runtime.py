"""What ONNX leaves open, or OpenVINO reads otherwise, must not decide an answer."""

import numpy as np
import pytest

import regluon as mx
from helpers import Lambda, close
from onnx_export.runtimes import EACH_RUNTIME, in_onnxruntime, in_openvino
from onnx_export.test_operators import is_repeatable, predicted
from ops import table
from regluon import nd
from regluon.onnx._blocks import model_for

pytest.importorskip("onnx")
# Their cases have equal scores, or OpenVINO refuses them.
LEFT_OUT = ("Proposal", "box_nms", "box_non_maximum", "linalg.det", "linalg_det")


def exported(body, *arrays, dynamic=True):
    examples = [nd.array(x, dtype=x.dtype) for x in arrays]
    return model_for(Lambda(body), examples, dynamic, None, None).SerializeToString()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("family", sorted(set(table.FAMILIES) - {"updates", "densities", "in_place_and_checks"}))
def test_the_first_draw_of_each_operator_in_openvino(family):
    for function, number in table.case_ids(family):
        case = table.draw_case(family, function, number)
        is_plain = all(x.size and x.dtype.name not in ("float16", "float64") for x in case.arrays)
        if number or not is_plain or any(word in function for word in LEFT_OUT) or not is_repeatable(case):
            continue
        inputs = [np.zeros(1, "float32"), *case.arrays]
        try:
            content = exported(lambda F, _, *arrays, call=case.call: call(F, *arrays), *inputs, dynamic=False)
        except NotImplementedError:
            continue
        found = in_openvino(content)(*inputs)
        assert not table.difference(case, dict(enumerate(found)), dict(enumerate(predicted(case)))), case


@EACH_RUNTIME
@pytest.mark.parametrize("count", [40, 700])
def test_detections_stay_best_first(count, runtime):
    def body(F, x):
        return F.contrib.box_nms(x, id_index=0, valid_thresh=0.1)

    rng = np.random.RandomState(0)
    corners, scores = rng.uniform(0, 30, (2, count, 2)), rng.permutation(2 * count).reshape(2, -1, 1) / (2 * count)
    rows = np.float32(np.concatenate([rng.randint(3, size=(2, count, 1)), scores, corners, corners + 6], 2))
    close(runtime(exported(body, rows[:1, :9]))(rows)[0], body(nd, nd.array(rows)))


@EACH_RUNTIME
def test_a_failed_check_of_a_size_stops_the_run(runtime):
    with pytest.warns(UserWarning, match="decides something by a size"):
        model = runtime(exported(lambda F, x: x * 2 if x.shape[1] > 4 else x[0], np.ones((1, 8), "float32")))
    close(model(np.ones((1, 6), "float32"))[0], np.full((1, 6), 2))
    with pytest.raises(Exception, match="fail a check on sizes" if runtime is in_onnxruntime else "[Rr]eshape"):
        model(np.ones((1, 2), "float32"))


@EACH_RUNTIME
def test_infinities_are_found(runtime):
    x = np.float32([1, np.inf, np.nan, -np.inf])
    finite, verdict = runtime(exported(lambda F, x: [F.contrib.isfinite(x), F.all_finite(x)], x))(x)
    assert finite.tolist() == [1, 0, 0, 0] and verdict.tolist() == [0]


def test_outputs_have_the_names_that_mxnet_gave_them(tmp_path):
    data = mx.sym.var("data")
    graph = mx.sym.Group([data.split(2, name="half"), data.relu(name="my_output")])
    model = pytest.importorskip("onnx").load(mx.onnx.export_model(graph, {}, [(1, 2)], "float32", tmp_path / "m.onnx"))
    assert [output.name for output in model.graph.output] == ["half0", "half1", "my_output"]
    assert len(in_onnxruntime(model.SerializeToString())(np.ones((1, 2), "float32"))) == 3


def test_a_type_that_the_weights_lack_is_blamed_on_in_types(tmp_path):
    graph = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, no_bias=True, name="fc")
    with pytest.raises(TypeError, match="in_types gives data as float64"):
        mx.onnx.export_model(graph, {"fc_weight": nd.ones((1, 2))}, [(1, 2)], float, tmp_path / "m.onnx")
