# The README's commands on each system, with the oldest and the newest releases that pyproject.toml allows.
name: Platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  readme:
    name: ${{ matrix.system }}, ${{ matrix.releases }} PyTorch
    runs-on: ${{ matrix.system }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
        releases: [oldest, newest]
    env:
      PYTHON: python
      SCRIPTS: ${{ matrix.system == 'windows-latest' && 'Scripts' || 'bin' }}
      PIP_NO_CACHE_DIR: "1"  # on Linux, PyTorch takes several GB of the disk
      PIP_CONSTRAINT: ${{ github.workspace }}/constraints.txt
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.releases == 'oldest' && '3.11' || '3.13' }}
      - name: Install make
        if: runner.os == 'Windows'
        run: command -v make || choco install make --no-progress
      - name: Choose the releases
        env:
          RELEASES: ${{ matrix.releases }}
        run: |
          : > constraints.txt
          if [ "$RELEASES" = oldest ]; then python tools/floors.py > constraints.txt; fi

      - run: make demo
      - name: Describe the installation
        run: '".venv/$SCRIPTS/regluon" doctor'
      - name: Convert the demo's checkpoint
        run: |
          ".venv/$SCRIPTS/regluon" convert build/digits-symbol.json -o build/digits.onnx --input data=1,1,8,8
          ".venv/$SCRIPTS/regluon" convert build/digits-symbol.json -o build/digits.pt2 --input data=1,1,8,8
      - name: Run the README's example, and the tests of what differs between systems
        run: |
          ".venv/$SCRIPTS/python" -m pytest -q tests/project/test_examples.py -k README
          ".venv/$SCRIPTS/python" -m pytest -q tests/platforms tests/command/test_horovod.py
      - run: make test
        # Some tests take Linux for granted. Those that are written for every system have run in the step above.
        continue-on-error: ${{ runner.os != 'Linux' }}
        timeout-minutes: 80
        env:
          PYTHONUTF8: "1"

      - name: Install into a new environment, and run an old script
        run: |
          rm -rf .venv
          python -m venv "$RUNNER_TEMP/own"
          "$RUNNER_TEMP/own/$SCRIPTS/python" -m pip install .
          echo "import mxnet as mx; assert mx.__name__ == 'regluon' and mx.nd.ones(2).sum() == 2" > build/train.py
          "$RUNNER_TEMP/own/$SCRIPTS/regluon" run build/train.py
      - name: Satisfy a pin of MXNet with the stand-ins
        run: |
          make wheels
          echo "mxnet==1.9.1" > build/requirements.txt
          "$RUNNER_TEMP/own/$SCRIPTS/python" -m pip uninstall --yes regluon
          "$RUNNER_TEMP/own/$SCRIPTS/python" -m pip install --find-links dist -r build/requirements.txt
          "$RUNNER_TEMP/own/$SCRIPTS/python" build/train.py
