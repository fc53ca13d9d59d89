# Needs Python 3.15 and Java 25. Everything else goes into .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

.PHONY: demo test test-all lint benchmarks lock

demo: .venv/installed
	@$(BIN)/sparkeval demo

test: .venv/installed
	$(PYTEST) -m "not slow" $(ARGS)

test-all: .venv/installed
	$(PYTEST) $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

lock: .venv/installed
	$(PIP) uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.15 --no-header --no-annotate \
		--quiet -o requirements.lock

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --no-deps -r requirements.lock -e .
	@touch $@
