# Each target installs what it needs into .venv, at the versions of constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
PARALLEL := --numprocesses auto --maxprocesses 4 --dist worksteal
KERNEL_TESTS := test_tiles.py test_knn.py cluster/test_hamerly.py cluster/test_quantized.py cluster/test_references.py \
	cluster/test_summaries.py metrics/test_silhouette.py mixtures trees/test_agglomerative.py

.PHONY: serve test test-avx2 lint openapi install generators constraints

# Such as: make serve ARGS="--port 9000"
serve: install
	$(BIN)/softedge serve $(ARGS)

# Such as: make test ARGS="tests/engine -k silhouette"
test: .venv/test.stamp
	$(BIN)/python -m pytest $(or $(ARGS),$(PARALLEL))

# Without AVX-512 the kernels use narrower packs and other instructions. This compiles them so on any recent x86 processor.
test-avx2: .venv/test.stamp
	NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+popcnt \
		$(BIN)/python -m pytest $(addprefix tests/engine/,$(KERNEL_TESTS)) $(or $(ARGS),$(PARALLEL))

lint: .venv/test.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

openapi: install
	$(BIN)/python openapi/record.py
	$(BIN)/python openapi/generate.py

install: .venv/service.stamp

# Needs npm. Without it, the tests of generated clients skip themselves.
generators: .venv/generators.stamp

# Needs uv. Add ARGS=--upgrade to move every pin to its newest release.
constraints:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file constraints.txt $(ARGS) pyproject.toml

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/service.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Softedge into .venv"
	$(INSTALL) .
	@touch $@

.venv/test.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Softedge and its test tools into .venv"
	$(INSTALL) ".[test]"
	@touch $@ .venv/service.stamp

# An environment of their own, since the Python generator needs an older httpx than ours.
.venv/generators.stamp: tests/service/generated/requirements.txt tests/service/generated/package.json | $(BIN)/pip
	$(PYTHON) -m venv .venv/generators
	.venv/generators/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	cp tests/service/generated/package.json .venv/generators/
	npm install --prefix .venv/generators --no-package-lock --no-audit --no-fund
	@touch $@
