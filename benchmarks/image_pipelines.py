#!/usr/bin/env python3
"""CPU time per image of the usual pipelines, on one thread as in a DataLoader's worker.

    MXNET_PYTHON=... python image_pipelines.py [--images 200] [--rounds 5] [--only TEXT] [JPEG ...]

The engines take turns, each in a process of its own; a cell is the median of the rounds. Without files it uses
scikit-learn's two sample photographs at ImageNet's usual size. MXNet is left out without $MXNET_PYTHON.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def pipelines(mx, files):
    T = mx.gluon.data.vision.transforms
    contents = [Path(file).read_bytes() for file in files]

    def gluon(*steps):
        pipeline = T.Compose([*steps, T.ToTensor(), T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))])
        return lambda: [pipeline(mx.image.imdecode(content)).wait_to_read() for content in contents]

    def batches(kind, side, label, **options):
        pairs = [[label, file] for file in files]
        iterator = kind(len(files), (3, side, side), imglist=pairs, path_root="", mean=True, std=True, **options)
        return lambda: (iterator.reset(), iterator.next().data[0].wait_to_read())

    jitter = {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4}
    cropping = {"rand_crop": 1, "rand_mirror": True}
    return {
        "imdecode": lambda: [mx.image.imdecode(content).wait_to_read() for content in contents],
        "RandomResizedCrop, flip": gluon(T.RandomResizedCrop(224), T.RandomFlipLeftRight()),
        "Resize, CenterCrop": gluon(T.Resize(256, keep_ratio=True), T.CenterCrop(224)),
        "RandomResizedCrop, colours": gluon(
            T.RandomResizedCrop(224), T.RandomColorJitter(**jitter), T.RandomLighting(0.1)
        ),
        "ImageIter": batches(mx.image.ImageIter, 224, 0, resize=256, **cropping),
        "ImageIter, colours": batches(mx.image.ImageIter, 224, 0, rand_resize=True, **cropping, **jitter),
        "ImageDetIter": batches(mx.image.ImageDetIter, 300, [2, 5, 0, 0.2, 0.2, 0.7, 0.8], rand_pad=0.5, **cropping),
    }


def measure(engine, files, only):
    times = {}
    for name, run in pipelines(__import__(engine), files).items():
        if only not in name:
            continue
        for seed in range(2):  # the first turn warms up, on other crops
            random.seed(seed)
            start = time.process_time()
            run()
            times[name] = (time.process_time() - start) / len(files) * 1000
    return times


def sample_photographs(folder):
    from PIL import Image
    from sklearn.datasets import load_sample_images

    for number, pixels in enumerate(load_sample_images().images):
        Image.fromarray(pixels).resize((500, 375)).save(path := f"{folder}/{number}.jpg", quality=90)
        yield path


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--images", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="a part of the names of the pipelines to run")
    parser.add_argument("--engine", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.engine:
        print(json.dumps(measure(args.engine, (args.files * args.images)[: args.images], args.only)))
        return
    pythons = {"regluon": sys.executable, "mxnet": os.environ.get("MXNET_PYTHON")}
    rounds = {engine: [] for engine, python in pythons.items() if python}
    with tempfile.TemporaryDirectory() as folder:
        files = args.files or list(sample_photographs(folder))
        for engine in list(rounds) * args.rounds:
            command = [pythons[engine], __file__, "--engine", engine, "--images", str(args.images)]
            command += ["--only", args.only, *files]
            output = subprocess.check_output(command, env={**os.environ, "OMP_NUM_THREADS": "1"})
            rounds[engine].append(json.loads(output))
    print(f"{'ms per image':30}", *(f"{engine:>8}" for engine in rounds))
    for name in rounds["regluon"][0]:
        print(f"{name:30}", *(f"{statistics.median(t[name] for t in times):8.2f}" for times in rounds.values()))


if __name__ == "__main__":
    main()
