"""A DataLoader applies the last transforms to a whole batch where that changes no value."""

from unittest import mock

import numpy as np
import pytest

import regluon as mx
from helpers import close
from regluon.gluon.data import ArrayDataset, DataLoader, SimpleDataset, _batchify
from regluon.gluon.data.vision import transforms as T

PIXELS = mx.nd.array(np.random.RandomState(0).randint(256, size=(6, 5, 4, 3)), dtype="uint8")


def pipeline():
    return T.Compose([T.Resize(3), T.ToTensor(), T.Normalize((0.1, 0.2, 0.3), 0.5), T.Cast("float16")])


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("labels", [[], [np.arange(6)], [np.arange(6), list("abcdef")]])
def test_the_batch_is_that_of_the_samples(labels, workers):
    dataset = ArrayDataset(PIXELS, *labels).transform_first(pipeline())
    expected = _batchify.default_batchify_fn([dataset[index] for index in range(6)])
    with mock.patch.object(_batchify, "_with_tail", wraps=_batchify._with_tail) as with_tail:
        (batch,) = DataLoader(dataset, 6, num_workers=workers)
    assert type(batch) is type(expected) and (workers or with_tail.called)
    for ours, theirs in zip(batch, expected, strict=True):
        np.testing.assert_array_equal(np.asarray(ours), np.asarray(theirs), strict=True)


def test_a_hook_sees_each_image():
    transform, shapes = pipeline(), []
    transform[1].register_forward_hook(lambda block, inputs, output: shapes.append(output.shape))
    next(iter(DataLoader(ArrayDataset(PIXELS).transform_first(transform), 2)))
    assert shapes == [(3, 3, 3)] * 2


def test_samples_that_only_the_transforms_make_alike():
    dataset = SimpleDataset([PIXELS[0], PIXELS[1].astype("float32")]).transform_first(T.ToTensor())
    close(next(iter(DataLoader(dataset, 2))), T.ToTensor()(PIXELS[:2]), 0)


@pytest.mark.parametrize("image", [PIXELS[0, :, :, 0], PIXELS[0, :, :, :2]])
def test_an_error_names_the_sample(image):
    dataset = SimpleDataset([image] * 3).transform_first(T.Compose([T.ToTensor(), T.Normalize((1, 2, 3))]))
    with pytest.raises(mx.MXNetError) as caught:
        next(iter(DataLoader(dataset, 3)))
    assert caught.value.__notes__ == ["The DataLoader was reading sample 0."]
