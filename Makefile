PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint bench fuzz fuzz-reference golden stubs sweep

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "regluon needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	$(BIN)/python -m compileall -q src
	touch $@

demo: $(READY)
	$(BIN)/python examples/digits.py

test: $(READY)
	$(BIN)/python -m pytest -q

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: $(READY)
	$(BIN)/python tests/hybrid/programs.py 20000

stubs: $(READY)
	$(BIN)/python tools/stubs.py

# The targets below that compare with MXNet need MXNET_PYTHON: an interpreter that has MXNet 1.9.1.
bench: $(READY)
	$(BIN)/python benchmarks/compare.py
	$(BIN)/python benchmarks/overheads.py
	$(BIN)/python benchmarks/numpy_overheads.py

fuzz-reference: $(READY)
	$(BIN)/python tests/ops/reference.py fuzz "$${MXNET_PYTHON:?set it to a Python that has MXNet 1.9.1}"

golden: $(READY)
	$(BIN)/python tests/ops/reference.py record "$${MXNET_PYTHON:?set it to a Python that has MXNet 1.9.1}"

# MXNET_PYTHONPATH may add the libraries to that interpreter. MODELS chooses some, as in MODELS='gluonts:*'.
sweep: $(READY)
	set -f; nice $(BIN)/python tests/libraries/sweep.py $(MODELS)
