"""The models by the names of their weight files."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ...._core.errors import ArgumentError, suggestion
from ._shared import Classifier
from .alexnet import alexnet
from .densenet import get_densenet
from .inception import inception_v3
from .mobilenet import get_mobilenet, get_mobilenet_v2
from .resnet import get_resnet
from .squeezenet import get_squeezenet
from .vgg import get_vgg

MODELS: dict[str, Callable[..., Classifier]] = {
    "alexnet": alexnet,
    **{f"densenet{n}": partial(get_densenet, n) for n in (121, 161, 169, 201)},
    "inceptionv3": inception_v3,
    **{f"mobilenet{width}": partial(get_mobilenet, width) for width in (0.25, 0.5, 0.75, 1.0)},
    **{f"mobilenetv2_{width}": partial(get_mobilenet_v2, width) for width in (0.25, 0.5, 0.75, 1.0)},
    **{f"resnet{n}_v{version}": partial(get_resnet, version, n) for n in (18, 34, 50, 101, 152) for version in (1, 2)},
    **{f"squeezenet{version}": partial(get_squeezenet, version) for version in ("1.0", "1.1")},
    **{f"vgg{n}": partial(get_vgg, n) for n in (11, 13, 16, 19)},
    **{f"vgg{n}_bn": partial(get_vgg, n, batch_norm=True) for n in (11, 13, 16, 19)},
}


def get_model(name: str, **kwargs: object) -> Classifier:
    """A model by its name in any case, such as "resnet50_v1" or "mobilenetv2_1.0"."""
    build = MODELS.get(str(name).lower())
    if build is None:
        raise ArgumentError(f"There is no model {name!r}.{suggestion(name, MODELS)}\n  Known are: {', '.join(MODELS)}.")
    return build(**kwargs)
