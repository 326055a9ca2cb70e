import numpy as np
import pytest
from PIL import Image

from regluon import io, recordio
from regluon._cli import main
from regluon._formats import image_lists, images


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, grey in {"cat/a.png": 10, "cat/b b.JPG": 20, "dog/c.jpeg": 110, "dog/d.png": 120}.items():
        path = tmp_path / "photos" / name
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(images.encode(np.full((20, 30, 3), grey), path.suffix))
    for stray in ("cat/notes.txt", "dog/._c.jpeg", ".DS_Store"):
        (tmp_path / "photos" / stray).write_text("no image")
    return tmp_path / "photos"


def packed(stem):
    file = recordio.MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", "r")
    return [recordio.unpack(file.read_idx(key)) for key in sorted(file.keys)]


def test_a_folder_is_packed_unchanged_with_a_class_for_each_folder(photos, capsys):
    assert main(["im2rec", "pets", "photos"]) == 0
    assert "0\tcat\n1\tdog\n" in capsys.readouterr().out
    assert packed("pets")[1][1] == (photos / "cat/b b.JPG").read_bytes()
    batch = io.ImageRecordIter(
        path_imgrec="pets.rec", path_imglist="pets.lst", data_shape=(3, 4, 4), batch_size=4
    ).next()
    pairs = zip(batch.data[0].asnumpy()[:, 0, 0, 0], batch.label[0].asnumpy(), strict=True)
    assert sorted(pairs) == [(10, 0), (20, 0), (110, 1), (120, 1)]


def test_lists_can_be_split_and_packed_later(tmp_path):
    assert main(["im2rec", "pets", "photos", "--list", "--train-ratio", "0.5", "--test-ratio", "0.25"]) == 0
    assert not list(tmp_path.glob("*.rec"))
    assert main(["im2rec", "pets", "photos", "--resize", "10", "--encoding", ".png", "--color", "0"]) == 0
    parts = [packed(f"pets_{part}") for part in ("train", "val", "test")]
    assert [len(part) for part in parts] == [2, 1, 1]
    assert sorted(header.id for part in parts for header, _ in part) == [0, 1, 2, 3]
    assert images.decode(parts[0][0][1], images.UNCHANGED).shape == (10, 15, 1)


# What MXNet 1.9.1's tool listed: the indices in each file, for seven images in each of the folders a and b.
SPLITS = {
    "": {"x": [10, 1, 3, 8, 11, 0, 4, 9, 5, 6, 13, 12, 7, 2]},
    "--train-ratio 0.7": {"x_train": [10, 1, 3, 8, 11, 0, 4, 9, 5], "x_val": [6, 13, 12, 7, 2]},
    "--train-ratio 0.5 --test-ratio 0.2": {
        "x_test": [10, 1],
        "x_train": [3, 8, 11, 0, 4, 9, 5],
        "x_val": [6, 13, 12, 7, 2],
    },
    "--train-ratio 0.75 --test-ratio 0.25": {"x_test": [10, 1, 3], "x_train": [8, 11, 0, 4, 9, 5, 6, 13, 12, 7]},
    "--chunks 3": {"x_0": [10, 1, 3, 8, 11], "x_1": [0, 4, 9, 5, 6], "x_2": [13, 12, 7, 2]},
    "--chunks 2 --train-ratio 0.8 --no-shuffle": {
        "x_0_train": [0, 1, 2, 3, 4],
        "x_0_val": [5, 6],
        "x_1_train": [7, 8, 9, 10, 11],
        "x_1_val": [12, 13],
    },
}


@pytest.mark.parametrize("options", SPLITS)
def test_the_lists_are_those_of_mxnets_tool(tmp_path, options):
    for number in range(14):
        (path := tmp_path / "many" / "ab"[number // 7] / f"{number % 7}.jpg").parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert main(["im2rec", "--list", "--recursive", *options.split(), "x", "many"]) == 0
    lists = {path.stem: image_lists.read(path) for path in tmp_path.glob("*.lst")}
    assert {stem: [entry.key for entry in entries] for stem, entries in lists.items()} == SPLITS[options]
    assert all(entry.labels == (entry.key // 7,) for entries in lists.values() for entry in entries)


@pytest.mark.parametrize(("options", "labels"), [([], [0]), (["--recursive"], [0, 1, 1, 2, 2])])
def test_images_beside_the_class_folders(photos, options, labels):
    (photos / "loose.png").write_bytes((photos / "cat/a.png").read_bytes())
    assert main(["im2rec", "--list", "--no-shuffle", *options, "pets", "photos"]) == 0
    assert [entry.labels[0] for entry in image_lists.read("pets.lst")] == labels


@pytest.mark.parametrize("prefix", ["lists/[a]", "lists", "lists/"])
def test_every_list_with_the_prefix_is_packed_whatever_the_other_options(tmp_path, prefix):
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/[a]_0.lst").write_text("0\t7\tcat/a.png\n0\t8\tcat/notes.txt\n")
    (tmp_path / "lists/[a]_1.lst").touch()
    assert main(["im2rec", prefix, "photos", "--pass-through", "--quality", "9", "--train-ratio", "0.5"]) == 0
    assert [recordio.unpack(record)[0].label for record in recordio.MXRecordIO("lists/[a]_0.rec", "r")] == [7, 8]
    assert packed("lists/[a]_1") == []


def test_a_list_from_windows_with_several_labels(tmp_path):
    (tmp_path / "my.lst").write_bytes("\ufeff7\t1\t2.5\tcat\\a.png\r\n".encode())
    assert main(["im2rec", "my.lst", "photos", "--center-crop"]) == 0
    [(header, content)] = packed("my")
    assert (header.id, header.label.tolist(), images.decode(content).shape) == (7, [1, 2.5], (20, 20, 3))


@pytest.mark.parametrize(("options", "shape"), [([], (30, 20, 3)), (["--pass-through"], (20, 30, 3))])
def test_a_photograph_taken_sideways_is_turned(photos, options, shape):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (30, 20)).save(photos / "cat/b b.JPG", exif=exif)
    assert main(["im2rec", "pets", "photos", *options]) == 0
    assert images.decode(packed("pets")[1][1]).shape == shape


def test_a_bad_image_stops_the_run_and_spares_the_old_files(photos, capsys):
    assert main(["im2rec", "pets", "photos", "--no-shuffle"]) == 0
    (photos / "dog/c.jpeg").write_text("<html>")
    assert main(["im2rec", "pets", "photos"]) == 1
    error = capsys.readouterr().err
    assert "pets.lst, line 3" in error and "c.jpeg" in error and "web page" in error
    assert len(packed("pets")) == 4
    assert main(["im2rec", "pets", "photos", "--skip-bad"]) == 0
    assert [header.id for header, _ in packed("pets")] == [0, 1, 3]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("photos pets", 2, "no folder 'pets'"),
        ("pets photos --quality 101", 2, "between 0 and 100"),
        ("pets photos --exts gif", 1, "no files that end in .gif"),
        ("absent.lst photos", 1, "Cannot read absent.lst"),
        ("absent/pets photos", 1, "Cannot write absent/pets.lst"),
    ],
)
def test_mistakes_get_a_line_and_a_status(arguments, status, message, capsys):
    try:
        found = main(["im2rec", *arguments.split()])
    except SystemExit as stop:
        found = stop.code
    assert found == status and message in capsys.readouterr().err
