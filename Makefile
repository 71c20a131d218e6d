PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# The further engines, and the virtual environment for their drivers.
ENGINES := .engines
ENGINE_TESTS := test-mysql-8.4 test-mysql-9 test-clickhouse test-spark test-trino
ENGINE_PYTEST := $(ENGINES)/venv/bin/pytest $(TESTS) -p
TRINO_HOME ?= $(ENGINES)/trino/opt/trino-server

.PHONY: $(ENGINE_TESTS)
.PHONY: demo test test-engines lint bench reference constraints

demo: $(INSTALLED)
	$(BIN)/dvkit demo

test: $(INSTALLED)
	$(BIN)/pytest -n 2

# Needs micromamba. TESTS narrows the run, as in `make test-clickhouse TESTS=tests/checks`.
test-engines: $(ENGINE_TESTS)

test-mysql-8.4 test-mysql-9: test-mysql-%: $(ENGINES)/installed | $(ENGINES)/mysql-%
	MYSQL_HOME=$(ENGINES)/mysql-$* $(ENGINE_PYTEST) tests.support.mysql

test-clickhouse test-spark: test-%: $(ENGINES)/installed
	$(ENGINE_PYTEST) tests.support.$*

test-trino: $(ENGINES)/installed | $(TRINO_HOME)
	TRINO_HOME="$(TRINO_HOME)" $(ENGINE_PYTEST) tests.support.trino

$(ENGINES)/mysql-%:
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge mysql-server=$*

$(ENGINES)/trino/opt/trino-server:
	micromamba create --quiet --yes --prefix $(abspath $(ENGINES)/trino) --channel conda-forge trino-server

$(ENGINES)/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(PYTHON) -m venv $(ENGINES)/venv
	$(BIN)/uv pip install --quiet --python $(ENGINES)/venv --compile-bytecode --constraint constraints.txt \
		--editable ".[dev,dev-engines]"
	touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

reference: $(INSTALLED)
	$(BIN)/python -m scripts.reference
	$(BIN)/python -m scripts.examples

# Keeps the pins that still fit; delete constraints.txt first to move to the newest versions.
constraints: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make constraints" --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode --constraint constraints.txt --editable ".[dev]"
	touch $@
