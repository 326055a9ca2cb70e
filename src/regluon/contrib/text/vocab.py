"""Numbering tokens."""

from __future__ import annotations

import numbers
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

from ..._core import checks
from ..._core.errors import ArgumentError, UsageError

__all__ = ["Vocabulary"]


class Vocabulary:
    """Numbers the unknown token, then the reserved ones, and then the counted ones, commonest first."""

    def __init__(
        self,
        counter: Counter[Any] | None = None,
        most_freq_count: int | None = None,
        min_freq: int = 1,
        unknown_token: Hashable = "<unk>",
        reserved_tokens: list[Any] | None = None,
    ) -> None:
        if checks.number(self, "min_freq", min_freq) <= 0:
            raise UsageError(f"min_freq must be positive, got {min_freq}.")
        if not isinstance(counter, dict | None):
            raise UsageError(f"counter must be a collections.Counter, got {type(counter).__name__}.")
        special = [unknown_token, *(reserved_tokens or ())]
        if len(set(special)) < len(special):
            raise UsageError("reserved_tokens must differ from each other and from unknown_token.")
        self._unknown_token = unknown_token
        self._reserved_tokens = None if reserved_tokens is None else list(reserved_tokens)
        ranked = sorted((-count, token) for token, count in (counter or {}).items() if count >= min_freq)
        self._number([*special, *[token for _, token in ranked if token not in special][:most_freq_count]])

    def _number(self, tokens: Iterable[Any]) -> None:
        self._idx_to_token = list(tokens)
        self._token_to_idx = {token: index for index, token in enumerate(self._idx_to_token)}

    def __len__(self) -> int:
        return len(self._idx_to_token)

    @property
    def token_to_idx(self) -> dict[Any, int]:
        return self._token_to_idx

    @property
    def idx_to_token(self) -> list[Any]:
        return self._idx_to_token

    @property
    def unknown_token(self) -> Any:
        return self._unknown_token

    @property
    def reserved_tokens(self) -> list[Any] | None:
        return self._reserved_tokens

    def to_indices(self, tokens: Hashable | list[Any]) -> Any:
        """The number of a token, or those of a list of tokens."""
        if isinstance(tokens, list):
            return [self._token_to_idx.get(token, 0) for token in tokens]
        return self._token_to_idx.get(tokens, 0)

    def to_tokens(self, indices: int | list[int]) -> Any:
        """The token with a number, or those with a list of numbers."""
        if isinstance(indices, list):
            return list(map(self.to_tokens, indices))
        if not isinstance(indices, numbers.Integral) or not -len(self) <= int(indices) < len(self):
            raise ArgumentError(f"No token has the number {indices!r}. There are {len(self)}, numbered from 0.")
        return self._idx_to_token[int(indices)]
