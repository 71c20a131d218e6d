PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# One worker more than CI has cores, since some tests only wait for a timeout.
IN_PARALLEL := -n 3 --dist worksteal

# The further engines. ClickHouse and Spark come from PyPI, into a virtual environment of their own.
ENGINES := .engines
ENGINE_TESTS := test-mysql-8.4 test-mysql-9 test-clickhouse test-spark test-snowflake test-bigquery test-trino
TRINO_HOME ?= $(ENGINES)/trino/opt/trino-server
NEED_MICROMAMBA = command -v micromamba >/dev/null || \
	{ echo "MySQL and Trino are installed from conda-forge. Put micromamba on your PATH first." >&2; exit 1; }

.PHONY: $(ENGINE_TESTS)
.PHONY: demo test test-engines lint bench bench-engines reference constraints

demo: $(INSTALLED)
	$(BIN)/dvkit demo

test: $(INSTALLED)
	$(BIN)/pytest $(IN_PARALLEL)

# Needs micromamba, and Java 17 for Spark. TESTS narrows the run, as in `make test-clickhouse TESTS=tests/checks`.
test-engines: $(ENGINE_TESTS)

test-mysql-8.4 test-mysql-9: test-mysql-%: $(INSTALLED) | $(ENGINES)/mysql-%
	MYSQL_HOME=$(ENGINES)/mysql-$* $(BIN)/pytest $(IN_PARALLEL) -p tests.support.mysql $(TESTS)

test-clickhouse test-spark: test-%: $(ENGINES)/installed
	$(ENGINES)/venv/bin/pytest $(IN_PARALLEL) -p tests.support.$* $(TESTS)

test-snowflake test-bigquery: test-%: $(ENGINES)/stand-ins/installed
	$(ENGINES)/stand-ins/bin/pytest $(IN_PARALLEL) -p tests.support.$* $(TESTS)

test-trino: $(INSTALLED) | $(TRINO_HOME)
	TRINO_HOME="$(TRINO_HOME)" $(BIN)/pytest $(IN_PARALLEL) -p tests.support.trino $(TESTS)

$(ENGINES)/mysql-%:
	@$(NEED_MICROMAMBA)
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge mysql-server=$*

$(ENGINES)/trino/opt/trino-server:
	@$(NEED_MICROMAMBA)
	micromamba create --quiet --yes --prefix $(abspath $(ENGINES)/trino) --channel conda-forge trino-server

# fakesnow needs an older sqlglot than dvkit is pinned to, and an older connector than its dialect asks for.
$(ENGINES)/stand-ins/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(PYTHON) -m venv $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --compile-bytecode --constraint constraints.txt --editable ".[dev]"
	$(BIN)/uv pip install --quiet --python $(@D) --compile-bytecode \
		fakesnow==0.12.1 snowflake-connector-python==4.8.1 zetasql==0.1.5 sqlalchemy-bigquery==1.19.0
	$(BIN)/uv pip install --quiet --python $(@D) --no-deps snowflake-sqlalchemy==2.1.0
	touch $@

$(ENGINES)/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(PYTHON) -m venv $(ENGINES)/venv
	$(BIN)/uv pip install --quiet --python $(ENGINES)/venv --compile-bytecode --constraint constraints.txt \
		--editable ".[dev,dev-engines]" uv
	touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

bench-engines: $(ENGINES)/installed
	$(ENGINES)/venv/bin/python -m benchmarks.engines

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
