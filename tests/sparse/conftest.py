import pytest

from regluon.ndarray.sparse import _forms


@pytest.fixture(autouse=True)
def _nothing_warned_of_yet(monkeypatch):
    """So that each unexpected conversion to dense fails its own test."""
    monkeypatch.setattr(_forms, "_warned", set())
    monkeypatch.delenv("MXNET_STORAGE_FALLBACK_LOG_VERBOSE", raising=False)
