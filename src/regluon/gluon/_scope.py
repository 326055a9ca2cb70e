"""How blocks and their parameters get MXNet's names, such as `resnetv10_stage1_conv0_weight`."""

from __future__ import annotations

import threading

from .._core.naming import NameManager, Prefix, next_name
from .parameter import ParameterDict


class _Open(threading.local):
    def __init__(self) -> None:
        self.scopes: list[tuple[NameScope, Prefix]] = []


_open = _Open()


class NameScope:
    """Inside it, new blocks and symbols are named after its block. An empty prefix adds no level."""

    def __init__(self, prefix: str, params: ParameterDict, transparent: bool) -> None:
        self.prefix, self.params, self.transparent = prefix, params, transparent
        self.children = NameManager()

    def __enter__(self) -> NameScope:
        if not self.transparent:
            _open.scopes.append((self, Prefix(self.prefix).__enter__()))
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.transparent:
            _open.scopes.pop()[1].__exit__()


def scope_for_new_block(prefix: str | None, shared: ParameterDict | None, hint: str) -> NameScope:
    transparent = prefix == ""
    parent = _open.scopes[-1][0] if _open.scopes else None
    if prefix is None:
        prefix = (parent.children.get(None, hint) if parent else next_name(None, hint)) + "_"
    if shared is not None:
        params = ParameterDict(shared.prefix, shared)
    elif parent is not None:
        params = ParameterDict(parent.params.prefix + prefix, parent.params._shared)
    else:
        params = ParameterDict(prefix)
    return NameScope((parent.prefix if parent else "") + prefix, params, transparent)
