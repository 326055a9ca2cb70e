import copy
import pickle

import numpy as np
import pytest

import regluon as mx
from helpers import close, replays, sample
from regluon import gluon, nd, sym

CPU = mx.cpu()
a, b = sym.var("a"), sym.var("b")


def network():
    x = sym.Convolution(sym.var("data"), kernel=(3, 3), num_filter=4, name="conv")
    x = sym.relu(sym.BatchNorm(x, fix_gamma=False, name="bn"))
    return sym.SoftmaxOutput(sym.FullyConnected(x, num_hidden=3, name="fc"), name="softmax")


def bound(batch=4, **options):
    executor = network().simple_bind(CPU, data=(batch, 2, 5, 5), **options)
    for seed, (name, array) in enumerate((executor.arg_dict | executor.aux_dict).items()):
        array[:] = 1 if name.endswith(("label", "var")) else sample(*array.shape, seed=seed)
    return executor


def plainly(executor):
    return executor._symbol.eval(**executor.arg_dict, **executor.aux_dict)[0]


def test_outputs_are_overwritten_and_follow_the_weights():
    executor = bound()
    output = executor.outputs[0]
    assert output.shape == (4, 3)
    for seed in range(4):
        executor.arg_dict["conv_weight"][:] *= -1.5 if seed == 2 else 1
        executor.forward(data=sample(4, 2, 5, 5, seed=seed + 20).asnumpy())
        close(output, plainly(executor))
    assert replays(executor) == 3 and executor.output_dict["softmax_output"] is output


def test_training_equals_a_symbol_block():
    executor = bound()
    block = gluon.SymbolBlock(network(), [sym.var("data"), sym.var("softmax_label")])
    params = block.collect_params()
    params.load_dict(executor.arg_dict | executor.aux_dict, ignore_extra=True)
    for seed in range(3):
        data = sample(4, 2, 5, 5, seed=seed + 20)
        executor.forward(is_train=True, data=data)
        executor.backward()
        with mx.autograd.record():
            result = block(data, executor.arg_dict["softmax_label"])
        result.backward()
        close(executor.outputs[0], result)
        for name in ("conv_weight", "bn_gamma", "fc_bias"):
            close(executor.grad_dict[name], params[name].grad())
        close(executor.aux_dict["bn_moving_mean"], params["bn_moving_mean"].data())
    assert replays(executor) == 2


def test_grad_req_and_repeated_backward():
    x, y, dx, dy = nd.array([1, 2]), nd.array([3, 4]), nd.ones(2), nd.ones(2)
    executor = (a * b).bind(CPU, [x, y], [dx, dy], {"a": "add", "b": "write"})
    executor.forward()
    executor.backward(nd.array([1, 10]))
    executor.backward({executor._symbol.list_outputs()[0]: nd.array([1, 10])})
    close(dx, [7, 81])
    close(dy, [1, 20])
    assert x.grad is None


def test_backward_sees_the_draws_of_its_forward():
    for mode, is_train in (("training", True), ("always", False)):
        executor = sym.Dropout(a, mode=mode).simple_bind(CPU, a=(100,))
        for _ in range(3):
            output = executor.forward(is_train, a=np.ones(100))[0]
            executor.backward(nd.ones(100))
            close(executor.grad_dict["a"], output)


def test_integer_arguments_have_zero_gradients():
    executor = sym.take(a, b).simple_bind(CPU, a=(3, 1), b=(2,), type_dict={"b": "int32"})
    executor.forward(True, b=np.array([2, 2]))
    executor.backward()
    close(executor.grad_dict["a"], [[0], [0], [2]])
    assert executor.grad_dict["b"].dtype == np.int32 and not executor.grad_dict["b"].asnumpy().any()


def test_reshape_shares_weights_and_code():
    executor = bound()
    executor.forward()
    small = executor.reshape(data=(2, 2, 5, 5), softmax_label=(2,))
    close(small.forward()[0], executor.outputs[0][:2])
    large = small.reshape(partial_shaping=True, allow_up_sizing=True, data=(7, 2, 5, 5))
    executor.arg_dict["fc_bias"][:] = nd.array([5, 0, 0])
    close(large.forward(data=sample(7, 2, 5, 5))[0], plainly(large))
    assert large.arg_dict["fc_bias"][0] == 5 and replays(executor) == 2
    with pytest.raises(mx.MXNetError, match="softmax_label would change"):
        executor.reshape(data=(2, 2, 5, 5))
    with pytest.raises(mx.MXNetError, match="allow_up_sizing"):
        executor.reshape(data=(9, 2, 5, 5), softmax_label=(9,))


def test_shared_exec_and_buffer():
    buffer = {}
    options = {"shared_buffer": buffer, "shared_arg_names": ["fc_weight"]}
    first = bound(**options)
    second = network().simple_bind(CPU, data=(1, 2, 5, 5), shared_exec=first, **options)
    assert second.arg_dict["fc_weight"] is first.arg_dict["fc_weight"]
    assert second.grad_dict["fc_weight"] is first.grad_dict["fc_weight"]
    assert second.aux_arrays[0] is first.aux_arrays[0]
    close(second.arg_dict["data"], first.arg_dict["data"][:1])
    with pytest.raises(mx.MXNetError, match="fc_weight cannot be shared"):
        network().simple_bind(CPU, data=(1, 2, 6, 6), shared_exec=first, **options)


def test_groups_are_placed():
    with mx.AttrScope(ctx_group="far"):
        far = sym.var("w") * a
    executor = (far + b).simple_bind(CPU, a=(2,), group2ctx={"far": mx.cpu(1)})
    assert [x.context for x in executor.arg_arrays] == [mx.cpu(1), CPU, CPU]
    for scale in (1, 2):
        executor.forward(True, a=np.array([1, 2]) * scale)
        executor.backward()
        close(executor.grad_dict["w"], [scale, 2 * scale])


def test_monitor():
    executor, seen = sym.relu(a, name="r").bind(CPU, [nd.array([-1, 2])]), []
    executor.set_monitor_callback(lambda name, x: seen.append((name, x.asnumpy().tolist())), monitor_all=True)
    executor.forward()
    assert seen == [(b"a", [-1, 2]), (b"r_data", [-1, 2]), (b"r_output", [0, 2])]


def test_outputs_sized_by_data():
    executor = sym.contrib.boolean_mask(a, b).simple_bind(CPU, a=(3, 2), b=(3,), grad_req="null")
    assert [executor.forward(b=np.array(mask))[0].shape[0] for mask in ([1, 0, 1], [0, 0, 1])] == [2, 1]


def test_a_failed_copy_changes_nothing():
    executor = bound()
    before = executor.arg_dict["fc_bias"].copy()
    for other, words in (({"conv_bias": nd.ones(1)}, r"shape \(4,\)"), ({"conv_bais": nd.ones(4)}, "conv_bias")):
        with pytest.raises(mx.MXNetError, match=words):
            executor.copy_params_from({"fc_bias": nd.ones(3), **other})
    close(executor.arg_dict["fc_bias"], before)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: (a + b).bind(CPU, {"a": nd.ones(2), "B": nd.ones(2)}), "no array for 'b'. Did you mean 'B'"),
        (lambda: (a + b).bind(CPU, [nd.ones(2)]), "has 1 arrays, and the graph needs 2"),
        (lambda: (a + b).bind(CPU, [nd.ones(2), nd.ones(3)]), "same shape"),
        (lambda: (a + b).bind(CPU, [nd.ones(2), nd.ones(2, dtype="float64")]), "must be float"),
        (lambda: a.bind(CPU, [np.ones(2)]), "mx.nd.array"),
        (lambda: a.bind(CPU, [nd.ones(2)], [nd.ones(3)]), "its gradient"),
        (lambda: a.simple_bind(CPU, "wrote", a=(2,)), "'write', 'add' or 'null'"),
        (lambda: network().simple_bind(CPU, date=(1, 2, 5, 5)), "no input 'date'. Did you mean 'data'"),
        (lambda: a.gradient(["a"]), "backward"),
        (lambda: a.optimize_for("myProp"), "no backend .myProp."),
        (lambda: bound().forward(data=nd.ones((1, 2, 5, 5))), "reshape"),
        (lambda: bound().backward([nd.ones(1)] * 2), "2 gradients for 1 outputs"),
    ],
)
def test_mistakes(mistake, words):
    with pytest.raises(mx.MXNetError, match=words):
        mistake()


def test_outputs_start_as_zeros_and_a_missing_head_gradient_as_ones():
    executor = (a * 3).simple_bind(CPU, a=(2,))
    close(executor.outputs[0], [0, 0])
    executor.forward(is_train=True)
    executor.backward()
    close(executor.grad_dict["a"], [3, 3])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda executor: pickle.loads(pickle.dumps(executor))])
def test_a_copy_computes_from_its_own_arrays(clone):
    executor = (mx.sym.var("a") * mx.sym.var("b")).simple_bind(mx.cpu(), a=(2,), b=(2,))
    executor.forward(True, a=mx.nd.array([1, 2]), b=mx.nd.array([3, 4]))
    other = clone(executor)
    assert other.forward(True, a=mx.nd.array([5, 6]))[0].asnumpy().tolist() == [15, 24]
    other.backward()
    assert other.grad_dict["b"].asnumpy().tolist() == [5, 6]
    assert executor.forward()[0].asnumpy().tolist() == [3, 8]


def test_a_shared_executor_with_other_weights_uses_its_own():
    graph, x = sym.FullyConnected(a, num_hidden=2, no_bias=True, name="fc"), sample(1, 3)
    first = graph.bind(CPU, {"a": x, "fc_weight": nd.ones((2, 3))})
    second = graph.bind(CPU, {"a": x, "fc_weight": nd.ones((2, 3)) * 2}, shared_exec=first)
    close(second.forward()[0], first.forward()[0] * 2)
