# `make demo` and `make test` each do all the set-up that they need.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint gpu

demo: $(VENV)/installed
	$(BIN)/blicket demo
	@echo "To search and teach on your own pictures, in a browser: $(BIN)/blicket serve FOLDER"

test: $(VENV)/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile
	$(BIN)/pytest benchmarks --benchmark-disable

gpu: $(VENV)/installed
	$(BIN)/python benchmarks/device.py

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --editable ".[dev]"
	$(BIN)/python -m compileall -q blicket
	touch $@
