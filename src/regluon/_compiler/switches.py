"""$REGLUON_DISABLE: names of passes to leave out, separated by commas; "native" for regluon's own kernels; or "all"."""

import os
from collections.abc import Collection

from .._core.errors import suggestion, warn


def disabled() -> set[str]:
    return {name.strip() for name in os.environ.get("REGLUON_DISABLE", "").split(",")} - {""}


def is_on(name: str) -> bool:
    return disabled().isdisjoint((name, "all"))


def check(known: Collection[str]) -> None:
    for name in sorted(disabled() - {*known, "native", "all"}):
        warn(f"REGLUON_DISABLE names no pass {name!r}.{suggestion(name, known)} The passes are: {', '.join(known)}.")
