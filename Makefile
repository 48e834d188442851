PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test test-full test-install lint

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt torch==2.13.0
	$(BIN)/pip install --quiet -c constraints.txt -e ".[agents,sb3,dev]"
	touch $@

demo: $(READY)
	$(BIN)/ptmc demo

test: $(READY)
	$(BIN)/pytest -n auto --maxprocesses 4

test-full: $(READY)
	$(BIN)/pytest -n auto --maxprocesses 4 --full

test-install: $(READY)
	$(BIN)/pytest tests/test_install.py --full

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
