"""Pretrained vectors for tokens: GloVe's, fastText's, or those in a file of your own."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import ndarray
from ..._core.catalogue import Catalogue, Class
from ..._core.errors import ArgumentError, FormatError, UsageError, suggestion, warn
from ..._formats.files import Path, reading
from ..._formats.text import decoding
from ...gluon._published_files import Published, Source, folder_of, obtain
from ...ndarray import NDArray
from . import _published
from .vocab import Vocabulary

__all__ = ["register", "create", "get_pretrained_file_names", "GloVe", "FastText", "CustomEmbedding"]
__all__ += ["CompositeEmbedding"]

_KINDS: Catalogue[_TokenEmbedding] = Catalogue("embedding")


class _UnknownEmbeddingError(ArgumentError, KeyError):
    """There is no such kind of embedding, or no such file of that kind."""


class _BadVectorsError(FormatError, AssertionError):
    """A file of vectors has a line that is not a token and its vector."""


def register(embedding_cls: Class) -> Class:
    """Let `create` find a class by its name."""
    return _KINDS.register(embedding_cls)


def create(embedding_name: str, **kwargs: Any) -> _TokenEmbedding:
    """An embedding by the name of its kind, such as "glove" or "fasttext"."""
    return _KINDS.create(embedding_name, **kwargs)


def get_pretrained_file_names(embedding_name: str | None = None) -> Any:
    """The published files of one kind of embedding, or a dict of them for every kind."""
    names = {name: list(kind.pretrained_file_name_sha1) for name, kind in _KINDS.entries.items()}
    if embedding_name is not None and embedding_name not in names:
        raise _UnknownEmbeddingError(f"There is no embedding {embedding_name!r}. Known are: {', '.join(names)}.")
    return names if embedding_name is None else names[embedding_name]


def _read_vectors(path: str, delimiter: str = " ", encoding: str | None = None) -> dict[str, np.ndarray]:
    """Each line has a token and its numbers. A line with a single number is fastText's heading."""
    vectors: dict[str, np.ndarray] = {}
    width = repeats = 0
    with reading(path) as file, decoding(file, path, None, newline="\n", encoding=encoding) as lines:  # any token goes
        for number, line in enumerate(lines, 1):
            token, *fields = line.rstrip().split(delimiter)
            if not line.strip() or (len(fields) == 1 and not width):
                continue
            width = width or len(fields)
            try:
                if len(fields) != width or not fields:
                    raise ValueError(f"line {number} has {len(fields)} numbers, and those before it {width}")
                vector = np.array(fields, np.float32)
            except ValueError as error:
                raise _BadVectorsError(f"{path} is not a file of tokens and their vectors: {error}.") from None
            repeats += token in vectors
            vectors.setdefault(token, vector)
    if not vectors:
        raise _BadVectorsError(f"{path} holds no vectors. Is {delimiter!r} what separates its numbers?")
    if repeats:
        warn(f"{path} repeats tokens on {repeats} of its lines. Each token keeps its first vector.")
    return vectors


class _TokenEmbedding(Vocabulary):
    """A vocabulary with a vector for each token."""

    pretrained_file_name_sha1: dict[str, str] = {}
    _idx_to_vec: NDArray

    def _take(
        self, vectors: dict[str, np.ndarray], init_unknown_vec: Callable[..., NDArray], vocabulary: Vocabulary | None
    ) -> None:
        if self.unknown_token not in vectors:
            width = len(next(iter(vectors.values())))
            vectors[self.unknown_token] = np.asarray(init_unknown_vec(shape=width), np.float32)
        self._number(dict.fromkeys([*self._idx_to_token, *vectors]))
        blank = np.zeros_like(vectors[self.unknown_token])
        self._idx_to_vec = ndarray.array(np.stack([vectors.get(token, blank) for token in self._idx_to_token]))
        if vocabulary is not None:
            self._follow(vocabulary, [self])

    def _follow(self, vocabulary: Vocabulary, sources: Sequence[_TokenEmbedding]) -> None:
        """Take a vocabulary's tokens, each with the sources' vectors side by side."""
        if not isinstance(vocabulary, Vocabulary):
            raise UsageError(f"vocabulary must be a Vocabulary, got {type(vocabulary).__name__}.")
        tokens = vocabulary.idx_to_token
        parts = [source.get_vecs_by_tokens([source.unknown_token, *tokens[1:]]) for source in sources]
        self._idx_to_vec = ndarray.concat(*parts, dim=1)
        self._unknown_token, self._reserved_tokens = vocabulary.unknown_token, vocabulary.reserved_tokens
        self._number(tokens)

    @property
    def vec_len(self) -> int:
        return int(self._idx_to_vec.shape[1])

    @property
    def idx_to_vec(self) -> NDArray:
        return self._idx_to_vec

    def get_vecs_by_tokens(self, tokens: str | list[str], lower_case_backup: bool = False) -> NDArray:
        """A token's vector, or a row for each of a list. With `lower_case_backup`, "Word" may get that of "word"."""
        if not isinstance(tokens, list):
            return self.get_vecs_by_tokens([tokens], lower_case_backup)[0]
        if lower_case_backup:
            tokens = [token if token in self._token_to_idx else token.lower() for token in tokens]
        return self._idx_to_vec.take(ndarray.array(self.to_indices(tokens), dtype="int64"))

    def update_token_vectors(self, tokens: str | list[str], new_vectors: NDArray) -> None:
        """Replace the vector of a known token, or those of a list of them."""
        listed = tokens if isinstance(tokens, list) else [tokens]
        fitting: list[tuple[int, ...]] = [(len(listed), self.vec_len)]
        if len(listed) == 1:
            fitting.append((self.vec_len,))
        if not isinstance(new_vectors, NDArray) or new_vectors.shape not in fitting:
            given = getattr(new_vectors, "shape", type(new_vectors).__name__)
            raise UsageError(f"new_vectors must be an NDArray of shape {fitting[-1]}, got {given}.")
        for token in listed:
            if token not in self._token_to_idx:
                raise ArgumentError(
                    f"{token!r} is unknown. All unknown tokens share the vector of {self.unknown_token!r}."
                )
        self._idx_to_vec[self.to_indices(listed)] = new_vectors.reshape(fitting[0])


class _Pretrained(_TokenEmbedding):
    _folder: str
    _archive_of: Callable[[str], str]

    def _load(
        self, name: str, root: Path | None, init_unknown_vec: Callable[..., NDArray], vocabulary: Vocabulary | None
    ) -> None:
        hashes = self.pretrained_file_name_sha1
        if name not in hashes:
            advice = suggestion(name, hashes) or " get_pretrained_file_names() lists them."
            raise _UnknownEmbeddingError(f"{type(self).__name__} has no file {name!r}.{advice}")
        archive = self._archive_of(name)
        source = Source(f"gluon/embeddings/{self._folder}", Published(archive, None))
        folder = os.path.join(folder_of(root, "embeddings"), self._folder)
        vectors = obtain(folder, Published(name, hashes[name]), source, _read_vectors)
        self._take(vectors, init_unknown_vec, vocabulary)


@register
class GloVe(_Pretrained):
    """Stanford's GloVe vectors. The file is downloaded into `embedding_root`/glove unless it is there."""

    pretrained_file_name_sha1 = _published.GLOVE
    _folder, _archive_of = "glove", staticmethod(_published.glove_archive)

    def __init__(
        self,
        pretrained_file_name: str = "glove.840B.300d.txt",
        embedding_root: Path | None = None,
        init_unknown_vec: Callable[..., NDArray] = ndarray.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._load(pretrained_file_name, embedding_root, init_unknown_vec, vocabulary)


@register
class FastText(_Pretrained):
    """fastText's vectors. The file is downloaded into `embedding_root`/fasttext unless it is there."""

    pretrained_file_name_sha1 = _published.FASTTEXT
    _folder, _archive_of = "fasttext", staticmethod(_published.fasttext_archive)

    def __init__(
        self,
        pretrained_file_name: str = "wiki.simple.vec",
        embedding_root: Path | None = None,
        init_unknown_vec: Callable[..., NDArray] = ndarray.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._load(pretrained_file_name, embedding_root, init_unknown_vec, vocabulary)


class CustomEmbedding(_TokenEmbedding):
    """The vectors in a text file, each of whose lines has a token and its numbers with `elem_delim` between them."""

    def __init__(
        self,
        pretrained_file_path: Path,
        elem_delim: str = " ",
        encoding: str = "utf8",
        init_unknown_vec: Callable[..., NDArray] = ndarray.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        path = os.path.expanduser(os.fspath(pretrained_file_path))
        if not os.path.isfile(path):
            raise ArgumentError(f"There is no file {path}.")
        other_encoding = None if codecs.lookup(encoding or "utf-8").name.startswith("utf-8") else encoding
        self._take(_read_vectors(path, elem_delim, other_encoding), init_unknown_vec, vocabulary)


class CompositeEmbedding(_TokenEmbedding):
    """A vocabulary's tokens, each with the vectors of one or more embeddings side by side."""

    def __init__(self, vocabulary: Vocabulary, token_embeddings: _TokenEmbedding | list[_TokenEmbedding]) -> None:
        super().__init__()
        sources = token_embeddings if isinstance(token_embeddings, list) else [token_embeddings]
        if not sources or not all(isinstance(source, _TokenEmbedding) for source in sources):
            raise UsageError("token_embeddings must be an embedding or a list of them.")
        self._follow(vocabulary, sources)
