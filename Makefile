PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The newest Python that Numba supports, and a part of the suite that meets every dependency.
NEWEST := 3.15
QUICK := tests/cli tests/data tests/estimators/test_estimators.py tests/figures tests/files \
	tests/executors/test_host.py tests/executors/test_threads.py \
	tests/executors/test_cluster.py::test_an_address_will_do \
	tests/kernels/test_cache.py::test_an_upgrade_never_runs_old_code \
	tests/measures/test_dcor.py::test_around_the_switch_to_partitioning

.PHONY: demo demo-and-lint test test-quick lint test-newest test-oldest test-hosts check-wheel benchmark

demo: $(VENV)/has-core
	@echo "examples/bakery.csv is synthetic. First by Pearson, which sees straight lines only:"
	@$(BIN)/covaria screen examples/bakery.csv --target sales --measure pearson
	@echo; echo "Then by distance correlation, which finds temperature and hour_opened too:"
	@$(BIN)/covaria screen examples/bakery.csv --target sales

# Both install into one environment, so they must not overlap.
demo-and-lint:
	$(MAKE) --jobs 1 demo lint

test: $(VENV)/has-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

test-quick: $(VENV)/has-test
	$(BIN)/pytest -q $(QUICK)

lint: $(VENV)/has-lint $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

test-newest:
	python=$$(.ci/find-python $(NEWEST)) && $(MAKE) test-quick PYTHON="$$python" VENV=.venv-newest

test-oldest:
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet uv
	.venv-oldest/bin/uv pip install --quiet --python .venv-oldest --resolution lowest-direct --editable ".[test]"
	touch .venv-oldest/has-test
	$(MAKE) test VENV=.venv-oldest

# DoWhy holds SciPy back, so the hosts of covaria.causal get an environment of their own.
test-hosts:
	$(PYTHON) -m venv .venv-hosts
	.venv-hosts/bin/python -m pip install --quiet uv
	.venv-hosts/bin/uv pip install --quiet --python .venv-hosts --editable ".[test-hosts]"
	.venv-hosts/bin/pytest -q -rs tests/causal

check-wheel:
	PYTHON=$(PYTHON) .ci/check-wheel

# The peers' bytecode is cached, so Covaria's must be too; the other two would slow BLAS.
benchmark: $(VENV)/has-benchmark
	@env -u PYTHONDONTWRITEBYTECODE -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable .
	@touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable ".[$*]"
	@touch $@
