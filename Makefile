PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --dist loadgroup
SHELL_SCRIPTS := $(shell find hpcconsole tests benchmarks -name '*.sh') hpcconsole/shell/askpass \
	$(wildcard .ci/* tests/lab/*)

unexport PYTHONDONTWRITEBYTECODE # the tests start hpcconsole many hundred times

.PHONY: run test quick lint bench clean

run: .venv/ready
	@$(BIN)/hpcconsole $(ARGS)

test: .venv/ready-dev
	$(PYTEST) $(ARGS)

quick: lint
	HPCCONSOLE_TEST_SCHEDULES=50 $(PYTEST) --quick tests/unit tests/sim tests/pbs $(ARGS)

lint: .venv/ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@echo shellcheck; $(BIN)/shellcheck $(SHELL_SCRIPTS)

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
