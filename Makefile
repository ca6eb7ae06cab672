PYTHON ?= python3
BIN := .venv/bin
# Tests run programs that pip installs, such as hadolint.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo install test test-all lint

demo: .venv/.installed
	$(BIN)/deadpan demo

install: .venv/.installed-dev

test: install
	$(BIN)/pytest -m "not slow" --numprocesses 2 --dist loadfile

test-all: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "deadpan needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing deadpan into .venv. The first time takes a few minutes, mostly for torch."
	$(BIN)/pip install --quiet --no-compile --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	@echo "Installing deadpan and its test tools into .venv."
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	@touch $@ .venv/.installed
