"""$REGLUON_DISABLE: names of passes to leave out, separated by commas; "native" for regluon's own kernels; or "all"."""

import functools
import os
from collections.abc import Collection

from .errors import suggestion, warn


def disabled() -> frozenset[str]:
    return _names_in(os.environ.get("REGLUON_DISABLE", ""))


@functools.cache
def _names_in(text: str) -> frozenset[str]:
    return frozenset(name.strip() for name in text.split(",")) - {""}


def is_on(name: str) -> bool:
    return disabled().isdisjoint((name, "all"))


def check(known: Collection[str]) -> None:
    for name in sorted(disabled() - {*known, "native", "all"}):
        warn(f"REGLUON_DISABLE names no pass {name!r}.{suggestion(name, known)} The passes are: {', '.join(known)}.")
