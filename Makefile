PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-trino lint bench reference constraints

demo: $(INSTALLED)
	$(BIN)/dvkit demo

test: $(INSTALLED)
	$(BIN)/pytest -n 2

# TRINO_HOME is the folder that holds Trino's lib and plugin folders.
test-trino: $(INSTALLED)
	TRINO_HOME="$(TRINO_HOME)" $(BIN)/pytest -p tests.support.trino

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
