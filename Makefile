# Each target does its own set-up, in .venv. It needs Python 3.11 or later: `make PYTHON=python3.12 ...` picks another.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: example install test lint
.DELETE_ON_ERROR:

example: install
	$(BIN)/pipectl run specs/stdlib_report/pipeline.toml

# An editable install is not compiled, and with PYTHONDONTWRITEBYTECODE every start would compile it again.
install: .venv/installed
	@$(BIN)/python -m compileall -q pipectl

test: install .venv/installed-test
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("pipectl needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/installed-test: pyproject.toml | .venv/installed
	$(INSTALL) '.[test]'
	@touch $@

# mypy also checks the code that uses the extras.
.venv/installed-lint: pyproject.toml | .venv/installed
	$(INSTALL) '.[all,lint]'
	@touch $@
