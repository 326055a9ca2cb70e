import gzip
import hashlib
import io
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import regluon as mx
from regluon.gluon import utils
from regluon.gluon.model_zoo import model_store, vision

CONTENT = bytes(range(256)) * 1000


def sha1(content):
    return hashlib.sha1(content).hexdigest()


@pytest.fixture
def url(repo):
    repo.files["/a.bin"] = CONTENT
    return repo.url + "/a.bin"


@pytest.mark.parametrize(("path", "name"), [(None, "a.bin"), (".", "./a.bin"), ("x/y/b", "x/y/b"), ("x/", "x/a.bin")])
def test_where_a_file_lands(url, tmp_path, monkeypatch, capsys, path, name):
    monkeypatch.chdir(tmp_path)
    assert utils.download(url, path).replace(os.sep, "/") == name
    assert (tmp_path / name).read_bytes() == CONTENT
    assert f"{os.path.basename(name)}: 100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "content"),
    [
        ({}, b"old"),
        ({"sha1_hash": sha1(b"old")}, b"old"),
        ({"sha1_hash": sha1(CONTENT)}, CONTENT),
        ({"overwrite": True}, CONTENT),
    ],
    ids=["there", "right hash", "wrong hash", "overwrite"],
)
def test_when_a_file_is_fetched_again(url, tmp_path, options, content):
    (tmp_path / "a.bin").write_bytes(b"old")
    utils.download(url, tmp_path, **options)
    assert (tmp_path / "a.bin").read_bytes() == content


def test_passing_faults_are_outlasted(url, repo, tmp_path):
    repo.faults = [503, "cut", b"something else", 429]
    assert utils.check_sha1(utils.download(url, tmp_path, sha1_hash=sha1(CONTENT)), sha1(CONTENT))
    assert os.listdir(tmp_path) == ["a.bin"]


@pytest.mark.parametrize(
    ("fault", "attempts", "cause"),
    [
        (404, 1, "404"),
        (500, 3, "3 attempts.*500"),
        (202, 3, "202"),
        (206, 1, "206"),
        ("cut", 3, "128000 bytes read, 128000 more"),
        (b"<html>", 3, "hash.*web page"),
    ],
)
def test_a_failure_keeps_the_old_file_and_says_what_to_do(url, repo, tmp_path, fault, attempts, cause):
    (tmp_path / "a.bin").write_bytes(b"old")
    repo.faults = [fault] * 9
    with pytest.raises(mx.MXNetError, match=cause) as caught:
        utils.download(url, tmp_path, True, sha1(CONTENT) if fault == b"<html>" else None, retries=3)
    assert url in str(caught.value) and str(tmp_path / "a.bin") in str(caught.value)
    assert (len(repo.requests), os.listdir(tmp_path), (tmp_path / "a.bin").read_bytes()) == (
        attempts,
        ["a.bin"],
        b"old",
    )


def test_a_login_is_sent_and_never_shown(repo, tmp_path):
    with pytest.raises(mx.MXNetError, match="404") as caught:
        utils.download(repo.url.replace("//", "//me:hush@") + "/é 1%20.bin", tmp_path)
    assert (repo.logins, repo.requests) == (["Basic bWU6aHVzaA=="], ["/%C3%A9%201%20.bin"])
    assert "hush" not in str(caught.value)


def test_what_is_compressed_on_the_way_arrives_as_it_was(url, repo, tmp_path):
    repo.faults = ["gzip"]
    assert utils.check_sha1(utils.download(url, tmp_path, retries=1), sha1(CONTENT))


def test_a_gz_file_stays_packed(repo, tmp_path):
    repo.files["/a.tar.gz"], repo.faults = CONTENT, ["gzip"]
    utils.download(repo.url + "/a.tar.gz", tmp_path)
    assert gzip.decompress((tmp_path / "a.tar.gz").read_bytes()) == CONTENT


def test_a_redirection_keeps_the_cookie_and_the_login(url, repo, tmp_path):
    repo.faults = ["moved"]
    assert utils.check_sha1(utils.download(url.replace("//", "//me:hush@"), tmp_path, retries=1), sha1(CONTENT))
    assert (repo.cookies, repo.logins) == ([None, "seen=1"], ["Basic bWU6aHVzaA=="] * 2)


def test_a_progress_bar_leaves_the_start_method_open(url, tmp_path):
    script = f"""
import multiprocessing, regluon
regluon.gluon.utils.download({url!r}, {str(tmp_path)!r})
multiprocessing.set_start_method("spawn")
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_bad_arguments(url, repo, tmp_path):
    for bad, options, message in [
        ("a.bin", {}, "must begin"),
        (url + "/..", {}, "path="),
        (url, {"retries": -1}, "retries"),
    ]:
        with pytest.raises(mx.MXNetError, match=message):
            utils.download(bad, tmp_path, **options)
    assert repo.requests == []
    with pytest.warns(UserWarning, match="verify_ssl"):
        utils.download(url, tmp_path, verify_ssl=False)


def test_names_that_libraries_import(repo, tmp_path):
    assert (
        utils._get_repo_file_url("gluon/x", "y.zip")
        == utils._get_repo_url() + "gluon/x/y.zip"
        == repo.url + "/gluon/x/y.zip"
    )
    assert utils._brief_print_list("abcdefghi") == "'a', 'b', 'c', ..., 'f', 'g', 'h', 'i'"
    assert utils._indent("a\nb", 2) == "a\n  b"
    (tmp_path / "new").write_text("new")
    (tmp_path / "old").write_text("old")
    utils.replace_file(tmp_path / "new", tmp_path / "old")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.fixture
def model(repo, monkeypatch, tmp_path):
    """The path at which a published model belongs, and its archive's path on the server."""
    monkeypatch.setitem(model_store._model_sha1, "toy", sha1(CONTENT))
    name = f"toy-{sha1(CONTENT)[:8]}"
    repo.files[f"/gluon/models/{name}.zip"] = zipped({"../stray": b"", f"../../{name}.params": CONTENT})
    (tmp_path / "models").mkdir()
    return tmp_path / "models" / f"{name}.params", f"/gluon/models/{name}.zip"


def test_a_model_is_fetched_once_and_only_into_its_folder(model, repo, tmp_path):
    path, address = model
    assert model_store.get_model_file("toy") == model_store.get_model_file("toy") == str(path)
    assert (path.read_bytes(), repo.requests) == (CONTENT, [address])
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_pretrained_downloads_into_mxnet_home(repo, tmp_path, monkeypatch):
    net = vision.squeezenet1_1(classes=2)
    net.initialize()
    x = mx.nd.ones((1, 3, 224, 224))
    expected = net(x).asnumpy()
    net.save_parameters(tmp_path / "saved")
    content = (tmp_path / "saved").read_bytes()
    monkeypatch.setitem(model_store._model_sha1, "squeezenet1.1", sha1(content))
    name = f"squeezenet1.1-{sha1(content)[:8]}"
    repo.files[f"/gluon/models/{name}.zip"] = zipped({f"{name}.params": content})
    np.testing.assert_array_equal(vision.squeezenet1_1(pretrained=True, classes=2)(x).asnumpy(), expected)
    assert os.listdir(tmp_path / "models") == [f"{name}.params"]


def test_an_archive_in_the_folder_needs_no_server(model, repo):
    path, address = model
    path.with_suffix(".zip").write_bytes(repo.files[address])
    model_store.get_model_file("toy")
    assert (path.read_bytes(), repo.requests) == (CONTENT, [])


def test_a_folder_can_be_the_repository(model, repo, tmp_path, monkeypatch):
    path, address = model
    (tmp_path / "gluon/models").mkdir(parents=True)
    (tmp_path / address[1:]).write_bytes(repo.files[address])
    monkeypatch.setenv("MXNET_GLUON_REPO", tmp_path.as_uri())
    model_store.get_model_file("toy")
    assert path.read_bytes() == CONTENT


@pytest.mark.parametrize("damaged", [CONTENT[:-5], CONTENT[:4096] + bytes(4096) + CONTENT[8192:]], ids=["cut", "hole"])
def test_damaged_weights_are_fetched_again_and_set_aside(model, damaged):
    path, _ = model
    path.write_bytes(damaged)
    assert model_store.get_model_file("toy") == str(path) and path.read_bytes() == CONTENT
    assert [kept.read_bytes() for kept in path.parent.glob("*.replaced")] == [damaged]


@pytest.mark.parametrize("name", ["toy.params", "toy-0010.params", "toy-0123abcd.params", None])
def test_a_checkpoint_is_never_taken_for_the_published_weights(model, repo, name):
    path, _ = model
    mx.nd.save(own := path.with_name(name or path.name), {"w": mx.nd.ones(1)})
    repo.faults = [404]
    with pytest.raises(mx.MXNetError, match=f"(?s){own.name}.*load_parameters.*404"):
        model_store.get_model_file("toy")
    assert mx.nd.load(own)["w"] == 1
    assert model_store.get_model_file("toy") == str(path) and path.read_bytes() == CONTENT


@pytest.mark.parametrize("served", ["nothing", "no archive", "another file", "other weights"])
def test_a_failed_model_says_which_file_goes_where(model, repo, served):
    path, address = model
    repo.files[address], cause = {
        "nothing": (None, "404"),
        "no archive": (b"<html>", "no archive"),
        "another file": (zipped({"b.params": CONTENT}), "does not hold"),
        "other weights": (zipped({path.name: b"1"}), "does not match"),
    }[served]
    with pytest.raises(mx.MXNetError, match=cause) as caught:
        model_store.get_model_file("toy")
    assert f"Put {path.name}, or {path.stem}.zip that holds it, into {path.parent}" in str(caught.value)
    assert os.listdir(path.parent) == []


def test_another_models_file_is_not_taken(repo, tmp_path):
    (tmp_path / "vgg11_bn-0123abcd.params").touch()
    with pytest.raises(mx.MXNetError, match="vgg11-dd221b16.params"):
        model_store.get_model_file("vgg11", tmp_path)
    with pytest.raises(ValueError, match="Did you mean 'resnet50_v1'"):
        model_store.get_model_file("resnet50v1")


def test_purge_deletes_weights_only(model):
    path, _ = model
    path.touch()
    path.with_suffix(".txt").touch()
    model_store.purge()
    assert list(path.parent.iterdir()) == [path.with_suffix(".txt")]
