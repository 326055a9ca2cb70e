"""Prints pip constraints that hold each requirement in pyproject.toml at the oldest release that it allows.

python tools/floors.py [NAME ...]    # the names are left at the versions in constraints.txt
"""

import pathlib
import sys
import tomllib

root = pathlib.Path(__file__).parents[1]
project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
extras = [line for extra, lines in project["optional-dependencies"].items() if extra != "dev" for line in lines]
for requirement in project["dependencies"] + extras:
    name, _, floor = requirement.partition(">=")
    if floor and name not in sys.argv[1:]:
        print(f"{name}=={floor}.*" if floor.count(".") == 1 else f"{name}=={floor}")
for line in (root / "constraints.txt").read_text().splitlines():
    if line.partition("==")[0] in sys.argv[1:]:
        print(line)
