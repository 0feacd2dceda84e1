PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/has-core
	@echo "examples/bakery.csv is synthetic. First by Pearson, which sees straight lines only:"
	@$(BIN)/covaria screen examples/bakery.csv --target sales --measure pearson
	@echo; echo "Then by distance correlation, which finds temperature and hour_opened too:"
	@$(BIN)/covaria screen examples/bakery.csv --target sales

test: .venv/has-test
	$(BIN)/pytest -q -n auto

lint: .venv/has-lint .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/has-benchmark
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
