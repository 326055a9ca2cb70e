# On Windows, run make in Git Bash.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
JOBS ?= 2
READY := .venv/.ready
REFERENCE = "$${MXNET_PYTHON:?set it to a Python that has MXNet 1.9.1}"

.PHONY: demo wheels test lint floors fuzz simulate stubs compatibility libraries bench bench-all fuzz-reference golden sweep

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "regluon needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	$(BIN)/python -m compileall -q src
	touch $@

demo: $(READY)
	$(BIN)/python examples/digits.py

# regluon, and stand-ins for MXNet and Horovod. REQUIREMENTS may name files that pin other versions. It needs no .venv.
wheels:
	rm -rf build/lib dist/regluon-*.whl
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir dist .
	$(PYTHON) tools/stand_ins.py dist $(REQUIREMENTS)

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n $(JOBS) --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests, with the oldest releases that pyproject.toml allows. EXCEPT=torch keeps the usual PyTorch.
floors:
	$(PYTHON) -m venv --clear build/floors
	$(PYTHON) tools/floors.py $(EXCEPT) > build/floors/constraints.txt
	build/floors/bin/python -m pip install --quiet -c build/floors/constraints.txt -e '.[dev]'
	OMP_NUM_THREADS=1 build/floors/bin/python -m pytest -q -n $(JOBS) --dist loadfile $(TESTS)

fuzz: $(READY)
	$(BIN)/python tests/hybrid/programs.py 20000

simulate: $(READY)
	set -e; for kind in cuda mps; do \
		OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n $(JOBS) -m gpu --simulate=$$kind tests/gpu; \
	done

stubs: $(READY)
	$(BIN)/python tools/stubs.py

compatibility: $(READY)
	$(BIN)/python tools/compatibility.py

# After this, `make test` also runs GluonCV, GluonTS and their kin.
libraries: $(READY)
	$(BIN)/python -m pip install --quiet -c constraints.txt -r tests/libraries/requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps -r tests/libraries/libraries.txt
	rm -rf .venv/lib/python*/site-packages/tests  # one of them installs its own, which would hide ours

# The targets below compare with MXNet. MXNET_PYTHON names an interpreter that has 1.9.1; the benchmarks also run without.
bench: $(READY)
	$(BIN)/python benchmarks/compare.py

bench-all: bench
	$(BIN)/python benchmarks/compare.py --suite basic
	set -e; for name in untuned memory cold_start overheads following numpy_overheads operators data image_pipelines \
			sparse loading scaling distributed; do \
		$(BIN)/python benchmarks/$$name.py; \
	done

fuzz-reference: $(READY)
	$(BIN)/python tests/ops/reference.py fuzz $(REFERENCE)

# FAMILIES chooses files of tests/ops/cases. CONTRIBUTING.md says how the other recordings are made.
golden: $(READY)
	$(BIN)/python tests/ops/reference.py record $(REFERENCE) $(FAMILIES)

# MXNET_PYTHONPATH may add the libraries to that interpreter. MODELS chooses some, as in MODELS='gluonts:*'.
sweep: libraries
	set -f; nice $(BIN)/python tests/libraries/sweep.py $(MODELS)
