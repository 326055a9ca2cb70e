import gzip
import json

import pytest

import regluon as mx
from regluon.rnn import BucketSentenceIter, encode_sentences
from rnn import cell_cases as cases


@pytest.mark.parametrize("name", cases.BUCKETINGS)
def test_two_seeded_epochs_are_mxnets(name):
    assert cases.batches(mx, name) == json.loads(gzip.decompress(cases.GOLDEN.read_bytes()))["batches"][name]


def test_words_are_numbered_around_the_invalid_label():
    assert encode_sentences(["ab", "ca"], invalid_label=1) == ([[0, 2], [3, 0]], {"\n": 1, "a": 0, "b": 2, "c": 3})


def test_unknown_words_share_one_number_of_their_own():
    assert encode_sentences(["abd"], {"a": 1, "?": 5}, unknown_token="?") == ([[1, 5, 5]], {"a": 1, "?": 5})
    assert encode_sentences(["abd"], {"a": 0}, unknown_token="?") == ([[0, 1, 1]], {"a": 0, "?": 1})
    assert encode_sentences(["ab"], unknown_token="?") == ([[0, 1]], {"\n": -1, "a": 0, "b": 1, "?": 2})
    with pytest.raises(AssertionError, match="'b' is not in vocab"):
        encode_sentences(["ab"], {"a": 0})


def test_only_sentences_that_are_left_out_are_reported(caplog):
    BucketSentenceIter([[1], [2, 3]], 1, [2])
    assert not caplog.text
    BucketSentenceIter([[1], [2, 3]], 1, [1])
    assert "Left out 1 sentences of over 1 words" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(([[1, 2]], 2), "smaller batch_size"), (([[1, 2]], 1, [1]), "none of the 1"), (([["a"]], 1), "encode_sentences")],
)
def test_mistakes_are_explained(arguments, words):
    with pytest.raises(mx.MXNetError, match=words):
        BucketSentenceIter(*arguments)
