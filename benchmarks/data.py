#!/usr/bin/env python3
"""Time the loading of JPEG records beside MXNet 1.9.1, with the same number of workers.

    python data.py
    python data.py --workers 4 --only iter_train loader_train

Each engine lives in a process of its own, and they take turns at an epoch. A row shows each engine's best rate, and the
median ratio of MXNet's time to regluon's: on the clock, and in CPU time where the workers are threads. MXNet runs under
the interpreter that $MXNET_PYTHON names, and is left out without one.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np

MXNET_PYTHON = os.environ.get("MXNET_PYTHON")
BATCH = 32
NORMALIZE = {"mean_r": 123.7, "mean_g": 116.3, "mean_b": 103.5, "std_r": 58.4, "std_g": 57.1, "std_b": 57.4}
CROP = {"random_resized_crop": True, "min_random_area": 0.08, "min_aspect_ratio": 3 / 4, "max_aspect_ratio": 4 / 3}
JITTER = {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "pca_noise": 0.1}
WARP = {"max_rotate_angle": 10, "max_shear_ratio": 0.1, "random_h": 36, "random_s": 50, "random_l": 50}
TRAIN = {"shuffle": True, "rand_mirror": True}


def record_iterator(size, **options):
    def build(mx, stem, workers):
        iterator = mx.io.ImageRecordIter(
            path_imgrec=stem + ".rec",
            path_imgidx=stem + ".idx",
            data_shape=(3, size, size),
            batch_size=BATCH,
            preprocess_threads=workers,
            verbose=False,
            **NORMALIZE,
            **options,
        )

        def epoch():
            iterator.reset()
            for batch in iterator:
                batch.data[0].wait_to_read()

        return epoch

    return build


def data_loader(steps):
    def build(mx, stem, workers):
        vision = mx.gluon.data.vision
        t = vision.transforms
        transform = t.Compose([*steps(t), t.ToTensor(), t.Normalize((0.49, 0.46, 0.41), (0.23, 0.22, 0.23))])
        dataset = vision.ImageRecordDataset(stem + ".rec").transform_first(transform)
        loader = mx.gluon.data.DataLoader(dataset, BATCH, shuffle=True, num_workers=workers)

        def epoch():
            for data, _ in loader:
                data.wait_to_read()

        return epoch

    return build


WORKLOADS = {
    "iter_validate": ("photos", record_iterator(224, resize=256)),
    "iter_train": ("photos", record_iterator(224, **TRAIN, **CROP)),
    "iter_jitter": ("photos", record_iterator(224, **TRAIN, **CROP, **JITTER)),
    "iter_warp": ("photos", record_iterator(224, rand_crop=True, **TRAIN, **WARP)),
    "iter_small": ("thumbnails", record_iterator(32, rand_crop=True, pad=4, **TRAIN)),
    "loader_validate": ("photos", data_loader(lambda t: [t.Resize(256, keep_ratio=True), t.CenterCrop(224)])),
    "loader_train": ("photos", data_loader(lambda t: [t.RandomResizedCrop(224), t.RandomFlipLeftRight()])),
    "loader_small": ("thumbnails", data_loader(lambda t: [t.RandomFlipLeftRight()])),
}
SETS = {"photos": ((500, 375), 1), "thumbnails": ((32, 32), 8)}  # the size, and the multiple of --images


def write_records(stem, size, count):
    """Noise at several scales, which compresses about as photographs do."""
    from PIL import Image

    from regluon import recordio

    rng, encoded = np.random.default_rng(0), []
    for _ in range(16):
        layers = [Image.fromarray(rng.integers(0, 256, (n, n, 3), np.uint8)).resize(size) for n in (3, 12, 48, 192)]
        pixels = np.average([np.asarray(layer) for layer in layers], axis=0, weights=(4, 3, 2, 1))
        encoded.append(recordio.pack_img((0, 0, 0, 0), pixels))
    with recordio.MXIndexedRecordIO(stem + ".idx", stem + ".rec", "w") as file:
        for key in range(count):
            file.write_idx(key, encoded[key % len(encoded)])


def serve(engine, name, stem, workers):
    """Answer each line on stdin with the times of one epoch."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    epoch = WORKLOADS[name][1](__import__(engine), stem, int(workers))
    for _ in sys.stdin:
        start = time.perf_counter(), time.process_time()
        epoch()
        print(json.dumps([time.perf_counter() - start[0], time.process_time() - start[1]]), file=replies, flush=True)


def measure(name, stem, args):
    """For each engine, the clock and CPU times of each epoch but the first."""
    pythons = {"regluon": sys.executable, **({"mxnet": MXNET_PYTHON} if MXNET_PYTHON else {})}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = {
        engine: subprocess.Popen([python, __file__, "--serve", engine, name, stem, str(args.workers)], **pipes)
        for engine, python in pythons.items()
    }
    times = {engine: [] for engine in processes}
    try:
        for _ in range(args.rounds + 1):
            for engine, process in processes.items():
                print(file=process.stdin, flush=True)
                if not (line := process.stdout.readline()):
                    sys.exit(f"{engine} failed at {name}")
                times[engine].append(json.loads(line))
    finally:
        for process in processes.values():
            process.communicate()
    return [np.array(rounds[1:]) for rounds in times.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=list(WORKLOADS), metavar="WORKLOAD")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--images", type=int, default=1024, help="photographs in an epoch")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--serve", nargs=4, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        return serve(*args.serve)
    print(f"{'images a second':18}{'regluon':>9}" + f"{'mxnet':>9}{'clock':>8}{'CPU':>8}" * bool(MXNET_PYTHON))
    with tempfile.TemporaryDirectory() as folder:
        for name in args.only or WORKLOADS:
            kind = WORKLOADS[name][0]
            stem, count = os.path.join(folder, kind), args.images * SETS[kind][1]
            if not os.path.exists(stem + ".rec"):
                write_records(stem, SETS[kind][0], count)
            times = measure(name, stem, args)
            row = f"{name:18}" + "".join(f"{count / each[:, 0].min():9.0f}" for each in times)
            if MXNET_PYTHON:
                ratios = (times[1] / times[0]).T[: 2 if name.startswith("iter") else 1]
                row += "".join(f"{statistics.median(each):7.2f}x" for each in ratios)
            print(row, flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
