"""`regluon compare`, on recordings that MXNet 1.9.1 made. `program.py` and `fused.py` say how."""

import ast
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from compare.faults import FAULTS
from regluon._cli import main
from regluon._compare import text
from regluon._compare.judge import judge
from regluon._compare.recorder import landlock
from regluon._compare.recorder.digests import digest, distance
from regluon._compare.recorder.launch import Job, launch
from regluon._compare.recorder.main import failure_of
from regluon._compare.recorder.recording import Recording

HERE = Path(__file__).parent
PROGRAM, RECORDING = str(HERE / "program.py"), str(HERE / "fixtures" / "program.zip")


def test_a_script_agrees_and_its_saves_go_elsewhere(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("saved").write_text("mine")
    assert main(["compare", "--replay", RECORDING, "--json", PROGRAM]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["agree"] and (report["steps"], report["calls"], report["remarks"]) == (2, 3, [])
    assert {kind: each["verdict"] for kind, each in report["measures"].items()} == dict.fromkeys(
        ["outputs", "losses", "gradients", "updates", "layers, forward", "layers, backward"], "agree"
    )
    assert max(each["difference"] for each in report["measures"].values()) < 1e-4
    assert report["seconds"].keys() == {"MXNet", "regluon"}
    assert os.listdir() == ["saved"] and Path("saved").read_text() == "mine"


def test_predictions_and_what_a_script_makes_of_them_agree(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    edited = tmp_path / "edited.py"
    edited.write_text("# A comment.\n" + (HERE / "predicting.py").read_text())
    assert main(["compare", "--replay", str(HERE / "fixtures" / "predicting.zip"), "--json", str(edited)]) == 0
    report = json.loads(capsys.readouterr().out)
    arrays = {kind: report["measures"][kind]["arrays"] for kind in ("outputs", "results", "gradients")}
    assert report["complete"] and arrays == {"outputs": 3, "results": 2, "gradients": 1}
    assert ["of an earlier text" in remark for remark in report["remarks"]] == [True]
    assert os.listdir() == ["edited.py"]


def test_the_verdict_admits_what_was_left_out(tmp_path):
    with zipfile.ZipFile(RECORDING) as source, zipfile.ZipFile(tmp_path / "fewer.zip", "w") as fewer:
        lines = source.read("events.jsonl").splitlines()
        fewer.writestr("events.jsonl", b"\n".join(line for line in lines if b'"kind": "update"' not in line))
    report = judge(Recording(RECORDING), Recording(str(tmp_path / "fewer.zip")))
    assert "Only MXNet took the step at program.py:37" in report.remarks[0]
    assert text.as_lines(report)[-1] == "They agree in what was compared, which is not everything."


def test_both_sides_read_a_file_on_standard_input(tmp_path):
    (tmp_path / "given").write_text("1 2 3")
    side = [sys.executable, "-c", "print(input())"]
    twice = f"for _ in range(2): print(launch({side!r}, Job(''), 'unused', print))"
    with (tmp_path / "given").open() as given:
        command = [sys.executable, "-c", f"from recorder.launch import *\n{twice}"]
        done = subprocess.run(command, stdin=given, cwd=Path(text.__file__).parent, capture_output=True, text=True)
    assert done.stdout.split() == ["1", "2", "3"] * 2


def test_a_fault_in_mxnets_fusion_is_blamed_on_mxnet(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    fixtures, picture = HERE / "fixtures", tmp_path / "depth.png"
    command = ["compare", "--replay", fixtures / "fused.zip", fixtures / "fused-symbol.json", "--picture", picture]
    assert main(list(map(str, command))) == 1
    said = " ".join(capsys.readouterr().out.split())
    assert "First difference: sum (elemwise_add); forward, step 1." in said and "Also" not in said
    assert "MXNet goes wrong only when it runs the graph as a whole" in said and "regluon is nearer the truth" in said
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    command = [sys.executable, HERE / "faults.py", tmp_path_factory.mktemp("faults")]
    done = subprocess.run(command, env=os.environ | {"REGLUON_DISABLE": "native"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_named_once_at_its_layer(name, planted):
    _, what, layer = FAULTS[name]
    (finding,) = planted[name]["findings"]
    assert finding["what"] == what and finding["layer"].startswith(layer)
    assert finding["blame"] == ("regluon" if what in ("forward", "backward", "error") else None)
    assert (layer if what != "error" else "planted") in planted[name]["text"]


def test_amplified_rounding_is_no_finding(capsys):
    assert (
        main(["compare", "--replay", str(HERE / "fixtures" / "chaotic.zip"), "--json", str(HERE / "chaotic.py")]) == 0
    )
    outputs = json.loads(capsys.readouterr().out)["measures"]["outputs"]
    assert outputs["verdict"] == "rounding" and outputs["difference"] > 1e-3


def test_no_way_of_saving_reaches_the_users_files(tmp_path, monkeypatch):
    folder = tmp_path / "work"
    (folder / "kept").mkdir(parents=True)
    monkeypatch.chdir(folder)
    for name in ("a", "b", "c", "d.npy", "e", "f", "h", "kept/inner", "kept/model-symbol.json"):
        Path(name).write_text("mine")
    Path("link").symlink_to("a")
    before = sorted(folder.rglob("*"))
    # A child process can be held back only where the kernel has Landlock.
    probe = f"import runpy; raise SystemExit(not runpy.run_path({landlock.__file__!r})['confine_writes']([]))"
    arguments = [] if subprocess.run([sys.executable, "-c", probe]).returncode else [str(folder)]
    job, path = Job(str(HERE / "saving.py"), arguments, reference=RECORDING), str(tmp_path / "ours.zip")
    assert launch([sys.executable, "-m", "regluon._compare.replay"], job, path, print) is None
    assert failure_of(Recording(path)) is None
    assert sorted(folder.rglob("*")) == before and {each.read_text() for each in before if each.is_file()} == {"mine"}


def test_the_recorder_is_one_file_for_python_3_6(tmp_path):
    assert main(["compare", "--recorder", str(tmp_path / "recorder.pyz")]) == 0
    with zipfile.ZipFile(tmp_path / "recorder.pyz") as archive:
        trees = [ast.parse(archive.read(name), feature_version=(3, 6)) for name in archive.namelist()]
    imported = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            imported |= {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom) and node.level != 1:
            imported.add("." * node.level + (node.module or ""))
        elif isinstance(node, ast.Subscript):  # list[int] needs 3.9
            assert getattr(node.value, "id", "") not in ("list", "dict", "set", "tuple", "type")
    allowed = sys.stdlib_module_names - {"__future__", "dataclasses"}
    assert imported - allowed == {"numpy", "regluon_recorder.main"}
    done = subprocess.run([sys.executable, tmp_path / "recorder.pyz", "--help"], capture_output=True, text=True)
    assert "--record FILE" in done.stdout


def test_a_recording_holds_only_json_and_plain_arrays(tmp_path):
    with zipfile.ZipFile(RECORDING) as source, zipfile.ZipFile(tmp_path / "pickled.zip", "w") as pickled:
        assert {Path(name).suffix for name in source.namelist()} == {".jsonl", ".npy"}
        pickled.writestr("events.jsonl", source.read("events.jsonl"))
        name, file = next(iter(Recording(RECORDING).files.items()))
        with pickled.open(file, "w") as stream:
            np.save(stream, np.array([print]))
    with pytest.raises(ValueError, match="allow_pickle"):
        Recording(str(tmp_path / "pickled.zip")).array(name)


@pytest.mark.parametrize("size", [1, 20, 1000, 300_000])
def test_digests_keep_distances_and_miss_no_element(size):
    first, change = np.random.RandomState(0).normal(size=(2, size))
    wanted = np.linalg.norm(1e-3 * change) / np.linalg.norm(first)
    assert distance(digest(first), digest(first + 1e-3 * change)) == pytest.approx(wanted, rel=0.4)
    for value in (first[-1] + 1, np.nan):
        assert distance(digest(first), digest(np.append(first[:-1], value))) > 1e-5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a script or a checkpoint"),
        ([PROGRAM], "give --mxnet PYTHON"),
        (["--mxnet", "/no/python", PROGRAM], "there is no program"),
        (["--replay", RECORDING, "absent.py"], "there is no file 'absent.py'"),
        (["--replay", RECORDING, "--steps", "5", PROGRAM], "--steps does not go with --replay"),
        (["--replay", RECORDING, str(HERE / "fixtures" / "fused-symbol.json")], "is the recording of a script"),
        (["--replay", RECORDING, "--picture", "depth.txt", PROGRAM], "ends in .png"),
        (["--replay", RECORDING, "--picture", "absent/depth.png", PROGRAM], "there is no folder 'absent'"),
        (["--replay", RECORDING, "train.ipynb"], "nbconvert"),
        (["--mxnet", sys.executable, "--steps", "0", PROGRAM], "positive whole number"),
        (["--mxnet", sys.executable, "--train", PROGRAM], "--train is for checkpoints"),
        (["--mxnet", sys.executable, "--record", PROGRAM, PROGRAM], "exists and is no recording"),
        (["--mxnet", sys.executable, "absent"], "There is no file absent-symbol.json"),
    ],
)
def test_a_wrong_command_line(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["compare", *arguments])
    assert message in capsys.readouterr().err


def test_what_is_no_recording(capsys):
    assert main(["compare", "--replay", PROGRAM, PROGRAM]) == 1
    assert "is not a recording" in capsys.readouterr().err


def test_an_interpreter_without_mxnet(tmp_path, monkeypatch, capsys):
    (tmp_path / "mxnet.py").write_text("raise ImportError('no MXNet here')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert main(["compare", "--mxnet", sys.executable, PROGRAM]) == 1
    assert "cannot start MXNet: ImportError: no MXNet here" in capsys.readouterr().err


def test_a_damaged_recording_is_not_taken_for_a_difference(tmp_path, capsys):
    contents = bytearray(Path(RECORDING).read_bytes())
    contents[90] ^= 1  # in the first array
    (tmp_path / "run.zip").write_bytes(contents)
    assert main(["compare", "--replay", str(tmp_path / "run.zip"), PROGRAM]) == 1
    assert "is damaged" in capsys.readouterr().err
