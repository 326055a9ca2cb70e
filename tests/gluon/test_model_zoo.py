import hashlib

import numpy as np
import pytest

import regluon as mx
from gluon import observe, zoo_cases
from regluon.gluon.model_zoo import vision

RECORDED = observe.load("zoo")


@pytest.mark.parametrize("name", zoo_cases.NAMES)
def test_names_and_shapes_are_mxnets(name):
    assert zoo_cases.structure(mx, name) == RECORDED[name][0]


@pytest.mark.parametrize("name", zoo_cases.SMALL)
def test_predicts_what_mxnet_did(name):
    expected = RECORDED[f"small {name}"][1]
    assert np.ptp(expected["first scores"]) > 0.01
    observe.assert_same_arrays(zoo_cases.prediction(mx, name), expected)


@pytest.mark.parametrize(
    ("function", "name"),
    [("resnet34_v2", "ResNet34_v2"), ("vgg13_bn", "vgg13_bn"), ("mobilenet_v2_0_75", "mobilenetv2_0.75")],
)
def test_a_function_builds_the_model_of_its_name(function, name):
    assert repr(getattr(vision, function)(classes=7)) == repr(vision.get_model(name, classes=7))


def saved_mobilenet(path):
    net = vision.mobilenet0_25(classes=2)
    net.initialize()
    net(mx.nd.ones((1, 3, 32, 32)))
    path.parent.mkdir(exist_ok=True)
    net.save_parameters(path)
    return net.output.weight.data().asnumpy()


@pytest.mark.parametrize("file", ["mobilenet0.25.params", "mobilenet0.25-0123abcd.params"])
def test_pretrained_loads_the_file_in_mxnet_home(tmp_path, monkeypatch, file):
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    weight = saved_mobilenet(tmp_path / "models" / file)
    published = hashlib.sha1((tmp_path / "models" / file).read_bytes()).hexdigest()
    monkeypatch.setitem(mx.gluon.model_zoo.model_store._model_sha1, "mobilenet0.25", published)
    loaded = vision.mobilenet0_25(pretrained=True, classes=2, ctx=mx.cpu(1)).output.weight
    assert loaded.list_ctx() == [mx.cpu(1)]
    np.testing.assert_array_equal(loaded.data().asnumpy(), weight)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: vision.get_model("resnet50v1"), "Did you mean 'resnet50_v1'"),
        (lambda: vision.get_resnet(3, 18), "versions 1 and 2"),
        (lambda: vision.get_resnet(1, 20), "18, 34, 50, 101, 152 layers"),
        (lambda: vision.ResNetV1(vision.BasicBlockV1, [1, 1], [4, 4]), "channels must list"),
        (lambda: vision.SqueezeNet(1.0), "version must be one of '1.0', '1.1'"),
        (lambda: vision.VGG([1, 1], [4]), "filters"),
        (lambda: vision.MobileNet(0), "multiplier"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(ValueError, match=message):
        build()
