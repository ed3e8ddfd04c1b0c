PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# Without stored bytecode, each process of a test would compile JAX and the rest again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test lint

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[mujoco,dev]'
	touch $@

demo: setup
	$(BIN)/gadfly demo

test: setup
	PJRT_NPROC=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
