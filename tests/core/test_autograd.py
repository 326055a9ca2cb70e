import threading

import pytest
import torch

import regluon as mx
from helpers import close
from regluon import autograd, nd
from regluon._core import torch_private


def variable(*values, req="write"):
    x = nd.array(values)
    x.attach_grad(req)
    return x


@pytest.mark.parametrize("private_engine", [True, False])
@pytest.mark.parametrize("req, expected", [("write", 5), ("add", 10)])
def test_grad_req(req, expected, private_engine, monkeypatch):
    assert torch_private.has_engine()
    monkeypatch.setattr(torch_private, "has_engine", lambda: private_engine)
    x = variable(1, req=req)
    buffer = x.grad
    for _ in range(2):
        with autograd.record():
            y = x * 2 + x * 3
        y.backward()
    close(buffer, [expected])


def test_a_blocked_leaf_gets_zeros_and_an_unreached_one_keeps_its_gradient():
    a, b, c = variable(1), variable(1), variable(1)
    for x in (a, b, c):
        x.grad[:] = 9
    with autograd.record():
        y = nd.stop_gradient(a) + (b > 0) + c.detach()
    y.backward()
    assert [x.grad.asscalar() for x in (a, b, c)] == [0, 0, 9]


def test_state_carried_past_backward_is_a_constant():
    w, state, grads = variable(2), nd.ones(1), []
    for _ in range(3):
        with autograd.record():
            state = state * w
        state.backward()
        grads.append(w.grad.asscalar())
    assert grads == [1, 2, 4]


def test_a_write_between_forward_and_backward_is_seen():
    x = variable(3)
    with autograd.record():
        y = x * x
    x[:] = 5
    y.backward()
    close(x.grad, [10])


def test_a_second_backward_needs_retain_graph():
    x = variable(3)
    with autograd.record():
        y = x * x
        other = y * x
    y.backward(retain_graph=True)
    y.backward(nd.array([2]))
    close(x.grad, [12])
    for head in (y, other):
        with pytest.raises(mx.MXNetError, match="retain_graph"):
            head.backward()


def test_filling_a_fresh_array_is_differentiated():
    x = variable(3)
    with autograd.record():
        fresh = nd.zeros(2)
        fresh[:] = x * 2
        y = fresh * fresh
    y.backward()
    close(x.grad, [48])


@pytest.mark.parametrize("write", ["y += 1", "y[0] = 1", "y[:] = x", "fresh += x", "fresh[0] = x", "nd.relu(x, out=y)"])
def test_other_writes_while_recording_are_refused_with_advice(write):
    x = variable(3)
    with autograd.record(), pytest.raises(mx.MXNetError, match="autograd.pause"):
        exec(write, {"x": x, "y": x * 2, "fresh": nd.zeros(1), "nd": nd})  # noqa: S102


def test_attach_grad_midway_cuts_the_history():
    x = variable(3)
    with autograd.record():
        middle = x * 2
        middle.attach_grad()
        y = middle * x
    y.backward()
    assert (x.grad.asscalar(), middle.grad.asscalar()) == (6, 3)


def test_gradients_cross_contexts():
    x = variable(3)
    with autograd.record():
        y = x.as_in_context(mx.cpu(1)) * 2
    y.backward()
    close(x.grad, [2])


def test_second_derivative():
    x = variable(2)
    with autograd.record():
        (slope,) = autograd.grad(x**3, x, create_graph=True)
    close(slope, [12])
    close(x.grad, [0])
    slope.backward()
    close(x.grad, [12])


def test_mark_variables_uses_the_given_buffer():
    x, buffer = nd.ones(2), nd.zeros(2)
    autograd.mark_variables([x], [buffer])
    with autograd.record():
        y = x * 4
    autograd.backward([y], [nd.array([1, 2])])
    close(buffer, [4, 8])


def test_function_with_two_outputs():
    class Powers(autograd.Function):
        def forward(self, x):
            self.save_for_backward(x)
            return x * x, x * 1

        def backward(self, of_square, of_copy):
            return 2 * self.saved_tensors[0] * of_square + 100 * of_copy

    x = variable(3)
    with autograd.record():
        square, copy = Powers()(x)
        y = square + copy
    y.backward()
    close(x.grad, [106])


def test_modes_nest_and_belong_to_the_thread():
    def modes():
        return autograd.is_recording(), autograd.is_training()

    seen = []
    with autograd.record():
        with autograd.predict_mode():
            seen.append(modes())
        with autograd.pause():
            seen.append(modes())
        (thread := threading.Thread(target=lambda: seen.append(modes()))).start()
        thread.join()
        seen.append(modes())
    assert [*seen, modes()] == [(True, False), (False, False), (False, False), (True, True), (False, False)]


def test_mistakes_are_explained():
    x = variable(1, 2)
    with pytest.raises(mx.MXNetError, match="autograd.record"):
        (x * 2).backward()
    with autograd.record():
        y = x * 2
    with pytest.raises(mx.MXNetError, match=r"\(1,\).*\(2,\)"):
        y.backward(nd.ones(1))
    with pytest.raises(mx.MXNetError, match="not computed from"):
        autograd.grad(y, variable(1))
    with pytest.raises(mx.MXNetError, match="attach_grad"):
        autograd.grad(y, y)


def test_a_head_given_twice_counts_twice():
    x = variable(1)
    with autograd.record():
        y = x * 2
    autograd.backward([y, y], [nd.array([1]), nd.array([10])])
    close(x.grad, [22])


def test_gradients_are_right_or_refused_while_torch_s_are_off():
    x = nd.array([1, 2])
    x.attach_grad()
    with torch.no_grad():
        with autograd.record():
            y = x * x
        y.backward()
        assert x.grad.asnumpy().tolist() == [2, 4] and not torch.is_grad_enabled()
        with pytest.raises(mx.MXNetError, match="under torch.no_grad"):
            autograd.set_recording(True)
    with torch.inference_mode(), pytest.raises(mx.MXNetError, match="inference_mode"), autograd.record():
        pass
    assert not autograd.is_recording()


@pytest.mark.parametrize("hybrid", [False, True])
def test_no_grad_inside_a_recording_does_not_silence_it(hybrid):
    x, square = nd.array([1, 2]), mx.gluon.nn.HybridLambda(lambda F, x: x * x)
    square.hybridize(hybrid)
    x.attach_grad()
    for _ in range(3):
        with autograd.record(), torch.no_grad():
            y = square(x)[::-1]
        y.backward()
        assert x.grad.asnumpy().tolist() == [2, 4]
    with autograd.record(), torch.no_grad():
        (slope,) = autograd.grad(square(x) * x, [x], create_graph=True)
    slope.backward()
    assert x.grad.asnumpy().tolist() == [6, 12]
    with autograd.record(), torch.inference_mode(), pytest.raises(mx.MXNetError, match="inference_mode"):
        square(x)
