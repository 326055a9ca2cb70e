"""Mistakes that MXNet passed over, or reported without a way out."""

import numpy as np
import pytest

import regluon as mx
from regluon import autograd, gluon, nd
from regluon.gluon import nn
from regluon.gluon.data.vision import transforms


def ready(block, *init):
    block.initialize(*init)
    return block


def on_the_tape(function):
    x = nd.ones(2)
    x.attach_grad()
    with autograd.record():
        return function(x * 2)


class Filled(mx.init.Initializer):
    def _init_weight(self, name, values):
        values[:] = 2

    def _init_bias(self, name, values):
        values[:] = 3


def masked_write():
    x = nd.array([5, 0, 7, 0])
    x[x == 0] = 9


WARNED = {
    "a write through a comparison": (masked_write, "where"),
    "a read through one": (lambda: (x := nd.arange(6).reshape(3, 2))[x > 2], "boolean_mask"),
    "NumPy's mask": (lambda: nd.arange(2)[np.array([True, False])], "mask"),
    "a word beyond the vocabulary": (lambda: ready(nn.Embedding(3, 2))(nd.array([1, 3])), "input_dim=3"),
    "arrays gathered by array()": (lambda: on_the_tape(lambda y: nd.array([[y[0]], [y[1]]])), "stack"),
    "NumPy's function on the tape": (lambda: on_the_tape(np.exp), "no gradient"),
    "Resize after ToTensor": (lambda: transforms.Compose([transforms.ToTensor(), transforms.Resize(6)]), "before"),
    "a rule for biases": (lambda: ready(nn.Dense(2, in_units=2), Filled()), "bias_initializer=None"),
}


@pytest.mark.parametrize("name", WARNED)
def test_a_warning_names_the_way_out(name):
    mistake, words = WARNED[name]
    with pytest.warns(UserWarning, match=words):
        mistake()


def test_their_right_forms_pass_in_silence():
    assert nd.arange(4)[nd.array([0, 1, 1, 3])].shape == (4,) and nd.arange(2)[nd.array([1, 0])].shape == (2,)
    assert ready(nn.Embedding(3, 2))(nd.array([-1, 2])).shape == (2, 2)
    assert on_the_tape(lambda y: nd.array([y.detach(), nd.ones(2)])).shape == (2, 2)
    assert len(transforms.Compose([transforms.ToTensor(), lambda x: x.T, transforms.Resize(6)])) == 3
    assert ready(nn.Dense(1, in_units=1, bias_initializer=None), Filled()).bias.data().asscalar() == 2


def test_a_new_head(tmp_path):
    ready(nn.Dense(5, in_units=3)).save_parameters(path := tmp_path / "old.params")
    with pytest.raises(mx.MXNetError, match="replace that layer"):
        nn.Dense(2).load_parameters(path)
    with pytest.raises(mx.MXNetError, match="new name"):
        mx.init.Load(str(path))("bias", nd.zeros(2))


def test_an_import_without_input_names(tmp_path):
    mx.model.save_checkpoint(tmp_path / "m", 0, mx.sym.var("x") * mx.sym.var("w"), {"w": nd.ones(1)}, {})
    with pytest.raises(TypeError, match=r"among \['x'\]"):
        gluon.SymbolBlock.imports(tmp_path / "m-symbol.json", param_file=tmp_path / "m-0000.params")


def test_a_label_to_ignore():
    with pytest.raises(TypeError, match="sample_weight"):
        gluon.loss.SoftmaxCrossEntropyLoss(ignore_index=-1)


@pytest.mark.parametrize("transform", [transforms.ToTensor(), lambda image: image])
def test_a_transform_that_is_given_the_label_too(transform, tmp_path):
    with mx.recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w") as records:
        records.write_idx(0, mx.recordio.pack_img((0, 1, 0, 0), np.zeros((4, 4, 3), "uint8")))
    with pytest.raises(TypeError, match="transform_first"):
        gluon.data.vision.ImageRecordDataset(str(tmp_path / "a.rec"), transform=transform)[0]
