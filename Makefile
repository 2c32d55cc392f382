PYTHON ?= python$(shell cat .python-version)
EXP ?= headline
ARGS ?=
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock

.PHONY: run test lint pytest table box2d bench bench-everyday lock

run: .venv/.run
	$(BIN)/seedsweep run $(ARGS)

table: .venv/.run
	$(BIN)/seedsweep run experiment="$(EXP)" reference=check $(ARGS)

test: .venv/.test
	$(MAKE) --jobs=2 lint pytest

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Three processes keep two cores busy while tests wait, and the commands that they start need bytecode.
pytest: export PYTHONDONTWRITEBYTECODE =
pytest: .venv/.test
	$(BIN)/pytest --numprocesses=3 --dist=worksteal

# For LunarLander and CarRacing. It is built from source, with SWIG and a C++ compiler.
box2d: | $(BIN)/python
	$(INSTALL) 'gymnasium[box2d]'

bench: .venv/.run .venv-peers/.installed
	$(BIN)/python benchmarks/run.py --peers .venv-peers/bin/python $(ARGS)

bench-everyday: .venv/.test box2d
	$(BIN)/python benchmarks/everyday.py

lock: .venv/.test box2d
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable '.[atari]'
	@touch $@

.venv/.test: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.run

.venv-peers/.installed: benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	@touch $@
