"""Changes the files of the current folder in every way that it can, and checks that it sees its own changes."""

import glob
import gzip
import os
import pathlib
import pickle
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile

import mxnet as mx
import numpy as np

net = mx.gluon.nn.Dense(2, in_units=3)
net.initialize()
net.hybridize()
net(mx.nd.ones((1, 3)))

net.save_parameters("a")
net.load_parameters("a")
net.export("kept/model")
mx.gluon.SymbolBlock.imports("kept/model-symbol.json", ["data"], "kept/model-0000.params")
mx.nd.save(os.path.abspath("link"), [mx.nd.ones(2)])  # it leads to a
assert mx.nd.load("a")[0].shape == (2,)
records = mx.recordio.MXRecordIO("b", "w")
records.write(b"record")
records.close()
assert mx.recordio.MXRecordIO("b", "r").read() == b"record"

with open("c", "a") as file:
    file.write(" and more")
assert pathlib.Path("c").read_text() == "mine and more"
pathlib.Path("c").write_bytes(pickle.dumps(1))
np.save("d.npy", np.ones(2))
assert np.load("d.npy").sum() == 2
np.savetxt("c", [1, 2])
assert np.loadtxt("c").sum() == 3
np.ones(2).tofile("b")
with gzip.open("b", "wb") as file:
    file.write(b"packed")
with tarfile.open("a", "w") as archive:
    archive.add("b")
with sqlite3.connect("new.db") as database:
    database.execute("create table scores (value)")
with tempfile.NamedTemporaryFile(dir=".", delete=False) as file:
    file.write(b"replaced")
os.replace(file.name, "e")
assert pathlib.Path("e").read_text() == "replaced"

os.rename("f", "g")
assert not os.path.exists("f") and pathlib.Path("g").read_text() == "mine"
pathlib.Path("g").unlink()
shutil.copy("e", "kept/inner")
assert sorted(glob.glob("kept/*")) == ["kept/inner", "kept/model-0000.params", "kept/model-symbol.json"]
shutil.rmtree("kept")
os.makedirs("kept/new")
assert os.listdir("kept") == ["new"] and "f" not in os.listdir(".")
os.chdir("kept/new")
pathlib.Path("../../h").write_text("from below")
os.chdir("../..")
assert pathlib.Path("h").read_text() == "from below"

if sys.argv[1:]:  # the folder, if the system can hold back other processes
    subprocess.run(["sh", "-c", "echo lost > h; rm e"], cwd=sys.argv[1], check=False)
