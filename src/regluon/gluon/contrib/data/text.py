"""The WikiText corpora, cut into sequences for language models."""

from __future__ import annotations

import array
import collections
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from .... import ndarray
from ...._core import checks
from ...._core.errors import ArgumentError, FormatError
from ...._formats.files import Path, reading
from ...._formats.text import decoding
from ..._published_files import Published, Source, folder_of, obtain
from ...data.dataset import _DownloadedDataset

__all__ = ["WikiText2", "WikiText103"]

_END_OF_LINE = "<eos>"


class _Vocabulary:
    """Numbers for tokens: 0 for unknown ones, 1 for the end of a line, and the rest by falling frequency."""

    unknown_token = "<unk>"

    def __init__(self, counts: Mapping[str, int]) -> None:
        self.reserved_tokens = [_END_OF_LINE]
        ranked = sorted(counts, key=lambda token: (-counts[token], token))
        self.idx_to_token = list(dict.fromkeys([self.unknown_token, _END_OF_LINE, *ranked]))
        self.token_to_idx = {token: index for index, token in enumerate(self.idx_to_token)}

    def __len__(self) -> int:
        return len(self.idx_to_token)

    def to_indices(self, tokens: str | list[str]) -> Any:
        """The number of a token, or a list for a list."""
        if isinstance(tokens, str):
            return self.token_to_idx.get(tokens, 0)
        return [self.token_to_idx.get(token, 0) for token in tokens]

    def to_tokens(self, indices: int | list[int]) -> Any:
        """The token of a number, or a list for a list."""
        if isinstance(indices, list):
            return [self.to_tokens(index) for index in indices]
        if not isinstance(indices, (int, np.integer)) or not 0 <= indices < len(self):
            raise ArgumentError(f"to_tokens takes integers from 0 to {len(self) - 1}, got {indices!r}.")
        return self.idx_to_token[indices]


def _read_tokens(path: str) -> tuple[list[str], np.ndarray]:
    """The distinct tokens of a file, and its text as places in that list. Place 0 ends each line that has tokens."""
    places: dict[str, int] = collections.defaultdict(itertools.count(1).__next__)
    text = array.array("i")
    with reading(path) as file, decoding(file, path, "a file of tokens") as lines:
        for line in lines:
            for tokens in filter(None, map(str.split, line.splitlines())):
                text.extend(map(places.__getitem__, tokens))
                text.append(0)
    if not text:
        raise FormatError(f"{path} is not a file of tokens: it is empty.")
    return [_END_OF_LINE, *places], np.asarray(text)


class _WikiText(_DownloadedDataset):
    _namespace: str
    _archive_file: tuple[str, str]
    _data_file: dict[str, tuple[str, str]]

    def __init__(self, root: Path | None = None, segment: str = "train", vocab: Any = None, seq_len: int = 35) -> None:
        self._segment = checks.choice(self, "segment", segment, self._data_file)
        self._seq_len = checks.count(self, "seq_len", seq_len)
        self._vocab = vocab
        super().__init__(folder_of(root, "datasets", self._namespace), None)

    @property
    def vocabulary(self) -> Any:
        """The `vocab` that was given, or the one made from this segment."""
        return self._vocab

    @property
    def frequencies(self) -> collections.Counter[str]:
        """How often each token is in this segment."""
        return self._counter

    def _get_data(self) -> None:
        members = [Published(*file) for file in self._data_file.values()]
        source = Source(f"gluon/dataset/{self._namespace}", Published(*self._archive_file), members)
        file = Published(*self._data_file[self._segment])
        tokens, places = obtain(self._root, file, source, _read_tokens, [f"{self._namespace}/{file.name}"])
        self._counter = collections.Counter(dict(zip(tokens[1:], np.bincount(places)[1:].tolist(), strict=True)))
        if self._vocab is None:
            self._vocab = _Vocabulary(self._counter)
        text = np.array(self._vocab.to_indices(tokens), np.int32)[places]
        used = max(len(text) - 1, 0) // self._seq_len * self._seq_len
        self._data, self._label = (
            ndarray.array(text[start : start + used].reshape(-1, self._seq_len), dtype="int32") for start in (0, 1)
        )


class WikiText2(_WikiText):
    """Two million words of Wikipedia (CC BY-SA). A sample is `seq_len` token numbers, and those one place on.

    `segment` is "train", "validation" or "test". Give the last two the first one's `vocabulary` as `vocab`.
    The files are in `root`, by default `$MXNET_HOME/datasets/wikitext-2`. If not, they are downloaded.
    """

    _namespace = "wikitext-2"
    _archive_file = ("wikitext-2-v1.zip", "3c914d17d80b1459be871a5039ac23e752a53cbe")
    _data_file = {
        "train": ("wiki.train.tokens", "863f29c46ef9d167fff4940ec821195882fe29d1"),
        "validation": ("wiki.valid.tokens", "0418625c8b4da6e4b5c7a0b9e78d4ae8f7ee5422"),
        "test": ("wiki.test.tokens", "c7b8ce0aa086fb34dab808c5c49224211eb2b172"),
    }


class WikiText103(_WikiText):
    """Like `WikiText2`, with 103 million words. The files are kept in `datasets/wikitext-103`."""

    _namespace = "wikitext-103"
    _archive_file = ("wikitext-103-v1.zip", "0aec09a7537b58d4bb65362fee27650eeaba625a")
    _data_file = {
        "train": ("wiki.train.tokens", "b7497e2dfe77e72cfef5e3dbc61b7b53712ac211"),
        "validation": ("wiki.valid.tokens", "c326ac59dc587676d58c422eb8a03e119582f92b"),
        "test": ("wiki.test.tokens", "8a5befc548865cec54ed4273cf87dbbad60d1e47"),
    }
