PYTHON ?= python3
BIN := .venv/bin
SHELLCHECK := $(or $(shell command -v shellcheck),@echo shellcheck is not installed. Not checked:)

.PHONY: run test lint bench clean

run: .venv/ready
	@$(BIN)/hpcconsole $(ARGS)

test: .venv/ready-dev
	$(BIN)/pytest --numprocesses auto --dist loadgroup $(ARGS)

lint: .venv/ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(SHELLCHECK) .ci/* tests/lab/*

bench: .venv/ready-dev
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv .bench build dist

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/ready-dev: .venv/ready
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
