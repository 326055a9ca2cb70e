"""Asks the real MXNet 1.9.1 about the table's cases.

    python tests/ops/reference.py record PYTHON [FAMILY ...]      rewrite golden/
    python tests/ops/reference.py fuzz PYTHON [FAMILY ...] [--draws 100] [--only FUNCTION ...]

PYTHON is an interpreter that has MXNet. It runs in a process of its own, which may crash.
"""

import argparse
import io
import json
import os
import struct
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np

sys.path[0] = str(Path(__file__).parents[1])
from ops import table


def serve():
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    import mxnet

    for line in sys.stdin:
        case = table.draw_case(*json.loads(line))
        try:
            results = table.run(mxnet, case)
        except Exception as error:
            results = {"refused": np.array(str(error).strip().splitlines()[-1][-200:])}
        buffer = io.BytesIO()
        np.savez(buffer, **results)
        replies.write(struct.pack("<Q", buffer.tell()) + buffer.getvalue())
        replies.flush()


class Reference:
    def __init__(self, python):
        self.python, self.process = python, None

    def ask(self, *case_id):
        """MXNet's results, or a string that says why there are none."""
        if self.process is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            settings = {**os.environ, "MXNET_ENGINE_TYPE": "NaiveEngine", "OMP_NUM_THREADS": "1"}
            self.process = subprocess.Popen([self.python, __file__, "serve"], env=settings, **pipes)
        self.process.stdin.write(json.dumps(case_id).encode() + b"\n")
        self.process.stdin.flush()
        if header := self.process.stdout.read(8):
            results = dict(np.load(io.BytesIO(self.process.stdout.read(*struct.unpack("<Q", header)))))
            if "refused" not in results:
                return results
        self.process.kill()  # after an error MXNet's engine cannot be trusted
        self.process.wait()
        self.process = None
        return str(results["refused"]) if header else "it crashed"


def record(reference, family):
    """One flat array for each dtype and an index into them, which is far smaller than an entry per result."""
    index, pools = {}, {}
    for function, number in table.case_ids(family):
        if (case := table.draw_case(family, function, number)).oracle:
            continue
        results = reference.ask(family, function, number)
        if isinstance(results, str):
            sys.exit(f"MXNet refuses {function}/{number}: {case}: {results}")
        entry = index[f"{function}/{number}"] = {"checksum": case.checksum, "results": {}}
        for name, array in table.comparable(case, results).items():
            pool = pools.setdefault(array.dtype.name, [])
            entry["results"][name] = [array.dtype.name, sum(map(len, pool)), array.shape]
            pool.append(array.ravel())
    arrays = {dtype: np.concatenate(pool) for dtype, pool in pools.items()}
    np.savez_compressed(
        table.HERE / "golden" / family, index=np.frombuffer(json.dumps(index).encode(), "uint8"), **arrays
    )
    print(f"{family}: recorded {len(index)} cases")


def fuzz(reference, family, count, only):
    import regluon

    failures = compared = 0
    for function in table.functions_of(family):
        problems = []
        for number in range(count) if not only or function in only else ():
            case = table.draw_case(family, function, number)
            expected = table.by_oracle(case) if case.oracle else reference.ask(family, function, number)
            compared += 1
            try:
                actual = table.comparable(case, table.run(regluon, case))
                refused = isinstance(expected, str) and f"MXNet refuses it: {expected}"
                problem = refused or table.difference(case, actual, table.comparable(case, expected))
            except regluon.MXNetError as error:
                problem = f"regluon refuses it: {error}"
            if problem:
                problems.append(f"{function}/{number}: {case}\n    {problem}")
                if len(problems) == 3:
                    break
        failures += len(problems)
        print(*problems, sep="\n", end="\n" * bool(problems), flush=True)
    print(f"{family}: {compared} draws of {len(only or table.functions_of(family))} functions, {failures} differ")
    return failures


def main():
    if sys.argv[1:] == ["serve"]:
        return serve()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["record", "fuzz"])
    parser.add_argument("python")
    parser.add_argument("families", nargs="*", default=table.FAMILIES)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--only", nargs="+", default=[])
    args = parser.parse_args()
    reference, failures = Reference(args.python), 0
    for family in args.families:
        if args.action == "record":
            record(reference, family)
        else:
            failures += fuzz(reference, family, args.draws, args.only)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
