"""The small public modules. Expected values are MXNet 1.9.1's."""

import collections
import hashlib
import logging
import re
import sys
import threading
import types
import zipfile

import numpy as np
import pytest

import regluon as mx
from helpers import close, sample
from regluon.contrib import text

COUNTS = collections.Counter({"c": 3, "a": 2, "b": 1, "B": 1})


def test_the_bulk_size_is_kept_and_restored():
    assert mx.engine.set_bulk_size(3) == 0
    with mx.engine.bulk(7):
        assert mx.engine.set_bulk_size(8) == 7
    assert mx.engine.set_bulk_size(0) == 3


def test_a_logger_is_prepared_once(tmp_path):
    logger = mx.log.get_logger(str(tmp_path), tmp_path / "log", level=mx.log.INFO)
    assert mx.log.getLogger(str(tmp_path), level=mx.log.ERROR).level == logging.INFO
    logger.info("epoch %d", 3)
    (handler,) = logger.handlers
    handler.close()
    assert re.fullmatch(r"I\d{4} [\d:]{8} \d+ \S+\.py:test_\w+:\d+\] epoch 3\n", (tmp_path / "log").read_text())


def test_features():
    features = mx.runtime.Features()
    assert len(features) == 32 and features.is_enabled("int64_tensor_size") and repr(features["CAFFE"]) == "✖ CAFFE"
    assert features.is_enabled("CUDA") or not mx.context.num_gpus()
    with pytest.raises(RuntimeError, match="Did you mean 'CUDNN'"):
        features.is_enabled("cudn")


def test_the_current_scopes_and_context():
    with mx.name.Prefix("net_"), mx.AttrScope(group="a"), mx.cpu(2):
        assert mx.name.NameManager.current.get(None, "fc") == "net_fc0"
        assert mx.AttrScope.current.get(None) == {"group": "a"} and mx.Context.default_ctx == mx.cpu(2)
    seen = []

    def assign():
        mx.Context.default_ctx = mx.cpu(3)
        seen.append(mx.nd.ones(1).context)

    (thread := threading.Thread(target=assign)).start()
    thread.join()
    assert seen == [mx.cpu(3)] and mx.Context.default_ctx == mx.cpu()


def test_base(monkeypatch):
    monkeypatch.setenv("MXNET_HOME", "/data")
    assert mx.base.data_dir() == "/data" and mx.base.data_dir_default().endswith("mxnet")
    assert mx.error.register("Mine")(KeyError) is mx.base.error_types.pop("Mine") is KeyError
    assert issubclass(mx.error.InternalError, mx.MXNetError) and mx.libinfo.__version__ == "1.9.1"


@pytest.mark.parametrize(
    ("use", "advice"),
    [
        (lambda: mx.base._LIB, "C interface"),
        (lambda: mx.libinfo.find_lib_path(), "no libmxnet"),
        (lambda: mx.library.load("ops.so"), "CustomOp"),
        (lambda: mx.rtc.CudaModule("source"), "DLPack"),
    ],
)
def test_what_cannot_exist_says_so(use, advice):
    with pytest.raises(mx.MXNetError, match=advice):
        use()


def test_the_older_paths_of_contrib_operators():
    assert mx.contrib.nd.box_nms is mx.nd.contrib.box_nms and "MultiBoxPrior" in mx.contrib.symbol.__all__
    assert mx.contrib.sym.MultiBoxPrior(mx.sym.var("x")).list_arguments() == ["x"]


def test_the_first_interface_to_gradients():
    old, x = mx.contrib.autograd, mx.nd.array([1, 2])
    grads, result = old.grad_and_loss(lambda a, b: a * b)(x, x + 1)
    close(mx.nd.stack(*grads, result), [[2, 3], [1, 2], [2, 6]])
    close(*old.grad(lambda a, b: a * b, 1)(3, x), [3, 3])
    with old.train_section():
        assert mx.autograd.is_recording() and mx.autograd.is_training()
        assert old.set_is_training(False) and not mx.autograd.is_recording()


def test_a_loader_as_an_iterator():
    loader = mx.gluon.data.DataLoader(mx.gluon.data.ArrayDataset(np.arange(10).reshape(5, 2), np.arange(5)), 2)
    batches = mx.contrib.io.DataLoaderIter(loader)
    assert batches.provide_data == [("data", (2, 2))] and batches.provide_label == [("softmax_label", (2,))]
    for _ in range(2):
        *full, last = batches
        assert [batch.pad for batch in (*full, last)] == [0, 0, 1] and last.label[0].dtype == np.float32
        close(last.data[0], [[8, 9], [0, 0]])
        batches.reset()


def test_metrics_reach_tensorboard(monkeypatch):
    written, metric = [], mx.metric.MAE()
    writer = types.SimpleNamespace(add_scalar=lambda *scalar: written.append(scalar))
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", types.SimpleNamespace(SummaryWriter=lambda _: writer))
    metric.update([mx.nd.zeros(2)], [mx.nd.ones(2)])
    mx.contrib.tensorboard.LogMetricsCallback("logs", "train")(mx.model.BatchEndParam(4, 0, metric, None))
    assert written == [("train-mae", 1.0, 4)]
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", None)
    with pytest.raises(mx.MXNetError, match="pip install tensorboard"):
        mx.contrib.tensorboard.LogMetricsCallback("logs")


def test_counting_and_numbering_tokens():
    assert text.utils.count_tokens_from_str(" b a  a\nc B c c\n") == COUNTS
    assert text.utils.count_tokens_from_str("A\ta;b", r"\s", ";", to_lower=True) == {"a": 2, "b": 1}
    vocabulary = text.vocab.Vocabulary(COUNTS, most_freq_count=2, reserved_tokens=["<pad>", "c"])
    assert vocabulary.idx_to_token == ["<unk>", "<pad>", "c", "a", "B"]
    assert vocabulary.to_indices(["zz", "a"]) == [0, 3] and vocabulary.to_tokens(2) == "c"
    assert text.vocab.Vocabulary(COUNTS, min_freq=2, unknown_token="a").idx_to_token == ["a", "c"]
    with pytest.raises(ValueError, match="number 5"):
        vocabulary.to_tokens([5])
    with pytest.raises(AssertionError, match="must differ"):
        text.vocab.Vocabulary(reserved_tokens=["<unk>"])


@pytest.fixture
def custom(tmp_path):
    def load(lines, **options):
        (tmp_path / "vectors.txt").write_text(lines)
        return text.embedding.CustomEmbedding(tmp_path / "vectors.txt", **options)

    return load


@pytest.mark.parametrize(
    ("saved_as", "given"), [("utf-8-sig", "utf8"), ("utf-8-sig", None), ("utf-16", "utf8"), ("latin-1", "latin-1")]
)
def test_vectors_keep_their_first_word(tmp_path, saved_as, given):
    (tmp_path / "vectors.txt").write_bytes("thé 1 2\r\nhouse 3 4\r\n".encode(saved_as))
    vectors = text.embedding.CustomEmbedding(tmp_path / "vectors.txt", encoding=given)
    assert vectors.get_vecs_by_tokens(["thé", "house"]).asnumpy().tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("token", ["<html>", "\0"])
def test_the_first_token_may_be_anything(custom, token):
    assert custom(f"{token} 1 2\n").get_vecs_by_tokens(token).asnumpy().tolist() == [1, 2]


def test_vectors_from_a_file(custom):
    with pytest.warns(UserWarning, match="first vector"):
        first = custom("3 2\na 1 2\nB 3 4\na 5 6\n", init_unknown_vec=mx.nd.ones)
    assert first.idx_to_token == ["<unk>", "a", "B"]
    close(first.get_vecs_by_tokens(["A", "B", "zz"], lower_case_backup=True), [[1, 2], [3, 4], [1, 1]])
    second = custom("a 1 2\n<unk> 3 4\nc 5 6\n", reserved_tokens=["<pad>"])
    close(second.idx_to_vec, [[3, 4], [0, 0], [1, 2], [5, 6]])  # MXNet left out <pad>'s row, which shifted the others
    both = text.embedding.CompositeEmbedding(text.vocab.Vocabulary(COUNTS), [second, first])
    close(both.idx_to_vec, [[3, 4, 1, 1], [5, 6, 1, 1], [1, 2, 1, 2], [3, 4, 3, 4], [3, 4, 1, 1]])
    both.update_token_vectors("b", vector := sample(4))
    close(both.get_vecs_by_tokens("b"), vector)
    with pytest.raises(ValueError, match="'zz' is unknown"):
        both.update_token_vectors("zz", vector)


@pytest.mark.parametrize(("lines", "cause"), [("a 1 2\nc 5 6 7\n", "line 2 has 3"), ("a 1 x\n", "'x'"), ("", "no vec")])
def test_a_bad_file_of_vectors(custom, lines, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        custom(lines)


def test_published_vectors_are_unpacked_from_the_repository(tmp_path, monkeypatch):
    name, content = "glove.6B.50d.txt", b"a 1 2\nc 3 4\n"
    (folder := tmp_path / "repo/gluon/embeddings/glove").mkdir(parents=True)
    with zipfile.ZipFile(folder / "glove.6B.zip", "w") as archive:
        archive.writestr(name, content)
    monkeypatch.setenv("MXNET_GLUON_REPO", (tmp_path / "repo").as_uri())
    options = {"pretrained_file_name": name, "embedding_root": tmp_path, "vocabulary": text.vocab.Vocabulary(COUNTS)}
    with pytest.raises(mx.MXNetError, match="does not match"):
        text.embedding.create("glove", **options)
    monkeypatch.setitem(text.embedding.GloVe.pretrained_file_name_sha1, name, hashlib.sha1(content).hexdigest())
    close(text.embedding.create("glove", **options).idx_to_vec, [[0, 0], [3, 4], [1, 2], [0, 0], [0, 0]])
    assert (tmp_path / "glove" / name).exists() and len(text.embedding.get_pretrained_file_names("fasttext")) == 327
    with pytest.raises(KeyError, match=r"wiki\.simple\.vec"):
        text.embedding.FastText("wiki.simple.txt")
