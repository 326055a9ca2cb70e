import os
import pathlib

import pytest

import regluon as mx
from helpers import statistics_as_on_a_gpu
from regluon._native import library
from regluon.ndarray._interceptors import Stage, install

# So that no test, and no process that one starts, can fall through to MXNet's own server.
os.environ["MXNET_GLUON_REPO"] = (pathlib.Path(__file__).parent / "no-repository").as_uri()

library.wait()  # or which kernels a test runs would depend on when they happen to be ready


def pytest_addoption(parser):
    parser.addoption("--simulate", choices=("cuda", "mps"), help="give the tests a simulated GPU of this kind")
    parser.addoption("--quick", action="store_true", help="run only a sample of the GPU's cases")


def pytest_configure(config):
    if kind := config.getoption("--simulate"):
        from gpu import simulator

        simulator.install(kind)
    config.addinivalue_line("markers", "gpu: needs a GPU, and is skipped where there is none")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not mx.context.num_gpus():
        pytest.skip("there is no GPU")


@pytest.fixture(autouse=True)
def _seeded_with_fresh_names():
    mx.random.seed(0)
    with mx.name.NameManager():
        yield


@pytest.fixture(autouse=True)
def _without_mixed_precision_afterwards():
    yield
    install(Stage.CONVERSION, None)


@pytest.fixture
def gpu_statistics():
    with statistics_as_on_a_gpu():
        yield


def pytest_make_parametrize_id(val, argname):
    """An archive holds the time that it was made, and pytest's workers must agree on the tests' names."""
    return argname if isinstance(val, bytes) else None
