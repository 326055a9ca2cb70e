"""Stores that sum values over contexts and hand the result back. Also known as `mx.kv`."""

from ._base import KVStoreBase
from ._create import KVStoreServer, TestStore, create
from ._local import KVStore

__all__ = ["KVStore", "KVStoreBase", "KVStoreServer", "TestStore", "create"]
